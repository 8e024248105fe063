"""Rescaling images and cutting them into windows and overlapping tiles."""

import itertools
import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np


def scaled_size(width: int, height: int, scale: float) -> tuple[int, int]:
    return max(1, round(width * scale)), max(1, round(height * scale))


def rescale(image: np.ndarray, scale: float) -> np.ndarray:
    return resize(image, *scaled_size(image.shape[1], image.shape[0], scale))


def resize(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Shrinks as averaging over each new pixel's area would, which OpenCV does quickly only by halves.

    An image that has this size already is not copied.
    """
    while image.shape[1] >= 2 * width and image.shape[0] >= 2 * height:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2), interpolation=cv2.INTER_AREA)
    if (factor := min(image.shape[1] / width, 2)) > 1:
        side = (factor**2 - 1) / 24  # with the interpolation's own blur, this spreads as far as a new pixel does
        taps = np.array([side, 1 - 2 * side, side])
        image = cv2.sepFilter2D(image, -1, taps, taps)
    return image if image.shape[:2] == (height, width) else cv2.resize(image, (width, height))


def cut(image: np.ndarray, x: int, y: int, width: int, height: int) -> np.ndarray:
    """A copy of part of the image. What lies outside it is filled with the part's median colour, as an empty slide."""
    left, top = max(x, 0), max(y, 0)
    inside = image[top : y + height, left : x + width]
    if inside.shape[:2] == (height, width):
        return inside.copy()
    sample = inside[::8, ::8].reshape(-1, 3)
    fill = np.sort(sample, axis=0, kind="stable")[len(sample) // 2].tolist()
    below, right = y + height - top - inside.shape[0], x + width - left - inside.shape[1]
    return cv2.copyMakeBorder(inside, top - y, below, left - x, right, cv2.BORDER_CONSTANT, value=fill)


def round_up(value: float, multiple: int) -> int:
    return math.ceil(value / multiple) * multiple


@dataclass(frozen=True)
class Tile:
    x: int
    y: int
    width: int
    height: int
    core: tuple[float, float, float, float]  # xyxy; the cores share out the plane, so the outer ones are unbounded

    def pixels(self, image: np.ndarray) -> np.ndarray:
        return cut(image, self.x, self.y, self.width, self.height)

    def owns(self, points: np.ndarray, slack: float = 0.0) -> np.ndarray:
        inside = (points >= np.subtract(self.core[:2], slack)) & (points < np.add(self.core[2:], slack))
        return np.asarray(inside.all(-1))


def tile_grid(width: int, height: int, largest: int, overlap: int, multiple: int) -> list[Tile]:
    """The fewest equal tiles that cover the image. A grain up to `overlap` wide is whole in the tile that owns it."""
    columns, rows = (_spans(length, largest, overlap, multiple) for length in (width, height))
    return [
        Tile(x, y, tile_width, tile_height, (left, top, right, bottom))
        for (y, tile_height, top, bottom), (x, tile_width, left, right) in itertools.product(rows, columns)
    ]


@lru_cache
def _spans(length: int, largest: int, overlap: int, multiple: int) -> list[tuple[int, int, float, float]]:
    """Start, size, core start and core end of each tile along one axis."""
    count = max(1, math.ceil((length - overlap) / (largest - overlap)))
    size = round_up((length + (count - 1) * overlap) / count, multiple)
    starts = np.linspace(0, max(length - size, 0), count).round().astype(int).tolist()
    seams = [-math.inf, *((before + size + after) / 2 for before, after in itertools.pairwise(starts)), math.inf]
    return [(start, size, *core) for start, core in zip(starts, itertools.pairwise(seams), strict=True)]
