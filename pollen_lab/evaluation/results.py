"""Scores a saved model on labelled data, and writes the result files."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pollen_lab.core.errors import UserError, suggestion
from pollen_lab.core.files import write_json
from pollen_lab.core.taxa import taxon_key
from pollen_lab.datasets.fields import Dataset, Field
from pollen_lab.evaluation.metrics import HEADLINE, score
from pollen_lab.evaluation.outcomes import Outcome, predict_fields, write_outcomes
from pollen_lab.inference.card import ModelCard
from pollen_lab.inference.predictor import Predictor

log = logging.getLogger(__name__)

METRICS_FILE = "metrics.json"


def outcomes_file(folder: Path, split: str) -> Path:
    return folder / f"detections_{split}.json"


def write_results(
    folder: Path, outcomes: Mapping[str, Sequence[Outcome]], taxa: Sequence[str], threshold: float, dataset: Dataset
) -> dict[str, Any]:
    """Writes each split's detections, and metrics.json with the last split's scores on top."""
    scored = {}
    for split, fields in outcomes.items():
        write_outcomes(outcomes_file(folder, split), fields)
        scored[split] = {"split": split} | score(fields, taxa, threshold)
        log.info("%s%s: %s", split, " (synthetic)" if dataset.synthetic else "", headline(scored[split]))
    *others, last = scored.values()
    metrics = last | {
        "synthetic": dataset.synthetic,
        "problems": [vars(problem) for problem in dataset.problems],
        "other_splits": {other["split"]: other for other in others},
    }
    write_json(folder / METRICS_FILE, metrics)
    return metrics


def headline(scores: Mapping[str, Any]) -> str:
    return "  ".join(f"{name} {'n/a' if scores[name] is None else format(scores[name], '.3f')}" for name in HEADLINE)


def evaluate(card: ModelCard, predictor: Predictor, dataset: Dataset, split: str | None, out: Path) -> dict[str, Any]:
    """Scores one split at the model's own threshold. By default: test, else val, else all that there is."""
    choices = {"all": dataset.fields} | dataset.splits
    split = split or next(name for name in ("test", "val", "all") if name in choices)
    split = "val" if split in ("valid", "validation") else split
    if split not in choices:
        raise UserError(f"{dataset.root} has no split '{split}'. {suggestion(split, choices)}")
    taxa, fields = _in_model_taxa(card.taxa, dataset.taxa, choices[split])
    return write_results(out, {split: predict_fields(predictor, fields)}, taxa, card.threshold, dataset)


def _in_model_taxa(known: list[str], labelled: list[str], fields: list[Field]) -> tuple[list[str], list[Field]]:
    """Matches taxa by name. Those that the model never learned come last, and count as missed."""
    keys = [taxon_key(taxon) for taxon in known]
    unknown = [taxon for taxon in labelled if taxon_key(taxon) not in keys]
    if unknown and unknown == labelled:
        raise UserError(
            f"The data's taxa ({', '.join(labelled)}) include none of the model's ({', '.join(known)}). "
            "Rename the classes in the labels, or fine-tune with init_from."
        )
    if unknown:
        log.warning("The model does not know %s; their grains count as missed.", ", ".join(unknown))
    keys += map(taxon_key, unknown)
    indices = np.array([keys.index(taxon_key(taxon)) for taxon in labelled], np.int64)
    relabelled = [replace(f, grains=replace(f.grains, labels=indices[f.grains.labels])) for f in fields]
    return known + unknown, relabelled
