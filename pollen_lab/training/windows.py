"""A detector's training samples: windows around grains, and some anywhere."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from pollen_lab.augment.patch import Patch, ellipse_outline
from pollen_lab.augment.plan import AugmentationPlan
from pollen_lab.core.detections import box_areas
from pollen_lab.datasets.fields import Field
from pollen_lab.imaging.reading import read_planes
from pollen_lab.imaging.tiles import cut, rescale, scaled_size
from pollen_lab.inference.framing import Framing
from pollen_lab.models.detector import Target
from pollen_lab.training.pixel_store import PixelStore
from pollen_lab.training.samples import ANYWHERE, Sample, Samples

LEAST_VISIBLE = 0.3  # of a grain's box; a smaller fragment at a window's edge is background
REACH = 1.5  # in windows: no recipe brings a grain into view from further away


class Windows(Samples):
    def __init__(
        self,
        fields: Sequence[Field],
        framing: Framing,
        plan: AugmentationPlan | None,
        seed: int,
        background_share: float,
        file: Path,
        whole_boxes: bool = False,
    ) -> None:
        super().__init__(fields, plan, seed, background_share)
        self.fields, self.side, self.whole_boxes = fields, framing.window, whole_boxes
        self.store = PixelStore(file, fields, lambda f: [rescale(framing.picture(read_planes(f.path)), framing.scale)])
        self.sizes = np.array([scaled_size(field.width, field.height, framing.scale) for field in fields])
        self.area_ends = np.cumsum(self.sizes.prod(1))
        self.places = [(number, grain) for number, field in enumerate(fields) for grain in range(len(field.grains))]

    def sample(self, grain: int, plan: AugmentationPlan | None, rng: np.random.Generator) -> Sample:
        if grain == ANYWHERE:
            number, aim = int(self.area_ends.searchsorted(rng.integers(self.area_ends[-1]), side="right")), None
        else:
            number, aim = self.places[grain]
        field = self.fields[number]
        factor = self.sizes[number] / (field.width, field.height)
        boxes = field.grains.boxes * np.tile(factor, 2)
        x, y = self._corner(self.sizes[number], None if aim is None else boxes[aim], rng)
        gaps = np.maximum(boxes[:, :2] - (x + self.side, y + self.side), (x, y) - boxes[:, 2:])
        near = np.flatnonzero(gaps.max(1) < REACH * self.side)
        outlines = [_outline(field, index) * factor - (x, y) for index in near.tolist()]

        def with_margin(margin: int) -> Patch:
            side = self.side + 2 * margin
            image = cut(self.store[number], x - margin, y - margin, side, side)
            return Patch(image, [outline + margin for outline in outlines])

        if plan is None:
            patch = with_margin(0)
        elif aim is None:
            patch = plan.apply(with_margin, self.side, None, None, rng)
        else:
            patch = plan.apply(with_margin, self.side, int(self.labels[grain]), int(near.searchsorted(aim)), rng)
        return patch.image, self._target(patch, field.grains.labels[near])

    def _corner(self, field_size: np.ndarray, box: np.ndarray | None, rng: np.random.Generator) -> list[int]:
        """A window that holds the box at a random place, and lies inside the field where it can."""
        spare = field_size - self.side
        lowest, highest = np.minimum(spare, 0), np.maximum(spare, 0)
        if box is not None:
            lowest, highest = (box[2:] - self.side).clip(lowest, highest), box[:2].clip(lowest, highest)
        return (lowest + rng.random(2) * (highest - lowest)).round().astype(int).tolist()

    def _target(self, patch: Patch, labels: np.ndarray) -> Target:
        boxes = patch.boxes
        visible = boxes.clip(0, self.side)
        kept = box_areas(visible) > LEAST_VISIBLE * np.minimum(box_areas(boxes), self.side**2)
        return Target(torch.from_numpy((boxes if self.whole_boxes else visible)[kept]), torch.from_numpy(labels[kept]))


def _outline(field: Field, grain: int) -> np.ndarray:
    """The grain's own polygon, or else the ellipse in its box, which a rotation does not inflate."""
    return field.outlines[grain] if grain in field.outlines else ellipse_outline(field.grains.boxes[grain])
