"""Whether a grain is whole, and lies as it should for measuring."""

from dataclasses import dataclass

import numpy as np

from pollen_lab.datasets.grain_outline import grain_outline
from pollen_lab.inference.card import ClassifierCard
from pollen_lab.inference.views import ViewNetwork

LEAST_SCORE = 0.5
TURNS = 4


@dataclass(frozen=True)
class Selector:
    card: ClassifierCard
    network: ViewNetwork

    def __call__(self, image: np.ndarray, box: np.ndarray | None = None) -> float:
        """How likely the grain in an xyxy box, or else in a crop, is suitable: the mean over turned views."""
        if box is None:
            outline = grain_outline(image)
            box = np.concatenate([outline.min(0), outline.max(0)])
        (view,) = self.card.viewing.views(image[None], box)
        turns = np.stack([np.rot90(view[::-1] if turn % 2 else view, turn) for turn in range(TURNS)])
        return float(self.network(turns)[:, 0].mean())
