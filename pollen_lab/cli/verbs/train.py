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
      pollen-lab train model=pollen_lite data.root=my_data schedule.max_minutes=5 run_dir=runs/first
      pollen-lab train -m experiment=table5 data.root=my_data sweep_dir=sweeps/table5

    Without data.root it trains on synthetic slides. `--cfg job` prints every setting,
    and `resume=RUN` finishes an interrupted run.
    """
    from pollen_lab.cli.composing import run_with_hydra

    run_with_hydra(train, context.args)


def train(config: "DictConfig") -> None:
    from hydra.core.hydra_config import HydraConfig
    from hydra.types import RunMode

    from pollen_lab.cli.composing import run_settings
    from pollen_lab.cli.main import exit_on_mistake
    from pollen_lab.cli.processes import run

    if HydraConfig.get().mode == RunMode.MULTIRUN:
        from pollen_lab.cli.sweeping import run_sweep_job

        run_sweep_job(config)
    else:
        with exit_on_mistake():  # here, or Hydra adds a message of its own
            run(run_settings(config), time.time())
