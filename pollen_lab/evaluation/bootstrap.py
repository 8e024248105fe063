"""How much mAP would move with another sample of images and seeds, and whether two rows really differ."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from pollen_lab.evaluation.metrics import IOU_STEPS, RECALL_STEPS
from pollen_lab.evaluation.outcomes import Outcome, match

DRAWS = 1000


def image_weights(images: Sequence[Path]) -> dict[Path, np.ndarray]:
    """How often each image is in each draw. Rows that share these weights are compared on the same images."""
    distinct = sorted(set(images))
    counts = np.random.default_rng(0).multinomial(len(distinct), [1 / len(distinct)] * len(distinct), DRAWS)
    return dict(zip(distinct, counts.T.astype(np.float32), strict=True))


def resampled_ap(outcomes: Sequence[Outcome], taxon_count: int, weights: Mapping[Path, np.ndarray]) -> np.ndarray:
    """COCO's AP by draw, IoU step and taxon, as if each image were there as often as its weight. NaN without grains."""
    by_image = np.stack([weights[outcome.image] for outcome in outcomes], axis=1)
    grains = by_image @ np.stack([np.bincount(outcome.truth.labels, minlength=taxon_count) for outcome in outcomes])
    ranked = [outcome.ranked for outcome in outcomes]
    hits = np.hstack(
        [[match(found, o.truth, iou) >= 0 for iou in IOU_STEPS] for found, o in zip(ranked, outcomes, strict=True)]
    )
    images = np.repeat(np.arange(len(outcomes)), [len(found) for found in ranked])
    labels, scores = (np.concatenate([getattr(found, name) for found in ranked]) for name in ("labels", "scores"))
    order = np.argsort(-scores, kind="stable")
    ap = np.zeros((len(by_image), len(IOU_STEPS), taxon_count))
    for taxon in range(taxon_count):
        rows = order[labels[order] == taxon]
        rows = rows[: np.flatnonzero(hits[:, rows].any(0)).max(initial=-1) + 1]  # what follows the last hit is moot
        weight = by_image[:, images[rows]]
        claims = weight.cumsum(1)
        for step, is_hit in enumerate(hits[:, rows]):
            ap[:, step, taxon] = _average_precision(weight[:, is_hit].cumsum(1), claims[:, is_hit], grains[:, taxon])
    return np.where(grains[:, None] > 0, ap, np.nan)


def _average_precision(hits: np.ndarray, claims: np.ndarray, grains: np.ndarray) -> np.ndarray:
    """From the running counts at each right detection."""
    precision = np.maximum.accumulate((hits / np.maximum(claims, 1))[:, ::-1], axis=1)[:, ::-1]
    steps_reached = np.searchsorted(RECALL_STEPS, hits / np.maximum(grains, 1)[:, None], side="right")
    return (precision * np.diff(steps_reached, axis=1, prepend=0)).sum(1) / len(RECALL_STEPS)


def over_seeds(draws_by_seed: Sequence[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """The mean over seeds in each draw, with the uncertainty of that mean added.

    A handful of seeds is too few to resample, so their part follows Student's t.
    """
    draws = np.stack(draws_by_seed)
    if len(draws) == 1:
        return draws[0]
    standard_error = np.nanmean(draws, axis=1).std(ddof=1) / np.sqrt(len(draws))
    return draws.mean(0) + standard_error * rng.standard_t(len(draws) - 1, draws.shape[1])


def p_value(differences: np.ndarray) -> float:
    """Two-sided, for no difference, from its paired draws."""
    smaller_tail = min((differences <= 0).sum(), (differences >= 0).sum())
    return min(1.0, 2 * (smaller_tail + 1) / (len(differences) + 1))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted for testing them all."""
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted[np.argsort(order)].tolist()
