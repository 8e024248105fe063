"""Scores a saved model on labelled data, and writes the result files."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pollen_lab.core.errors import UserError, suggestion
from pollen_lab.core.files import write_json
from pollen_lab.core.taxa import ANY_POLLEN, OTHER, taxon_key
from pollen_lab.datasets.fields import Dataset
from pollen_lab.datasets.relabelling import as_one_taxon, is_nonpollen, renamed
from pollen_lab.evaluation.metrics import HEADLINE, score
from pollen_lab.evaluation.outcomes import Outcome, predict_fields, write_outcomes
from pollen_lab.inference.card import ModelCard
from pollen_lab.inference.predictor import Predictor
from pollen_lab.inference.stages import Renamer

log = logging.getLogger(__name__)

METRICS_FILE = "metrics.json"


def outcomes_file(folder: Path, split: str) -> Path:
    return folder / f"detections_{split}.json"


def write_results(
    folder: Path, outcomes: Mapping[str, Sequence[Outcome]], threshold: float, dataset: Dataset
) -> dict[str, Any]:
    """Writes each split's detections, and metrics.json with the last split's scores on top."""
    scored = {}
    for split, fields in outcomes.items():
        write_outcomes(outcomes_file(folder, split), fields)
        scored[split] = {"split": split} | score(fields, dataset.taxa, threshold)
        log.info("%s: %s", split_name(split, vars(dataset)), headline(scored[split]))
    *others, last = scored.values()
    metrics = last | {
        "synthetic": dataset.synthetic,
        "composited": dataset.composited,
        "problems": [vars(problem) for problem in dataset.problems],
        "other_splits": {other["split"]: other for other in others},
    }
    write_json(folder / METRICS_FILE, metrics)
    return metrics


def split_name(split: str, origin: Mapping[str, Any]) -> str:
    """As every figure and table names it."""
    name = "all images" if split == "all" else f"{split} split"
    return ", ".join([name, *(kind for kind in ("synthetic", "composited") if origin[kind])])


def headline(scores: Mapping[str, Any], names: Sequence[str] = HEADLINE) -> str:
    return "  ".join(f"{name} {'n/a' if scores[name] is None else format(scores[name], '.3f')}" for name in names)


def evaluate(
    card: ModelCard,
    predictor: Predictor,
    dataset: Dataset,
    split: str | None,
    out: Path,
    second_stage: Renamer | None = None,
) -> dict[str, Any]:
    """Scores one split at the model's own threshold. By default: test, else val, else all that there is."""
    if dataset.format == "crops":
        raise UserError(f"{dataset.root} holds crops of single grains. A detector is scored on fields with boxes.")
    dataset = _in_model_taxa(dataset, card.taxa)
    choices = {"all": dataset.fields} | dataset.splits
    split = split or next(name for name in ("test", "val", "all") if name in choices)
    split = "val" if split in ("valid", "validation") else split
    if split not in choices:
        raise UserError(f"{dataset.root} has no split '{split}'. {suggestion(split, choices)}")
    return write_results(out, {split: predict_fields(predictor, choices[split], second_stage)}, card.threshold, dataset)


def _in_model_taxa(dataset: Dataset, known: list[str]) -> Dataset:
    """Matches taxa by name. One that the model never learned is Other if it has that class, and else is missed."""
    if known == [ANY_POLLEN]:
        return as_one_taxon(dataset)
    keys = {taxon_key(taxon) for taxon in known}
    unknown = [taxon for taxon in dataset.taxa if taxon_key(taxon) not in keys and not is_nonpollen(taxon)]
    has_other = taxon_key(OTHER) in keys
    if unknown and unknown == dataset.taxa and not has_other:
        raise UserError(
            f"The data's taxa ({', '.join(unknown)}) include none of the model's ({', '.join(known)}). "
            "Rename the classes in the labels, or fine-tune with init_from."
        )
    if unknown:
        log.warning(
            "The model does not know %s; they count as %s.", ", ".join(unknown), OTHER if has_other else "missed"
        )

    def name(taxon: str) -> str | None:
        if taxon in unknown:
            return OTHER if has_other else taxon
        return taxon if taxon_key(taxon) in keys else None

    return renamed(dataset, name, known)
