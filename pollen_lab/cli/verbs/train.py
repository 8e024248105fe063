import time
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from omegaconf import DictConfig

CONTEXT = {"allow_extra_args": True, "ignore_unknown_options": True}


def command(context: typer.Context) -> None:
    """Train a model, from Hydra overrides.

    \b
    Example:
      pollen-lab train model=yolo11n data.root=my_data schedule.max_minutes=15 run_dir=runs/first

    Without data.root it trains on synthetic slides. `--cfg job` prints every setting,
    and `resume=RUN` finishes an interrupted run.
    """
    from pollen_lab.cli.composing import run_with_hydra

    run_with_hydra(train, context.args)


def train(config: "DictConfig") -> None:
    from pollen_lab.cli.composing import run_settings

    started, settings = time.time(), run_settings(config)
    from pollen_lab.cli.job import run_job  # slow to import, so after the clock starts and the settings are checked

    run_job(settings, started)
