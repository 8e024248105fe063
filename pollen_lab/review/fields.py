"""Fields: what is shown, checked and exported at a time. That is a whole image, or a square of a large one."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pollen_lab.core.detections import box_areas
from pollen_lab.counting.reviewed.decisions import Box, State
from pollen_lab.counting.reviewed.grains import Grain
from pollen_lab.counting.reviewed.ledger import Change, Ledger

WHOLE_PX, SQUARE_PX, MARGIN_PX = 4608, 2048, 256
SLIVER = 0.2  # a field that shows less than this share of another field's grain does not hold it

Region = tuple[int, int, int, int]  # xyxy
Seen = tuple[Grain, Box]  # a grain, and its box in the pixels of the field's image


@dataclass(frozen=True)
class Field:
    id: int
    image: str
    region: Region
    view: Region  # the region, with enough around it to see a grain on its border whole


class Fields:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self.all = ledger, list[Field]()
        self._grids: dict[str, tuple[int, int, int]] = {}  # the first field's id, the columns and the rows
        self._members: dict[int, set[str]] = defaultdict(set)
        for image, frame in ledger.origin.images.items():
            xs, ys = (_cuts(side, max(frame.size) > WHOLE_PX) for side in frame.size)
            self._grids[image] = len(self.all), len(xs) - 1, len(ys) - 1
            for (y1, y2), (x1, x2) in itertools.product(itertools.pairwise(ys), itertools.pairwise(xs)):
                right, bottom = min(x2 + MARGIN_PX, xs[-1]), min(y2 + MARGIN_PX, ys[-1])
                view = max(x1 - MARGIN_PX, 0), max(y1 - MARGIN_PX, 0), right, bottom
                self.all.append(Field(len(self.all), image, (x1, y1, x2, y2), view))
        self._follow([(None, grain) for grain in ledger.grains.values()])
        ledger.watchers.append(self._follow)

    def of(self, grain: Grain) -> Field:
        """The one that holds its centre."""
        x1, y1, x2, y2 = grain.box
        first, columns, _ = self._grids[grain.image]
        column, row = self._cell(grain.image, (x1 + x2) / 2, (y1 + y2) / 2)
        return self.all[first + row * columns + column]

    def members(self, field: Field) -> list[Grain]:
        return [self._ledger.grains[name] for name in sorted(self._members[field.id])]

    def in_view(self, field: Field, neighbours: Mapping[str, np.ndarray]) -> list[Seen]:
        """Every grain of which anything shows, wherever it is counted."""
        return self._seen(field, field.view, neighbours, 0)

    def belonging(self, field: Field, neighbours: Mapping[str, np.ndarray]) -> list[Seen]:
        """The grains that a model must be taught to find in the field."""
        return self._seen(field, field.region, neighbours, SLIVER)

    def _seen(self, field: Field, region: Region, neighbours: Mapping[str, np.ndarray], share: float) -> list[Seen]:
        seen = [(grain, grain.box) for grain in self.members(field)]
        for image, shift in {field.image: np.zeros(4), **neighbours}.items():
            for other in self._touching(image, region - shift):
                grains = self.members(other) if other != field else []
                boxes = np.reshape([grain.box for grain in grains], (-1, 4)) + shift
                shown = box_areas(boxes.clip(region[:2] * 2, region[2:] * 2)) > share * box_areas(boxes)
                seen += [(grains[n], tuple(boxes[n].round(1).tolist())) for n in np.flatnonzero(shown)]
        return seen

    def is_ticked(self, field: Field) -> bool:
        """Whether the expert has said that no grain of it is missing."""
        decision = self._ledger.fields.get((field.image, field.region))
        return decision is not None and decision.state == State.CHECKED

    def _touching(self, image: str, box: np.ndarray) -> Iterator[Field]:
        first, columns, _ = self._grids[image]
        (left, top), (right, bottom) = self._cell(image, *box[:2] - MARGIN_PX), self._cell(image, *box[2:] + MARGIN_PX)
        for row, column in itertools.product(range(top, bottom + 1), range(left, right + 1)):
            yield self.all[first + row * columns + column]

    def _cell(self, image: str, x: float, y: float) -> tuple[int, int]:
        (_, columns, rows), (width, height) = self._grids[image], self._ledger.origin.images[image].size
        return min(max(int(x * columns / width), 0), columns - 1), min(max(int(y * rows / height), 0), rows - 1)

    def _follow(self, changes: Sequence[Change]) -> None:
        for old, new in changes:
            if old:
                self._members[self.of(old).id].remove(old.id)
            if new:
                self._members[self.of(new).id].add(new.id)


def _cuts(length: int, divided: bool) -> list[int]:
    parts = math.ceil(length / SQUARE_PX) if divided else 1
    return [length * n // parts for n in range(parts + 1)]
