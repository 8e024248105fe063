"""COCO average precision, and precision, recall, F1 and confusion at one confidence threshold."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torchmetrics.detection import MeanAveragePrecision

from pollen_lab.core.detections import Detections
from pollen_lab.evaluation.outcomes import Outcome, match

HEADLINE = ("precision", "recall", "f1", "map50", "map50_95")
# In double precision, as COCO has them. torchmetrics' own float32 steps shift AP on small data.
IOU_STEPS = np.linspace(0.5, 0.95, 10)
RECALL_STEPS = np.linspace(0, 1, 101)
THRESHOLDS = np.unique(np.r_[1:10, 10:1000:5]) / 1000


def score(outcomes: Sequence[Outcome], taxa: Sequence[str], threshold: float | None = None) -> dict[str, Any]:
    """All metrics, at the given confidence or else the one with the best mean F1.

    A taxon without true grains has None for its scores and is left out of the means.
    """
    grains = np.bincount(Detections.merge([o.truth for o in outcomes]).labels, minlength=len(taxa))
    present = grains > 0
    thresholds = THRESHOLDS if threshold is None else np.array([threshold])
    hits, claims = _hits_and_claims(outcomes, len(taxa), thresholds)
    f1 = 2 * hits / np.maximum(claims + grains, 1)
    mean_f1 = f1[:, present].sum(1)
    ties = np.flatnonzero(mean_f1 == mean_f1.max())
    chosen = ties[len(ties) // 2]
    hits, claims = hits[chosen], claims[chosen]
    curves = precision_curves(outcomes, len(taxa))
    columns = {
        "precision": hits / np.maximum(claims, 1),
        "recall": hits / np.maximum(grains, 1),
        "f1": f1[chosen],
        "map50": curves[0].mean(0),
        "map50_95": curves.mean((0, 1)),
    }
    return {
        **{name: float(column[present].mean()) if present.any() else None for name, column in columns.items()},
        "accuracy": float(hits.sum() / grains.sum()) if present.any() else None,  # found, and named right
        "threshold": float(thresholds[chosen]),
        "images": len(outcomes),
        "grains": int(grains.sum()),
        "per_class": {
            taxon: {name: float(column[index]) if present[index] else None for name, column in columns.items()}
            | {"grains": int(grains[index]), "false_positives": int(claims[index] - hits[index])}
            for index, taxon in enumerate(taxa)
        },
        "confusion": confusion(outcomes, len(taxa), float(thresholds[chosen])).tolist(),
        "pr_curves": {taxa[index]: curves[0, :, index].round(4).tolist() for index in np.flatnonzero(present).tolist()},
    }


def precision_curves(outcomes: Sequence[Outcome], taxon_count: int) -> np.ndarray:
    """COCO's interpolated precision by IoU step, recall step and taxon, with no cap on detections."""
    curves = np.zeros((len(IOU_STEPS), len(RECALL_STEPS), taxon_count))
    ranked = [outcome.ranked for outcome in outcomes]
    if not any(map(len, ranked)):
        return curves
    metric = MeanAveragePrecision(
        iou_thresholds=IOU_STEPS.tolist(),
        rec_thresholds=RECALL_STEPS.tolist(),
        max_detection_thresholds=[1, 10, max(100, *map(len, ranked))],
        extended_summary=True,
        backend="faster_coco_eval",
        sync_on_compute=False,
    )
    metric.update([_tensors(found) for found in ranked], [_tensors(outcome.truth) for outcome in outcomes])
    result = metric.compute()
    curves[..., result["classes"].reshape(-1).tolist()] = result["precision"][..., 0, -1].numpy().clip(min=0)
    return curves


def confusion(outcomes: Sequence[Outcome], taxon_count: int, threshold: float) -> np.ndarray:
    """Counts by true taxon (rows) and predicted taxon (columns). The last row and column are the background."""
    counts = np.zeros((taxon_count + 1, taxon_count + 1), int)
    for outcome in outcomes:
        found, truth = outcome.found[outcome.found.scores >= threshold], outcome.truth
        # Right answers are paired first, so that the diagonal agrees with precision and recall.
        for by_taxon in (True, False):
            matches = match(found, truth, by_taxon=by_taxon)
            paired = matches >= 0
            np.add.at(counts, (truth.labels[matches[paired]], found.labels[paired]), 1)
            found, truth = found[~paired], truth[np.setdiff1d(np.arange(len(truth)), matches)]
        np.add.at(counts[-1], found.labels, 1)
        np.add.at(counts[:, -1], truth.labels, 1)
    return counts


def _hits_and_claims(
    outcomes: Sequence[Outcome], taxon_count: int, thresholds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Right detections and all detections, by threshold and taxon."""
    found = Detections.merge([outcome.found for outcome in outcomes])
    right = np.concatenate([match(outcome.found, outcome.truth) >= 0 for outcome in outcomes])

    def above(grains: Detections) -> np.ndarray:
        labels = (grains.labels[grains.scores >= threshold] for threshold in thresholds.tolist())
        return np.stack([np.bincount(kept, minlength=taxon_count) for kept in labels])

    return above(found[right]), above(found)


def _tensors(grains: Detections) -> dict[str, torch.Tensor]:
    return {name: torch.from_numpy(getattr(grains, name)) for name in ("boxes", "labels", "scores")}
