"""The order in which grains are drawn. Sample n depends on the seed and n alone, so runs repeat and resume exactly."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from pollen_lab.augment.plan import AugmentationPlan
from pollen_lab.core.detections import Detections
from pollen_lab.datasets.fields import Field
from pollen_lab.models.detector import Target
from pollen_lab.training.pixel_store import PixelStore

ANYWHERE = -1  # in place of a grain: a draw from any place of the fields

Sample = tuple[np.ndarray, Target | torch.Tensor]  # an outline model's target is a mask


class Batch(NamedTuple):
    """The targets travel joined, as each tensor takes its own time to reach a GPU from a loader process."""

    pixels: torch.Tensor  # (b, side, side, 3) uint8
    joined: Target | torch.Tensor
    counts: list[int]  # of each sample's rows in it

    @property
    def targets(self) -> Sequence[Target | torch.Tensor]:
        if isinstance(self.joined, Target):
            return list(map(Target, *(part.split(self.counts) for part in self.joined)))
        return self.joined.split(self.counts)


def collate(samples: Sequence[Sample]) -> Batch:
    images, targets = zip(*samples, strict=True)
    pixels = torch.from_numpy(np.stack(images))
    if isinstance(targets[0], Target):
        boxes, labels = zip(*targets, strict=True)
        return Batch(pixels, Target(torch.cat(boxes), torch.cat(labels)), list(map(len, labels)))
    return Batch(pixels, torch.cat(targets), list(map(len, targets)))


class Samples(torch.utils.data.Dataset, ABC):
    """An endless series of epochs. Without a plan, an epoch shows each grain once, untransformed."""

    side: int
    store: PixelStore

    def __init__(
        self, fields: Sequence[Field], plan: AugmentationPlan | None, seed: int, background_share: float = 0.0
    ) -> None:
        self.plan, self.seed = plan, seed
        self.labels = Detections.merge([field.grains for field in fields]).labels
        self.draws = plan.draws if plan else np.bincount(self.labels).tolist()
        self.background_draws = round(sum(self.draws) * background_share)
        self.epoch_size = sum(self.draws) + self.background_draws
        self._epoch, self._order = 0, self.epoch_order(0)

    @abstractmethod
    def sample(self, grain: int, plan: AugmentationPlan | None, rng: np.random.Generator) -> Sample:
        """One draw of a grain, numbered through all the fields."""

    def epoch_order(self, epoch: int) -> np.ndarray:
        """Rows of a grain and whether this is its first draw of the epoch."""
        rng = np.random.default_rng([self.seed, 0, epoch])
        rows = [np.tile([ANYWHERE, False], (self.background_draws, 1))]
        for taxon, draws in enumerate(self.draws):
            grains = rng.permutation(np.flatnonzero(self.labels == taxon))
            rows.append(np.column_stack([np.resize(grains, draws), np.arange(draws) < len(grains)]))
        return rng.permutation(np.concatenate(rows))

    def draw(self, number: int) -> list[int]:
        """The row of `epoch_order` for a sample."""
        epoch, position = divmod(number, self.epoch_size)
        if epoch != self._epoch:
            self._epoch, self._order = epoch, self.epoch_order(epoch)
        return self._order[position].tolist()

    def __getitem__(self, number: int) -> Sample:
        grain, is_first = self.draw(number)
        plan = None if self.plan and is_first and self.plan.clean_first_draw else self.plan
        return self.sample(grain, plan, np.random.default_rng([self.seed, 1, number]))

    def close(self) -> None:
        self.store.close()
