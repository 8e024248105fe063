"""Whether a grain is whole, and lies as it should for measuring."""

import math
from dataclasses import dataclass

import cv2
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
        box, side = box_in_crop(image) if box is None else box, self.card.viewing.side
        (view,) = FramedViewing(**dict(self.card.viewing)).views(image[None], box, side // 4)
        return float(self.network(np.stack([_turned(view, turn, side) for turn in range(TURNS)]))[:, 0].mean())


def box_in_crop(crop: np.ndarray) -> np.ndarray:
    outline = grain_outline(crop, tight=True)
    return np.concatenate([outline.min(0), outline.max(0)])


def _turned(view: np.ndarray, turn: int, side: int) -> np.ndarray:
    """Never by a right angle: that stays sharper than the views in training, and sharp grains look suitable."""
    matrix = cv2.getRotationMatrix2D([(len(view) - 1) / 2] * 2, 11 + 450 * turn / TURNS, 1)
    margin = (len(view) - side) / 2
    return cv2.warpAffine(view[::-1] if turn % 2 else view, matrix - [0, 0, margin], (side, side))
