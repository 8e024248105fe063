"""What a model saw: one box per grain, with a score for every taxon."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from pollen_lab.core.detections import Detections, box_overlap

LOWEST_SCORE = 0.001  # what average precision is computed down to
SAME_GRAIN_IOU = 0.5
RANKED_TAXA = 3
VOTER_IOU, VOTER_SCORE = 0.7, 0.5  # the least that a candidate needs of a grain's box and score to vote on it


@dataclass(frozen=True, eq=False)
class Sightings:
    boxes: np.ndarray  # (n, 4) xyxy
    taxon_scores: np.ndarray  # (n, taxa)

    @classmethod
    def merge(cls, parts: Sequence[Sightings]) -> Sightings:
        return cls(np.concatenate([p.boxes for p in parts]), np.concatenate([p.taxon_scores for p in parts]))

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, index: np.ndarray | slice) -> Sightings:
        return Sightings(self.boxes[index], self.taxon_scores[index])

    @property
    def scores(self) -> np.ndarray:
        return self.taxon_scores.max(1)

    def resized(self, seen_in: np.ndarray, size: Sequence[int]) -> Sightings:
        """From the pixels of a picture to those of the same at another width and height."""
        factors = (size[0] / seen_in.shape[1], size[1] / seen_in.shape[0]) * 2
        return self if factors == (1,) * 4 else Sightings((self.boxes * factors).astype(np.float32), self.taxon_scores)

    def best(self) -> Detections:
        """Each grain as its likeliest taxon."""
        return Detections.of(self.boxes, self.taxon_scores.argmax(1), self.scores)

    def runners_up(self) -> Detections:
        """The grains again as their next likeliest taxa, which average precision ranks too."""
        labels = np.argsort(-self.taxon_scores, axis=1, kind="stable")[:, 1:RANKED_TAXA]
        scores = np.take_along_axis(self.taxon_scores, labels, axis=1).ravel()
        repeated = Detections.of(self.boxes.repeat(labels.shape[1], axis=0), labels.ravel(), scores)
        return repeated[scores >= LOWEST_SCORE]

    def distinct(self) -> Sightings:
        """The best of each set of boxes on one grain, whatever their taxa, surest first."""
        corners_and_sizes = self.boxes.copy()
        corners_and_sizes[:, 2:] -= self.boxes[:, :2]
        kept = cv2.dnn.NMSBoxes(corners_and_sizes.tolist(), self.scores.tolist(), 0.0, SAME_GRAIN_IOU)
        return self[np.asarray(kept, int)]

    def voted_on(self, candidates: Sightings) -> Sightings:
        """Each box as the mean of the candidates that agree with it, by their scores. Their errors partly cancel."""
        if not len(self):
            return self
        _, nearest = cv2.batchDistance(candidates.boxes, self.boxes, cv2.CV_32F, normType=cv2.NORM_L1, K=1)
        grain, scores = np.asarray(nearest, int)[:, 0], candidates.scores
        agrees = box_overlap(candidates.boxes, self.boxes[grain]) >= VOTER_IOU
        votes = scores * (agrees & (scores >= VOTER_SCORE * self.scores[grain]))
        shares = votes / np.bincount(grain, votes)[grain].clip(min=1e-30)
        boxes = self.boxes.copy()
        np.add.at(boxes, grain, (candidates.boxes - self.boxes[grain]) * shares[:, None].astype(np.float32))
        return Sightings(boxes, self.taxon_scores)
