"""Training samples: windows around grains, and some anywhere. Sample n depends on the seed and n alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from pollen_lab.augment.patch import Patch, bounds
from pollen_lab.augment.plan import AugmentationPlan
from pollen_lab.core.detections import box_areas
from pollen_lab.imaging.tiles import cut
from pollen_lab.models.detector import Target
from pollen_lab.training.scaled_fields import ScaledFields

LEAST_VISIBLE = 0.3  # of a grain's box; a smaller fragment at a window's edge is background
ANYWHERE = -1


class Batch(NamedTuple):
    pixels: torch.Tensor  # (b, side, side, 3) uint8
    targets: list[Target]


def collate(samples: Sequence[tuple[np.ndarray, Target]]) -> Batch:
    images, targets = zip(*samples, strict=True)
    return Batch(torch.from_numpy(np.stack(images)), list(targets))


class Windows(torch.utils.data.Dataset):
    """An endless series of epochs. Without a plan, an epoch shows each grain once, untransformed."""

    def __init__(
        self, fields: ScaledFields, side: int, plan: AugmentationPlan | None, background_share: float, seed: int
    ) -> None:
        self.fields, self.side, self.plan, self.seed = fields, side, plan, seed
        self.grains = np.array(
            [(field, grain, taxon) for field, labels in enumerate(fields.labels) for grain, taxon in enumerate(labels)]
        )
        self.draws = plan.draws if plan else np.bincount(self.grains[:, 2]).tolist()
        self.background_draws = round(sum(self.draws) * background_share)
        self.epoch_size = sum(self.draws) + self.background_draws
        self._epoch, self._order = 0, self.epoch_order(0)

    def epoch_order(self, epoch: int) -> np.ndarray:
        """Rows of field, grain and whether it is the grain's first draw of the epoch."""
        rng = np.random.default_rng([self.seed, 0, epoch])
        areas = self.fields.sizes.prod(1)
        fields = rng.choice(len(areas), self.background_draws, p=areas / areas.sum())
        rows = [np.column_stack([fields, np.full_like(fields, ANYWHERE), np.zeros_like(fields)])]
        for taxon, draws in enumerate(self.draws):
            grains = rng.permutation(self.grains[self.grains[:, 2] == taxon, :2])
            rows.append(np.column_stack([np.resize(grains, (draws, 2)), np.arange(draws) < len(grains)]))
        return rng.permutation(np.concatenate(rows))

    def __getitem__(self, number: int) -> tuple[np.ndarray, Target]:
        epoch, position = divmod(number, self.epoch_size)
        if epoch != self._epoch:
            self._epoch, self._order = epoch, self.epoch_order(epoch)
        field, grain, is_first = self._order[position].tolist()
        rng = np.random.default_rng([self.seed, 1, number])
        x, y = self._corner(field, grain, rng)
        boxes = self.fields.boxes[field] - (x, y, x, y)
        # No recipe brings a grain into view from further away than this.
        near = np.flatnonzero((boxes[:, 2:] > -1.5 * self.side).all(1) & (boxes[:, :2] < 2.5 * self.side).all(1))
        outlines = [self.fields.outline(field, index) - (x, y) for index in near]
        labels = self.fields.labels[field]

        def with_margin(margin: int) -> Patch:
            side = self.side + 2 * margin
            image = cut(self.fields.image(field), x - margin, y - margin, side, side)
            return Patch(image, [outline + margin for outline in outlines])

        if self.plan is None or (is_first and self.plan.clean_first_draw):
            patch = with_margin(0)
        elif grain == ANYWHERE:
            patch = self.plan.apply(with_margin, self.side, None, None, rng)
        else:
            patch = self.plan.apply(with_margin, self.side, int(labels[grain]), int(near.searchsorted(grain)), rng)
        return patch.image, self._target(patch, labels[near])

    def _corner(self, field: int, grain: int, rng: np.random.Generator) -> list[int]:
        """A window that holds the grain at a random place, and lies inside the field where it can."""
        spare = self.fields.sizes[field] - self.side
        lowest, highest = np.minimum(spare, 0), np.maximum(spare, 0)
        if grain != ANYWHERE:
            box = self.fields.boxes[field][grain]
            lowest, highest = (box[2:] - self.side).clip(lowest, highest), box[:2].clip(lowest, highest)
        return (lowest + rng.random(2) * (highest - lowest)).round().astype(int).tolist()

    def _target(self, patch: Patch, labels: np.ndarray) -> Target:
        boxes = np.array([bounds(outline) for outline in patch.outlines], np.float32).reshape(-1, 4)
        visible = boxes.clip(0, self.side)
        kept = box_areas(visible) > LEAST_VISIBLE * np.minimum(box_areas(boxes), self.side**2)
        return Target(torch.from_numpy(visible[kept]), torch.from_numpy(labels[kept]))
