"""Whether a grain is whole, and lies as it should for measuring."""

import math
from dataclasses import dataclass

import numpy as np

from pollen_lab.datasets.grain_outline import grain_outline
from pollen_lab.inference.card import ClassifierCard
from pollen_lab.inference.viewing import Viewing
from pollen_lab.inference.views import ViewNetwork

LEAST_SCORE = 0.5
TURNS = 4


class FramedViewing(Viewing, frozen=True):
    """What lies outside the image is black. In the slide's colour, it would hide that a pale grain is cut."""

    def views(self, planes: np.ndarray, box: np.ndarray, margin: int = 0) -> np.ndarray:
        room = math.ceil(self.span(box) * (0.5 + margin / self.side)) + 1
        return super().views(np.pad(planes, [(0, 0), (room, room), (room, room), (0, 0)]), box + room, margin)


@dataclass(frozen=True)
class Selector:
    card: ClassifierCard
    network: ViewNetwork

    def __call__(self, image: np.ndarray, box: np.ndarray | None = None) -> float:
        """How likely the grain in an xyxy box, or else in a crop, is suitable: the mean over turned views."""
        if box is None:
            outline = grain_outline(image)
            box = np.concatenate([outline.min(0), outline.max(0)])
        (view,) = FramedViewing(**dict(self.card.viewing)).views(image[None], box)
        turns = np.stack([np.rot90(view[::-1] if turn % 2 else view, turn) for turn in range(TURNS)])
        return float(self.network(turns)[:, 0].mean())
