"""A focal stack that is decoded only where it is looked at. Most of a scan is empty glass, out of focus."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pollen_lab.imaging.focus import sharpness
from pollen_lab.imaging.reading import blamed_on, decoded, opened
from pollen_lab.imaging.tiff import JpegStrip, TiffImage

FEWEST_CANDIDATES = 4


class Stack:
    """(p, h, w, 3) uint8 RGB planes, of which `pending` strips have yet to be decoded."""

    def __init__(self, planes: np.ndarray, pending: Sequence[list[JpegStrip]] = (), path: Path = Path()) -> None:
        self._planes, self._path = planes, path
        self._pending = list(pending) or [[] for _ in planes]
        self._sizes = np.array([sum(len(strip.data) for strip in strips) for strips in self._pending])

    @classmethod
    def read(cls, path: Path) -> "Stack":
        with opened(path) as image:
            if isinstance(image, TiffImage) and image.header.orientation == 1:
                pending = [image.jpeg_strips(page) for page in image.pages]
                if all(pending):
                    return cls(np.zeros((len(pending), *image.first.shape), np.uint8), pending, path)
            return cls(decoded(image))

    def __len__(self) -> int:
        return len(self._planes)

    def sharpest(self) -> int:
        """Detail takes bytes, so planes that are nearer in size to the smallest than to the largest are left out."""
        if len(self) == 1:
            return 0
        sizes = self._sizes
        least = min((sizes.min() + sizes.max()) / 2, np.sort(sizes)[-FEWEST_CANDIDATES:][0])
        candidates = np.flatnonzero(sizes >= least)
        return int(candidates[sharpness(map(self.plane, candidates.tolist())).argmax()])

    def plane(self, index: int) -> np.ndarray:
        self._decode(index, np.ones(self._planes.shape[1], bool))
        return self._planes[index]

    def planes(self) -> np.ndarray:
        for index in range(len(self)):
            self.plane(index)
        return self._planes

    def planes_near(self, boxes: np.ndarray, margin: float) -> np.ndarray:
        """The planes, which may be black further from every box than `margin` times its longer side."""
        if not any(self._pending):
            return self._planes
        rows = np.arange(self._planes.shape[1])[:, None]
        extra = margin * (boxes[:, 2:] - boxes[:, :2]).max(1) + 1
        wanted = ((rows >= boxes[:, 1] - extra) & (rows <= boxes[:, 3] + extra)).any(1)
        for index in range(len(self)):
            self._decode(index, wanted)
        return self._planes

    def _decode(self, index: int, wanted_rows: np.ndarray) -> None:
        strips, self._pending[index] = self._pending[index], []
        with blamed_on(self._path):
            for strip in strips:
                if wanted_rows[strip.rows].any():
                    strip.decode_into(self._planes[index])
                else:
                    self._pending[index].append(strip)
