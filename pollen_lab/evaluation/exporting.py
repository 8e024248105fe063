"""Exports a run, and measures on labelled images what the exported model loses."""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pollen_lab.core.detections import Detections
from pollen_lab.core.errors import UserError
from pollen_lab.core.files import require_unused
from pollen_lab.datasets.fields import Dataset, Field, usual_size
from pollen_lab.evaluation.metrics import HEADLINE, score
from pollen_lab.evaluation.outcomes import Outcome, match, predict_fields, read_outcomes
from pollen_lab.evaluation.results import evaluate, outcomes_file
from pollen_lab.imaging.reading import read_planes
from pollen_lab.inference.card import read_card
from pollen_lab.inference.export import convert_run, new_export_folder, write_export
from pollen_lab.inference.framing import Framing
from pollen_lab.inference.opening import in_float, network_for, open_predictor
from pollen_lab.inference.predictor import Predictor
from pollen_lab.inference.runtimes import int8
from pollen_lab.inference.runtimes.converted import Comparison, Converted, Runtime
from pollen_lab.inference.runtimes.openvino_network import processor_name
from pollen_lab.inference.stages import joint_card, open_second_stage

log = logging.getLogger(__name__)

MOST_SCORED_IMAGES = 500
THRESHOLD_BAND = 0.2  # as a share of the threshold, on either side


def export_run(run: Path, runtime: Runtime, dataset: Dataset | None, out: Path | None = None) -> Path:
    """Returns the new folder. INT8 is calibrated on the data's training images; the loss is measured on others."""
    out = out or new_export_folder(run, runtime)
    require_unused(out)
    if dataset is None and runtime == "openvino-int8":
        raise UserError(f"INT8 is calibrated on images, and those of {run} are not at hand. Name them with --data.")
    um_per_px = dataset.um_per_px if dataset else None
    converted = convert_run(
        run, runtime, calibration_images(dataset, read_card(run).framing) if dataset else (), um_per_px
    )
    if parity := converted.record.parity:
        log.info("In float, boxes are within %.2g px of PyTorch's and scores within %.2g.", parity.box_px, parity.score)
    return _judged_and_written(run, converted, dataset, out)


def is_worth_preparing(dataset: Dataset) -> bool:
    """Whether there are grains enough to judge INT8."""
    return sum(len(field.grains) for field in dataset.splits["val"]) >= int8.FEWEST_GRAINS


def prepare_for_counting(run: Path, dataset: Dataset) -> None:
    """Converts a run that has just been scored on this data, so that its first count starts at full speed."""
    if not is_worth_preparing(dataset):
        return
    try:
        framing = read_card(run).framing
        sample = int8.scaled_sample(calibration_images(dataset, framing), framing)
        quantised = int8.quantise(in_float(run, "openvino"), sample, framing)
        scored = read_outcomes(outcomes_file(run, "val"))
        _judged_and_written(run, quantised, dataset, new_export_folder(run, "openvino-int8"), scored)
    except (UserError, OSError, RuntimeError) as error:  # the run is whole without it
        log.warning("No INT8 export is made. %s", error)


def calibration_images(dataset: Dataset, framing: Framing) -> Iterator[np.ndarray]:
    """The training images, or all where the data has none, in an order that mixes the taxa."""
    for field in _shuffled(dataset.splits.get("train", dataset.fields)):
        try:
            yield framing.picture(read_planes(field.path))
        except UserError as error:
            log.warning("Left out of calibration: %s", error)


def _shuffled(fields: list[Field]) -> list[Field]:
    return [fields[index] for index in np.random.default_rng(0).permutation(len(fields))]


def _judged_and_written(
    run: Path, converted: Converted, dataset: Dataset | None, out: Path, scored: Sequence[Outcome] = ()
) -> Path:
    comparison = _compare(run, converted, dataset, scored) if dataset else None
    if comparison is None:
        log.info("The loss of mAP is not measured, for want of labelled grains. Name labelled images with --data.")
    else:
        _tell(comparison, converted.record.runtime)
    write_export(run, converted.noting(comparison=comparison), out)
    return out


