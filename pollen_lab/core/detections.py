"""Boxes around grains: the one type for labels and for predictions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False)
class Detections:
    boxes: np.ndarray  # (n, 4) float32: x1, y1, x2, y2 in pixels of the original image
    labels: np.ndarray  # (n,) int64: index into a list of taxa
    scores: np.ndarray  # (n,) float32: 1 for labelled grains

    def __post_init__(self) -> None:
        if self.boxes.shape != (len(self.labels), 4) or self.scores.shape != self.labels.shape:
            raise ValueError(f"Mismatched shapes: {self.boxes.shape}, {self.labels.shape}, {self.scores.shape}")
        if not np.isfinite(self.boxes).all() or (self.sizes < 0).any():
            raise ValueError("Boxes must be finite, with x1 <= x2 and y1 <= y2")

    @classmethod
    def of(cls, boxes: ArrayLike, labels: ArrayLike, scores: ArrayLike | None = None) -> Detections:
        indices = np.asarray(labels, np.int64)
        confidences = np.ones(len(indices)) if scores is None else scores
        return cls(np.asarray(boxes, np.float32).reshape(-1, 4), indices, np.asarray(confidences, np.float32))

    @classmethod
    def empty(cls) -> Detections:
        return cls.of([], [])

    @classmethod
    def merge(cls, parts: Sequence[Detections]) -> Detections:
        parts = [cls.empty(), *parts]
        return cls(
            np.concatenate([part.boxes for part in parts]),
            np.concatenate([part.labels for part in parts]),
            np.concatenate([part.scores for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: np.ndarray | slice | list[int]) -> Detections:
        return Detections(self.boxes[index], self.labels[index], self.scores[index])

    @property
    def sizes(self) -> np.ndarray:
        """(n, 2) widths and heights."""
        return self.boxes[:, 2:] - self.boxes[:, :2]

    @property
    def centres(self) -> np.ndarray:
        return (self.boxes[:, :2] + self.boxes[:, 2:]) / 2


def box_areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def box_intersection(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Shared area of boxes, broadcast over the leading axes."""
    sides = np.minimum(first[..., 2:], second[..., 2:]) - np.maximum(first[..., :2], second[..., :2])
    return sides.clip(min=0).prod(-1)


def box_overlap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union, broadcast over the leading axes."""
    shared = box_intersection(first, second)
    return shared / np.maximum(box_areas(first) + box_areas(second) - shared, 1e-9)


def box_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(n, m) intersection over union of every pair."""
    return box_overlap(first[:, None], second[None])
