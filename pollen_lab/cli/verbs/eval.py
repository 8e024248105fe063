import logging
from pathlib import Path
from typing import Annotated

import typer


def command(
    run: Annotated[Path, typer.Argument(help="A run folder, or a model folder.")],
    data: Annotated[Path, typer.Argument(help="Labelled images in YOLO, COCO, Pascal VOC or LabelMe form.")],
    out: Annotated[Path, typer.Option(help="A new folder for the results.")],
    split: Annotated[
        str | None, typer.Option(help="train, val, test or all. Default: test, else val, else all.")
    ] = None,
    um_per_px: Annotated[float | None, typer.Option(min=0.001, help="Of the images, if not the model's.")] = None,
) -> None:
    """Score a saved model on labelled data, at the confidence threshold stored with it.

    \b
    Example:
      pollen-lab eval runs/first my_data --out scores
    """
    from pollen_lab.core.files import require_unused
    from pollen_lab.datasets.loading import load_dataset
    from pollen_lab.evaluation.results import evaluate
    from pollen_lab.inference.saved import load_model
    from pollen_lab.reports.run_report import write_run_report

    require_unused(out)
    model, dataset = load_model(run), load_dataset(data)
    evaluate(model.card, model.predictor(um_per_px or dataset.um_per_px), dataset, split, out)
    logging.getLogger(__name__).info("Report: %s", write_run_report(out))
