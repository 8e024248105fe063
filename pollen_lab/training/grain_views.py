"""A classifier's training samples: views of single grains, a little off centre as a detector's boxes are."""

import copy
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch

from pollen_lab.augment.patch import Patch, ellipse_outline
from pollen_lab.augment.plan import AugmentationPlan
from pollen_lab.datasets.fields import Field
from pollen_lab.imaging.reading import read_planes
from pollen_lab.imaging.tiles import cut
from pollen_lab.inference.viewing import Viewing, mosaic
from pollen_lab.models.detector import Target
from pollen_lab.training.pixel_store import PixelStore
from pollen_lab.training.samples import Sample, Samples

MARGIN = 0.3  # of surroundings kept around a view, enough for any rotation
SHIFT = 0.04  # of a view's side


class GrainViews(Samples):
    def __init__(
        self, fields: Sequence[Field], viewing: Viewing, plan: AugmentationPlan | None, seed: int, file: Path
    ) -> None:
        super().__init__(fields, plan, seed)
        self.viewing, self.margin = viewing, round(MARGIN * viewing.side)
        self.side = viewing.side * (1 if viewing.planes == 1 else 2)
        self.store = PixelStore(file, fields, self._views)
        boxes = [box for field in fields for box in field.grains.boxes]
        self.half_sizes = [(box[2:] - box[:2]) / 2 * viewing.side / viewing.span(box) for box in boxes]

    def _views(self, field: Field) -> Iterator[np.ndarray]:
        planes = read_planes(field.path)
        return (self.viewing.views(planes, box, self.margin) for box in field.grains.boxes)

    def sample(self, grain: int, plan: AugmentationPlan | None, rng: np.random.Generator) -> Sample:
        side, taxon, half = self.viewing.side, int(self.labels[grain]), self.half_sizes[grain]
        shift = (rng.uniform(-SHIFT, SHIFT, 2) * side).round().astype(int) if plan else np.zeros(2, int)
        box = np.r_[side / 2 - half, side / 2 + half] - np.tile(shift, 2)

        def with_margin(view: np.ndarray, margin: int) -> Patch:
            x, y = (self.margin - margin + shift).tolist()
            return Patch(cut(view, x, y, side + 2 * margin, side + 2 * margin), [ellipse_outline(box + margin)])

        cuts = [partial(with_margin, view) for view in self.store[grain]]
        # Each plane gets a copy of the generator, and with it the same transform.
        patches = [plan.apply(plane, side, taxon, 0, copy.deepcopy(rng)) if plan else plane(0) for plane in cuts]
        target = Target(torch.tensor(box[None], dtype=torch.float32), torch.tensor([taxon]))
        return mosaic(np.stack([patch.image for patch in patches])), target
