"""reference.json, beside a model: how its counts went on the validation fields, and how those fields looked."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from pollen_lab.core.detections import Detections
from pollen_lab.core.stored import read_stored, write_stored
from pollen_lab.counting.appearance import FIELD_TRAITS, appearance, differences
from pollen_lab.counting.naming import Naming, grain_scores
from pollen_lab.evaluation.outcomes import Outcome, match
from pollen_lab.imaging.reading import read_image
from pollen_lab.imaging.tiles import rescale
from pollen_lab.inference.card import ModelCard
from pollen_lab.inference.sightings import Sightings

REFERENCE_FILE = "reference.json"
GRAIN_THRESHOLDS = (0.1, 0.9)
FIELDS_LOOKED_AT = 40
FEWEST_GRAINS = 5  # in a sample whose grains are compared with the reference
SIZE_RATIO = 1.2
MORE_DOUBT = 0.15  # as a share of the grains, beyond chance
FAINT_SHARE = 0.25


class Reference(BaseModel, frozen=True):
    format_version: int = 1
    grain_threshold: float
    # Rows: the true taxa, then debris. Columns: the named taxa, then indeterminate, then missed.
    confusion: list[list[int]]
    grain_px: list[float | None]  # each taxon's median size in model pixels
    faint_score: float = 0  # the grain score under which `FAINT_SHARE` of the counted grains lie
    lowest_appearance: list[float]
    highest_appearance: list[float]

    def differences(
        self, fields: np.ndarray, labels: np.ndarray, grain_px: np.ndarray, scores: np.ndarray
    ) -> list[str]:
        """How a sample is unlike the validation data, given its fields' appearance and its whole grains."""
        fields = fields if len(labels) >= FEWEST_GRAINS else fields[:, :FIELD_TRAITS]
        found = differences(fields, self.lowest_appearance, self.highest_appearance)
        ratios = grain_px / np.array([*self.grain_px, None], float)[labels]
        ratios = ratios[np.isfinite(ratios)]
        if len(ratios) >= FEWEST_GRAINS and not 1 / SIZE_RATIO < (ratio := np.median(ratios)) < SIZE_RATIO:
            found.append(f"its grains are {ratio:.2f} times their taxon's size (check the µm/px)")
        if len(labels) >= FEWEST_GRAINS:
            counted = np.sum(self.confusion, axis=0)[:-1]
            kinds = {
                "indeterminate": (np.mean(labels == len(self.grain_px)), counted[-1] / max(counted.sum(), 1)),
                "faintly recognised": (np.mean(scores < self.faint_score), FAINT_SHARE + MORE_DOUBT),
            }
            found += [
                f"{share:.0%} of its grains are {kind}"
                for kind, (share, usual) in kinds.items()
                if share > usual + MORE_DOUBT + 1 / np.sqrt(len(labels))
            ]
        return found


def read_reference(model_folder: Path) -> Reference | None:
    file = model_folder / REFERENCE_FILE
    return read_stored(file, Reference) if file.is_file() else None


def naming_of(card: ModelCard, reference: Reference | None) -> Naming:
    return Naming(reference.grain_threshold if reference else card.threshold, card.threshold)


def write_reference(model_folder: Path, card: ModelCard, validation: Sequence[Outcome]) -> None:
    """Writes nothing if the validation fields hold no grain."""
    truth = Detections.merge([outcome.truth for outcome in validation])
    if not len(truth):
        return
    seen = [sightings_of(outcome, len(card.taxa)) for outcome in validation]
    candidates = Sightings.merge(list(map(Naming(GRAIN_THRESHOLDS[0], card.threshold).grains, seen)))
    naming = Naming(_balanced_threshold(candidates, len(truth)), card.threshold)
    scores = grain_scores(candidates.taxon_scores)
    scores = scores[scores >= naming.grain_threshold]
    scale, with_grains = card.framing.scale, [outcome for outcome in validation if len(outcome.truth)]
    spread = with_grains[:: math.ceil(len(with_grains) / FIELDS_LOOKED_AT)]
    looks = [appearance(rescale(read_image(outcome.image), scale), outcome.truth.boxes * scale) for outcome in spread]
    lowest, highest = np.quantile(looks, [0.05, 0.95], axis=0).round(3).tolist()
    sizes = [np.sqrt(truth.sizes[truth.labels == label].prod(1)) for label in range(len(card.taxa))]
    reference = Reference(
        grain_threshold=naming.grain_threshold,
        confusion=np.sum([_confusion(s, o.truth, naming) for s, o in zip(seen, validation, strict=True)], 0).tolist(),
        grain_px=[round(float(np.median(size)) * scale, 2) if len(size) else None for size in sizes],
        faint_score=round(float(np.quantile(scores, FAINT_SHARE)), 4) if len(scores) else 0,
        lowest_appearance=lowest,
        highest_appearance=highest,
    )
    write_stored(model_folder / REFERENCE_FILE, reference)


def sightings_of(outcome: Outcome, taxon_count: int) -> Sightings:
    """Puts each grain's runners-up, which repeat its box, back beside its best score."""
    row_of = {box.tobytes(): row for row, box in enumerate(outcome.found.boxes)}
    ranked = outcome.ranked
    scores = np.zeros((len(outcome.found), taxon_count), np.float32)
    scores[np.array([row_of[box.tobytes()] for box in ranked.boxes], int), ranked.labels] = ranked.scores
    return Sightings(outcome.found.boxes, scores)


def _balanced_threshold(seen: Sightings, true_grains: int) -> float:
    """The grain score at which the debris counted makes up for the grains missed, so that totals are right."""
    scores = np.pad(np.sort(grain_scores(seen.taxon_scores))[::-1], (0, true_grains + 1))
    return round(float(np.clip(scores[true_grains - 1 : true_grains + 1].mean(), *GRAIN_THRESHOLDS)), 4)


def _confusion(seen: Sightings, truth: Detections, naming: Naming) -> np.ndarray:
    grains = naming.grains(seen)
    matches = match(grains.best(), truth, by_taxon=False)
    taxa = seen.taxon_scores.shape[1]
    counts = np.zeros((taxa + 1, taxa + 2), int)
    np.add.at(counts, (np.append(truth.labels, taxa)[matches], naming.labels(grains.taxon_scores)), 1)
    counts[:, -1] = np.bincount(np.delete(truth.labels, matches[matches >= 0]), minlength=taxa + 1)
    return counts
