"""`pollen-lab unmix`: shares of species from the sizes of their grains."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pollen_lab.cli.core_options import Out
from pollen_lab.core.errors import UserError
from pollen_lab.palaeo.mixture.settings import UnmixSettings


def command(
    sizes: Annotated[Path, Argument(help="A table with a sample and a width or area per grain, or a measure folder.")],
    out: Out,
    medium: Annotated[str | None, Option(help="What the samples are mounted in, such as silicone or glycerol.")] = None,
    by: Annotated[str | None, Option(help="width or area. By default the width, if the table has it.")] = None,
    species: Annotated[
        list[str] | None, Option(help="Which to fit, as nana,humilis,pubescens. By default the paper's three.")
    ] = None,
    references: Annotated[
        Path | None, Option(help="Your own: a table of species, mean and sd, or of measured reference grains.")
    ] = None,
    reference_medium: Annotated[
        str | None, Option(help="What those are mounted in, if the table does not say.")
    ] = None,
    samples: Annotated[Path | None, Option(help="A sample sheet with each sample's depth.")] = None,
    pool_cm: Annotated[float | None, Option(help="Pool the samples in intervals of this depth.")] = None,
    method: Annotated[
        str, Option(help="likelihood, or paper for the z-score trim and differential evolution.")
    ] = UnmixSettings.method,
    sizes_only: Annotated[bool, Option("--sizes-only", help="Draw the sizes down the core; fit nothing.")] = False,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, help="The seed of the bootstrap.")] = UnmixSettings.seed,
) -> None:
    """Estimate the shares of dwarf and tree birch, or of any species that differ in size.

    Example: pollen-lab unmix sizes.csv --medium silicone --out mixture
    """
    if not (medium or sizes_only):
        raise UserError("Give --medium, such as silicone or glycerol: the size of grains depends on it.")
    from pollen_lab.reports.cores.mixture import unmix_core
    from pollen_lab.reports.cores.size_densities import draw_core_sizes

    names = [name.strip() for listed in species or () for name in listed.split(",") if name.strip()]
    settings = UnmixSettings(medium or "", by, method, names, references, reference_medium, samples, pool_cm, seed)
    if sizes_only:
        draw_core_sizes(sizes, out, samples, pool_cm)
        print(f"Wrote {out / 'sizes.png'}.")
        return
    mixture = unmix_core(sizes, out, settings)
    fitted, total = mixture.samples["outliers"].count(), len(mixture.samples)
    if not fitted:
        raise UserError(f"No sample gets shares. {out / 'samples.csv'} says why, and sizes.png shows the sizes.")
    print(f"Shares for {fitted} of {total} samples, by {mixture.measure}. Wrote {out / 'mixture.csv'} and the figures.")
