import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pollen_lab.core.errors import UserError

if TYPE_CHECKING:
    from pollen_lab.training.settings import Data

TRAINED_ON = "The model was trained on these images, so the scores flatter it. `--split val` takes those held out."


def command(
    run: Annotated[Path, typer.Argument(help="A run folder, a model folder or an exported model.")],
    data: Annotated[Path, typer.Argument(help="Labelled images in YOLO, COCO, Pascal VOC or LabelMe form.")],
    out: Annotated[Path, typer.Option(help="A new folder for the results.")],
    split: Annotated[
        str | None, typer.Option(help="train, val, test or all. Default: test, else val, else all.")
    ] = None,
    um_per_px: Annotated[float | None, typer.Option(min=0.001, help="Of the images, if not the model's.")] = None,
    classifier: Annotated[
        Path | None, typer.Option(help="A classifier's run, to name the grains that the detector finds.")
    ] = None,
    runtime: Annotated[
        str | None,
        typer.Option(help="pytorch, onnx, openvino, openvino-int8 or auto. Default: pytorch, or an export's own."),
    ] = None,
) -> None:
    """Score a saved model on labelled data, at the confidence threshold stored with it.

    \b
    Example:
      pollen-lab eval runs/first new_data --out scores
    """
    from pollen_lab.core.files import require_unused, write_json
    from pollen_lab.datasets.loading import load_dataset, without_undecodable
    from pollen_lab.evaluation.exporting import calibration_images
    from pollen_lab.evaluation.results import METRICS_FILE, evaluate
    from pollen_lab.inference.card import model_folder
    from pollen_lab.inference.opening import open_predictor
    from pollen_lab.inference.runtimes.converted import is_converted
    from pollen_lab.inference.stages import joint_card, open_second_stage
    from pollen_lab.reports.run_report import write_run_report
    from pollen_lab.training.data import split_data

    require_unused(out)
    card, dataset = joint_card(run, classifier), without_undecodable(load_dataset(data))
    if um_per_px and not card.um_per_px:
        raise UserError(f"{run} was trained without data.um_per_px, so there is no scale to match. Leave out the flag.")
    own = _own_data_settings(model_folder(run).absolute().parent, data)
    if own and split in ("train", "val"):
        dataset = split_data(own)  # as the run split it
    um_per_px = um_per_px or dataset.um_per_px
    runtime = runtime or ("auto" if is_converted(model_folder(run)) else "pytorch")
    predictor = open_predictor(run, um_per_px, runtime, lambda: calibration_images(dataset, card.framing))
    metrics = evaluate(card, predictor, dataset, split, out, open_second_stage(run, classifier, um_per_px))
    notes = [TRAINED_ON] if own and metrics["split"] in ("all", "train") else []
    write_json(out / METRICS_FILE, metrics | {"runtime": predictor.network.name, "notes": notes})
    page = write_run_report(out)
    logging.getLogger(__name__).info("\n".join([*notes, f"Scored in {predictor.network.name}. Report: {page}"]))


def _own_data_settings(run: Path, data: Path) -> "Data | None":
    """The run's data settings, if it was trained on this folder."""
    from pollen_lab.training.run_folder import RunFolder
    from pollen_lab.training.settings import Data

    settings = Data(**RunFolder(run).stored_config()["data"]) if RunFolder(run).stage else None
    return settings if settings and settings.root == data.resolve() else None
