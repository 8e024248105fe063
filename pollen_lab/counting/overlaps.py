"""Each grain once, however many frames show it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pollen_lab.core.detections import box_areas, box_intersection, box_iou

SAME_GRAIN_IOU = 0.2  # low, to allow for the stage's error. Touching grains stay two, as each frame shows both

Member = tuple[int, int]  # a view, and one of its boxes


@dataclass(frozen=True, eq=False)
class View:
    """One frame's grains, in the pixels of the whole slide."""

    bounds: np.ndarray  # xyxy
    boxes: np.ndarray
    scores: np.ndarray
    edge_px: float  # a box this near the frame's edge is cut by it

    @cached_property
    def cut(self) -> np.ndarray:
        return _margins(self.boxes, self.bounds) < self.edge_px


def counted_once(views: Sequence[View]) -> list[np.ndarray]:
    """For each view, which of its boxes stand for a grain: the surest whole one, or else the largest fragment."""
    bounds = np.array([view.bounds for view in views])
    grains = {(index, box): [(index, box)] for index, view in enumerate(views) for box in range(len(view.boxes))}
    for _, first, second in sorted(_alike(views, bounds), reverse=True):
        one, other = grains[first], grains[second]
        if not {view for view, _ in one} & {view for view, _ in other}:
            one += other
            grains.update(dict.fromkeys(other, one))

    def merit(member: Member) -> tuple[bool, float]:
        view, box = views[member[0]], member[1]
        return not view.cut[box], float(box_areas(view.boxes[box]) if view.cut[box] else view.scores[box])

    kept = [np.zeros(len(view.boxes), bool) for view in views]
    for (index, box), members in grains.items():
        if (index, box) == max(members, key=merit):
            kept[index][box] = not views[index].cut[box] or not _seen_better(members, views, bounds)
    return kept


def _margins(boxes: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """How far boxes lie inside bounds."""
    return ((boxes - bounds) * (1, 1, -1, -1)).min(-1)


def _alike(views: Sequence[View], bounds: np.ndarray) -> Iterator[tuple[float, Member, Member]]:
    """Boxes of two frames that may be one grain. A fragment is compared within the area that both frames show."""
    for first, one in enumerate(views):
        for second in np.flatnonzero(box_intersection(bounds[:first], one.bounds) > 0).tolist():
            other = views[second]
            low, high = np.maximum(one.bounds, other.bounds)[:2], np.minimum(one.bounds, other.bounds)[2:]
            ours, theirs = (view.boxes.clip(np.tile(low, 2), np.tile(high, 2)) for view in (one, other))
            rows, columns = np.flatnonzero(box_areas(ours)), np.flatnonzero(box_areas(theirs))
            if len(rows) and len(columns):
                likeness = np.where(
                    one.cut[rows, None] | other.cut[columns],
                    box_iou(ours[rows], theirs[columns]),
                    box_iou(one.boxes[rows], other.boxes[columns]),
                )
                for row, column in np.argwhere(likeness >= SAME_GRAIN_IOU):
                    yield likeness[row, column], (first, int(rows[row])), (second, int(columns[column]))


def _seen_better(fragments: list[Member], views: Sequence[View], bounds: np.ndarray) -> bool:
    """Whether another frame shows all of these fragments and more. Then that frame decides if they are a grain."""
    boxes = np.array([views[view].boxes[box] for view, box in fragments])
    around = np.concatenate([boxes.min(0)[:2], boxes.max(0)[2:]])
    margins = np.delete(_margins(around, bounds), [view for view, _ in fragments])
    return bool((margins > 3 * views[fragments[0][0]].edge_px).any())
