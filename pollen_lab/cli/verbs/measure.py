import logging
from pathlib import Path
from typing import Annotated

import typer

from pollen_lab.cli.verbs.count import UNREADABLE_STATUS


def command(
    grains: Annotated[Path, typer.Argument(metavar="INPUT", help="A count folder, or a folder of crops or stacks.")],
    outline: Annotated[Path, typer.Option(help="A run of `train task=outline`.")],
    out: Annotated[Path, typer.Option(help="A new folder for the results.")],
    selector: Annotated[
        Path | None, typer.Option(help="A run of `train task=selector`. Without one, every whole grain is measured.")
    ] = None,
    taxon: Annotated[str | None, typer.Option(help="Which of a count's taxa, or of the crops' folders.")] = None,
    um_per_px: Annotated[float | None, typer.Option(help="Default: what the count or the files state.")] = None,
    group: Annotated[
        str | None, typer.Option(help="A regular expression that finds the sample in a crop's path.")
    ] = None,
    pictures: Annotated[bool, typer.Option(help="Write contact sheets and the summary page.")] = True,
    runtime: Annotated[str, typer.Option(help="auto or pytorch.")] = "auto",
) -> None:
    """Measure the area and mean width of grains. Exits with status 3 if an image could not be read.

    \b
    Example:
      pollen-lab measure crops --selector runs/selector --outline runs/outline --um-per-px 0.23 --out sizes
    """
    from pollen_lab.morphometry.folder import SIZES_FILE
    from pollen_lab.morphometry.run import measure
    from pollen_lab.reports.size_report import tally, write_size_report

    folder = measure(
        grains,
        out,
        outline=outline,
        selector=selector,
        taxon=taxon,
        um_per_px=um_per_px,
        group=group,
        pictures=pictures,
        runtime=runtime,
    )
    log = logging.getLogger(__name__)
    log.info("\n".join(f"{count:>8,}  {step}" for step, count in tally(folder.sizes()).items()))
    log.info("Sizes: %s", folder.path / SIZES_FILE)
    if pictures:
        log.info("Summary: %s", write_size_report(folder))
    if folder.record().unreadable:
        log.error("Some images could not be read. Their grains are listed, without sizes.")
        raise typer.Exit(UNREADABLE_STATUS)