def _compare(run: Path, converted: Converted, dataset: Dataset, scored: Sequence[Outcome]) -> Comparison | None:
    """`scored` are answers that PyTorch has given already."""
    split = next((name for name in ("val", "test") if name in dataset.splits), "all")
    fields = _shuffled(dataset.splits.get(split, dataset.fields))[-MOST_SCORED_IMAGES:]
    card, runtime = joint_card(run), converted.record.runtime
    framing, second_stage = card.framing_for(dataset.um_per_px), open_second_stage(run, None, dataset.um_per_px)
    log.info("Scoring %d images in %s.", len(fields), runtime)
    usual = usual_size((field.width, field.height, framing.scale) for field in fields)
    predictor = Predictor(network_for(converted, framing, usual), framing)
    with tempfile.TemporaryDirectory() as scratch:
        some = replace(dataset, splits={split: fields})
        metrics = evaluate(card, predictor, some, split, Path(scratch), second_stage)
        outcomes = read_outcomes(outcomes_file(Path(scratch), split))
    if not metrics["grains"]:
        return None
    answers = {outcome.image: outcome for outcome in scored}
    if left := [field for field in fields if field.path not in answers]:
        log.info("Scoring %d images in pytorch.", len(left))
        reference = open_predictor(run, dataset.um_per_px, "pytorch")
        answers |= {outcome.image: outcome for outcome in predict_fields(reference, left, second_stage)}
    expected = [replace(answers[outcome.image], truth=outcome.truth) for outcome in outcomes]  # in the model's taxa
    before = score(expected, list(metrics["per_class"]), card.threshold) | around_threshold(expected, card.threshold)
    after = metrics | around_threshold(outcomes, card.threshold)
    return Comparison(
        split=split,
        images=metrics["images"],
        grains=metrics["grains"],
        synthetic=dataset.synthetic,
        processor=processor_name() if runtime == "openvino-int8" else None,
        pytorch={name: before[name] for name in HEADLINE},
        exported={name: after[name] for name in HEADLINE},
        loss={name: before[name] - after[name] for name in HEADLINE},
    )


def around_threshold(outcomes: Sequence[Outcome], threshold: float) -> dict[str, float]:
    """Mean precision, recall and F1 of the taxa, from their counts averaged over the thresholds near this one.

    At the one threshold that was tuned on PyTorch's answers, any other answers lose, however good they are.
    Scores that are shifted lose as much here as there.
    """
    grains = np.bincount(Detections.merge([outcome.truth for outcome in outcomes]).labels)
    found = Detections.merge([outcome.found for outcome in outcomes])
    right = np.concatenate([match(outcome.found, outcome.truth) >= 0 for outcome in outcomes])
    passed = np.interp(found.scores, threshold * np.array([1 - THRESHOLD_BAND, 1 + THRESHOLD_BAND]), [0, 1])
    taxa = np.flatnonzero(grains)
    hits, claims = (np.bincount(found.labels, weights, len(grains))[taxa] for weights in (passed * right, passed))
    wholes = {"precision": np.maximum(claims, 1), "recall": grains[taxa], "f1": (claims + grains[taxa]) / 2}
    return {name: float(np.mean(hits / whole)) for name, whole in wholes.items()}


def _tell(comparison: Comparison, runtime: Runtime) -> None:
    changes = "  ".join(f"{name} {-loss:+z.4f}" for name, loss in comparison.loss.items())
    log.info("Change by the export, on %d grains: %s", comparison.grains, changes)
    if runtime == "openvino-int8" and not int8.keeps_scores(comparison):
        log.warning(
            "`count` takes the run as usual, but will not choose this INT8 model by itself: "
            "for that, it must lose at most %g, on %d grains or more.",
            int8.LARGEST_LOSS,
            int8.FEWEST_GRAINS,
        )
