import logging
from pathlib import Path
from typing import Annotated

import typer

from pollen_lab.core.errors import UserError


def command(
    run: Annotated[Path, typer.Argument(help="A run folder, or a model folder.")],
    images: Annotated[Path, typer.Argument(help="An image, or a folder of images.")],
    out: Annotated[Path, typer.Option(help="A new folder for the pictures.")],
    rival: Annotated[str | None, typer.Option(help="Show what speaks for this taxon, not the predicted one.")] = None,
    method: Annotated[
        str, typer.Option(help="gradcam, gradcam++, xgradcam, hirescam, layercam, elementwise, eigencam, eigengradcam.")
    ] = "gradcam",
    panels: Annotated[int, typer.Option(min=1, max=200, help="Most single-grain panels per image.")] = 16,
) -> None:
    """Draw Grad-CAM maps of whole fields and single grains.

    \b
    Example:
      pollen-lab explain runs/first my_data/val --out maps --rival Corylus
    """
    from pollen_lab.core.files import require_unused
    from pollen_lab.evaluation.explanation import ModelExplainer
    from pollen_lab.imaging.reading import find_images
    from pollen_lab.inference.saved import load_model
    from pollen_lab.reports.explaining import explain_images

    require_unused(out)
    named = {images.name: images} if images.is_file() else {str(p.relative_to(images)): p for p in find_images(images)}
    if not named:
        raise UserError(f"{images} holds no images. Give an image, or a folder with some.")
    checks = explain_images(ModelExplainer(load_model(run), method), named, out, rival, panels)
    if checks["fault"].notna().all():
        raise UserError(f"No image in {images} could be read.")
    means = checks[["heat_in_grains", "area_in_grains", "likeness_to_random"]].astype(float).mean()
    logging.getLogger(__name__).info(
        "Grains hold %.0f%% of the heat and %.0f%% of the area. Correlation with the maps of shuffled weights: %.2f.",
        *(means * [100, 100, 1]),
    )
    logging.getLogger(__name__).info("Pictures: %s", out)
