"""`pollen-lab generate`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Option


def command(
    out: Annotated[Path, Option(help="A new folder for the data set.")],
    fields: Annotated[int, Option(help="Number of fields, split 70/15/15 into train, val and test.")] = 300,
    size: Annotated[int, Option(help="Side of a field, in pixels.")] = 640,
    um_per_px: Annotated[float, Option(help="Scale, in µm per pixel.")] = 0.5,
    planes: Annotated[int, Option(help="Focal planes; more than one gives multi-page TIFFs.")] = 1,
    seed: Annotated[int, Option(help="The same seed gives the same slides.")] = 0,
    marker: Annotated[bool, Option(help="Add Lycopodium marker spores.")] = False,
) -> None:
    """Draw synthetic slides of 23 pollen taxa, with boxes and outlines in COCO format.

    Example: pollen-lab generate --out slides --fields 40
    """
    from pollen_lab.datasets.synthetic import write_slides

    write_slides(out, fields, size, um_per_px, seed, planes, marker)
    logging.getLogger(__name__).info("Wrote %d synthetic fields to %s", fields, out)
