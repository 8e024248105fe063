import gc
import logging
from pathlib import Path
from typing import Annotated

import typer

UNREADABLE_STATUS = 3


def command(
    run: Annotated[Path, typer.Argument(help="A run folder, a model folder or an exported model.")],
    scans: Annotated[Path, typer.Argument(help="A folder with a subfolder of images per sample, or one image.")],
    out: Annotated[Path, typer.Option(help="A new folder, or that of a count to resume.")],
    classifier: Annotated[
        Path | None, typer.Option(help="A classifier's run, to name the grains that the detector finds.")
    ] = None,
    samples: Annotated[
        Path | None, typer.Option(help="Sample sheet: depth, volume, marker. Default: samples.csv in SCANS.")
    ] = None,
    positions: Annotated[
        Path | None, typer.Option(help="Table of image, x, y. Default: positions.csv, or the images' names.")
    ] = None,
    um_per_px: Annotated[float | None, typer.Option(help="Of the scans. Default: what their files state.")] = None,
    focus: Annotated[str | None, typer.Option(help="Of a stack: sharpest or fused. Default: as in training.")] = None,
    pictures: Annotated[bool, typer.Option(help="Write crops, overviews, labels and the summary page.")] = True,
    runtime: Annotated[str, typer.Option(help="auto takes the fastest that keeps the result.")] = "auto",
    slurm: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="Submit a job per sample, with this submitit setting. Repeatable."),
    ] = None,
) -> None:
    """Count the grains in a folder of scans. Exits with status 3 if an image could not be read.

    \b
    Example:
      pollen-lab count runs/first scans --samples samples.csv --out counted
    """
    gc.disable()  # looking for garbage among the imports, now and on leaving, takes a quarter of a small count
    from pollen_lab.counting import count

    gc.freeze()
    gc.enable()
    result = count(
        run,
        scans,
        out,
        classifier=classifier,
        samples=samples,
        positions=positions,
        um_per_px=um_per_px,
        focus=focus,
        pictures=pictures,
        runtime=runtime,
        slurm=dict(map(_setting, slurm)) if slurm else None,
    )
    log = logging.getLogger(__name__)
    log.info("%s grains. Counts: %s", f"{result.grain_count:,}", result.folder / "counts.csv")
    if pictures:
        from pollen_lab.reports.count_report import write_count_report

        log.info("Summary: %s", write_count_report(result))
    if result.record.unreadable:
        log.error("Some images could not be read. Mend or remove them, and run this command again.")
        raise typer.Exit(UNREADABLE_STATUS)


def _setting(text: str) -> tuple[str, str | int]:
    key, equals, value = text.partition("=")
    if not equals:
        raise typer.BadParameter(f"'{text}' is not KEY=VALUE, as in slurm_partition=cpu.", param_hint="--slurm")
    return key, int(value) if value.isdecimal() else value
