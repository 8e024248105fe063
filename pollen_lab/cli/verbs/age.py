"""`pollen-lab age`: an age-depth model from dates."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pollen_lab.cli.core_options import Out
from pollen_lab.core.errors import UserError
from pollen_lab.palaeo.age.settings import AgeSettings


def command(
    dates: Annotated[Path, Argument(help="rbacon's CSV, a table with age, error and depth, or a Tilia file.")],
    out: Out,
    curve: Annotated[
        str | None, Option(help="Where the file does not say: calendar (OSL), intcal20, shcal20 or marine20.")
    ] = None,
    unit: Annotated[str | None, Option(help="The unit of the ages in the file: years or ka.")] = None,
    measured_in: Annotated[int | None, Option(help="The year that luminescence ages count back from.")] = None,
    top: Annotated[float | None, Option(help="Extrapolate up to this depth (cm).")] = None,
    bottom: Annotated[float | None, Option(help="Extrapolate down to this depth (cm).")] = None,
    hiatus: Annotated[list[float] | None, Option(help="The depth of a gap. Repeat for several.")] = None,
    hiatus_max: Annotated[float, Option(help="The longest that a gap can be, in years.")] = AgeSettings.hiatus_max,
    slump: Annotated[list[str] | None, Option(help="Depths laid down at once, as 60-75. Repeat for several.")] = None,
    thick: Annotated[float, Option(help="The thickness of a section (cm).")] = AgeSettings.thick,
    acc_mean: Annotated[
        list[float] | None, Option(help="Prior years per cm; repeat for each stretch. By default, from the dates.")
    ] = None,
    acc_shape: Annotated[float, Option(help="The shape of the accumulation prior.")] = AgeSettings.acc_shape,
    mem_mean: Annotated[float, Option(help="The mean of the memory prior.")] = AgeSettings.mem_mean,
    mem_strength: Annotated[float, Option(help="The strength of the memory prior.")] = AgeSettings.mem_strength,
    step: Annotated[float, Option(help="Centimetres between the rows of ages.csv.")] = AgeSettings.step,
    min_ess: Annotated[int, Option(help="Effective samples to reach at every depth.")] = AgeSettings.min_ess,
    max_seconds: Annotated[float, Option(help="Give up on convergence after this long.")] = AgeSettings.max_seconds,
    seed: Annotated[int, Option(help="The seed of the chains.")] = AgeSettings.seed,
) -> None:
    """Fit the Bacon age-depth model to radiocarbon, OSL and other dates.

    Example: pollen-lab age dates.csv --out ages
    """
    from pollen_lab.reports.cores.age_depth import date_core

    settings = AgeSettings(
        thick=thick,
        acc_mean=acc_mean or (),
        acc_shape=acc_shape,
        mem_mean=mem_mean,
        mem_strength=mem_strength,
        hiatuses=hiatus or (),
        hiatus_max=hiatus_max,
        slumps=[_span(text) for text in slump or ()],
        top=top,
        bottom=bottom,
        step=step,
        min_ess=min_ess,
        max_seconds=max_seconds,
        seed=seed,
    )
    date_core(dates, out, settings, curve, unit, measured_in)
    print(f"Wrote {out / 'ages.csv'} and {out / 'age_depth.png'}.")


def _span(text: str) -> tuple[float, float]:
    found = re.fullmatch(r"(\d+\.?\d*) ?[-–:,] ?(\d+\.?\d*)", text)
    if not found:
        raise UserError(f"--slump {text} is not two depths. Write it as 60-75.")
    return float(found[1]), float(found[2])
