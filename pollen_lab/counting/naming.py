"""Two questions about each box: is it a grain at all, and if so, is its taxon sure?

A model that hesitates between taxa splits its confidence among them, so the best score alone would drop the doubtful
grains together with the debris. Their sum tells the two apart.
"""

from dataclasses import dataclass

import numpy as np

from pollen_lab.core.detections import box_areas, box_intersection
from pollen_lab.inference.sightings import RANKED_TAXA, Sightings

INDETERMINATE = "Indeterminate"
CLOSE_SECOND = 0.8  # a runner-up with this share of the best score leaves the taxon open
ENCLOSED = 0.9  # a part has this share of its box inside its grain's box,
CENTRAL = 0.6  # and its centre within this share of the grain's radius. A neighbour in the box's corner has not
BOXES_AT_A_TIME = 64  # are compared with all the others


def grain_scores(taxon_scores: np.ndarray) -> np.ndarray:
    """How sure it is that each box holds a grain of any taxon."""
    return np.sort(taxon_scores, axis=1)[:, -RANKED_TAXA:].sum(1).clip(max=1)


@dataclass(frozen=True)
class Naming:
    grain_threshold: float
    taxon_threshold: float

    @property
    def lowest_score(self) -> float:
        """No box whose best taxon scores less can be a grain."""
        return self.grain_threshold / RANKED_TAXA

    def grains(self, seen: Sightings) -> Sightings:
        """Without faint boxes, and without those that are only a part of a surer grain, such as a bladder."""
        scores = grain_scores(seen.taxon_scores)
        sure = scores >= self.grain_threshold
        seen, scores = seen[sure], scores[sure]
        is_part = np.zeros(len(seen), bool)
        for first in range(0, len(seen), BOXES_AT_A_TIME):
            boxes = seen.boxes[first : first + BOXES_AT_A_TIME, None]
            part, whole = np.nonzero(box_intersection(boxes, seen.boxes) > ENCLOSED * box_areas(boxes))
            surer = scores[whole] > scores[first + part]
            if surer.any():
                part, around = first + part[surer], seen.boxes[whole[surer]]
                shift = seen.boxes[part] - around
                from_centre = (shift[:, :2] + shift[:, 2:]) / (around[:, 2:] - around[:, :2])  # in its radii
                is_part[part[np.hypot(*from_centre.T) < CENTRAL]] = True
        return seen[~is_part]

    def labels(self, taxon_scores: np.ndarray) -> np.ndarray:
        """The index of each grain's taxon; one past the last taxon where it is doubtful."""
        taxa = taxon_scores.shape[1]
        if taxa == 1:
            return np.zeros(len(taxon_scores), int)
        second, best = np.sort(taxon_scores, axis=1)[:, -2:].T
        sure = (best >= self.taxon_threshold) & (second < CLOSE_SECOND * best)
        return np.where(sure, taxon_scores.argmax(1), taxa)
