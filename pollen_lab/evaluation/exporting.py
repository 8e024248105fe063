"""Exports a run, and measures on labelled images what the exported model loses."""

import logging
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pollen_lab.core.errors import UserError
from pollen_lab.core.files import require_unused
from pollen_lab.datasets.fields import Dataset, Field
from pollen_lab.evaluation.metrics import HEADLINE
from pollen_lab.evaluation.results import evaluate
from pollen_lab.imaging.reading import read_planes
from pollen_lab.inference.card import read_card
from pollen_lab.inference.export import convert_run, new_export_folder, write_export
from pollen_lab.inference.framing import Framing
from pollen_lab.inference.opening import open_predictor
from pollen_lab.inference.predictor import Predictor
from pollen_lab.inference.runtimes import int8
from pollen_lab.inference.runtimes.converted import Comparison, Converted, Runtime
from pollen_lab.inference.runtimes.openvino_network import processor_name
from pollen_lab.inference.stages import joint_card, open_second_stage

log = logging.getLogger(__name__)

MOST_SCORED_IMAGES = 500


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
    comparison = _compare(run, converted, dataset) if dataset else None
    if comparison is None:
        log.info("The loss of mAP is not measured, for want of labelled grains. Name labelled images with --data.")
    else:
        _tell(comparison, runtime)
    write_export(run, converted.noting(comparison=comparison), out)
    return out


def prepare_for_counting(run: Path, dataset: Dataset) -> None:
    """Exports to INT8 if there are grains enough to judge that, so that the run's first count starts at full speed."""
    if sum(len(field.grains) for field in dataset.splits["val"]) < int8.FEWEST_GRAINS:
        return
    try:
        export_run(run, "openvino-int8", dataset)
        open_predictor(run)  # converts in float, if INT8 lost too much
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


def _compare(run: Path, converted: Converted, dataset: Dataset) -> Comparison | None:
    split = next((name for name in ("val", "test") if name in dataset.splits), "all")
    fields = _shuffled(dataset.splits.get(split, dataset.fields))[-MOST_SCORED_IMAGES:]
    card, runtime = joint_card(run), converted.record.runtime
    reference = open_predictor(run, dataset.um_per_px, "pytorch")
    second_stage = open_second_stage(run, None, dataset.um_per_px)
    scored = replace(dataset, splits={split: fields})

    def scores(predictor: Predictor) -> dict[str, Any]:
        log.info("Scoring %d images in %s.", len(fields), predictor.network.name)
        with tempfile.TemporaryDirectory() as scratch:
            return evaluate(card, predictor, scored, split, Path(scratch), second_stage)

    before = scores(reference)
    if not before["grains"]:
        return None
    after = scores(Predictor(converted.network(), reference.framing))
    return Comparison(
        split=split,
        images=before["images"],
        grains=before["grains"],
        synthetic=dataset.synthetic,
        processor=processor_name() if runtime == "openvino-int8" else None,
        pytorch={name: before[name] for name in HEADLINE},
        exported={name: after[name] for name in HEADLINE},
        loss={name: before[name] - after[name] for name in HEADLINE},
    )


def _tell(comparison: Comparison, runtime: Runtime) -> None:
    losses = "  ".join(f"{name} {loss:z.4f}" for name, loss in comparison.loss.items())
    log.info("Lost by the export, on %d grains: %s", comparison.grains, losses)
    if runtime == "openvino-int8" and not int8.keeps_scores(comparison):
        log.warning(
            "This is no evidence that INT8 keeps the result, which takes %d grains and no loss above %g. "
            "`count` uses this model only if you give it in place of the run.",
            int8.FEWEST_GRAINS,
            int8.LARGEST_LOSS,
        )
