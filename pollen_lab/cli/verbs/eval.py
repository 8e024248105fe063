import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pollen_lab.core.errors import UserError

if TYPE_CHECKING:
    from pollen_lab.training.settings import RunSettings

TRAINED_ON = "The model was trained on these images, so the scores flatter it. `--split val` takes those held out."


def command(
    run: Annotated[Path, typer.Argument(help="A run folder, a model folder or an exported model.")],
    data: Annotated[Path, typer.Argument(help="Labelled images, in any form that the model can be trained on.")],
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

    It may be a detector, a classifier, a selector or an outline model.

    \b
    Example:
      pollen-lab eval runs/first new_data --out scores
    """
    from pollen_lab.core.files import read_json, require_unused, write_json
    from pollen_lab.evaluation.results import METRICS_FILE
    from pollen_lab.inference.card import CARD_FILE, KINDS, find_card
    from pollen_lab.reports.run_report import write_run_report

    require_unused(out)
    card_file = find_card(run, *KINDS)
    own = _own_settings(card_file.absolute().parents[1], data)
    if card_file.name == CARD_FILE:
        runtime = _score_detector(run, data, out, split, um_per_px, classifier, runtime, own)
    elif classifier or runtime not in (None, "pytorch"):
        raise UserError(f"{run} holds no detector, and --classifier and --runtime are for detectors. Leave them out.")
    else:
        from pollen_lab.training.rescoring import score_grain_model

        score_grain_model(card_file, data, split, out, um_per_px, own)
        runtime = "pytorch"
    metrics = read_json(out / METRICS_FILE)
    notes = [TRAINED_ON] if own and metrics["split"] in ("all", "train") else []
    write_json(out / METRICS_FILE, metrics | {"runtime": runtime, "notes": notes})
    page = write_run_report(out)
    logging.getLogger(__name__).info("\n".join([*notes, f"Scored in {runtime}. Report: {page}"]))


def _score_detector(
    run: Path,
    data: Path,
    out: Path,
    split: str | None,
    um_per_px: float | None,
    classifier: Path | None,
    runtime: str | None,
    own: "RunSettings | None",
) -> str:
    """Returns the runtime that it was scored in."""
    from pollen_lab.datasets.fields import usual_size
    from pollen_lab.datasets.loading import load_dataset, without_undecodable
    from pollen_lab.evaluation.exporting import calibration_images
    from pollen_lab.evaluation.results import evaluate
    from pollen_lab.inference.card import model_folder
    from pollen_lab.inference.opening import open_predictor
    from pollen_lab.inference.runtimes.converted import is_converted
    from pollen_lab.inference.stages import joint_card, open_second_stage

    card = joint_card(run, classifier)
    if um_per_px and not card.um_per_px:
        raise UserError(f"{run} was trained without data.um_per_px, so there is no scale to match. Leave out the flag.")
    if own and split in ("train", "val"):
        from pollen_lab.training.rescoring import as_in_training

        dataset = as_in_training(own)
    else:
        dataset = without_undecodable(load_dataset(data))
    um_per_px = um_per_px or dataset.um_per_px
    runtime = runtime or ("auto" if is_converted(model_folder(run)) else "pytorch")
    scale = card.framing_for(um_per_px).scale
    usual = usual_size((field.width, field.height, scale) for field in dataset.fields)
    predictor = open_predictor(
        run, um_per_px, runtime, lambda: calibration_images(dataset, card.framing), usual_size=usual
    )
    evaluate(card, predictor, dataset, split, out, open_second_stage(run, classifier, um_per_px))
    return predictor.network.name


def _own_settings(run: Path, data: Path) -> "RunSettings | None":
    """The run's settings, if it was trained on this folder."""
    from pollen_lab.training.run_folder import RunFolder
    from pollen_lab.training.settings import RunSettings

    settings = RunSettings(**RunFolder(run).stored_config()) if RunFolder(run).stage else None
    return settings.changed({"run_dir": run}) if settings and settings.data.root == data.resolve() else None
