import logging
from pathlib import Path
from typing import Annotated

import typer


def command(
    out: Annotated[Path, typer.Option(help="A new folder for all the results.")] = Path("demo"),
    minutes: Annotated[float, typer.Option(min=0.1, help="For training.")] = 5,
    model: Annotated[Path | None, typer.Option(help="The run of an earlier demo, in place of training.")] = None,
    grains: Annotated[int, typer.Option(min=10, max=1000, help="Pollen grains in each sample.")] = 300,
    seed: Annotated[int, typer.Option(min=0, help="Of the profile and its slides.")] = 0,
) -> None:
    """Run the whole chain on a synthetic 18-sample profile: train, count, date, diagram, compare with the truth.

    \b
    Example:
      pollen-lab demo --out demo --minutes 3
    """
    from pollen_lab.cli.demonstration import run_demo

    logging.getLogger(__name__).info(run_demo(out.resolve(), minutes, model, grains, seed))
