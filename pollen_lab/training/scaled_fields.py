"""Labelled fields at the model's scale, decoded once."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pollen_lab.augment.patch import ellipse_outline
from pollen_lab.datasets.fields import Field
from pollen_lab.imaging.reading import read_image
from pollen_lab.imaging.tiles import rescale, scaled_size

READERS = 4


class ScaledFields:
    """The pixels lie in one file that all processes map, so memory does not limit the data."""

    def __init__(self, fields: Sequence[Field], scale: float, file: Path) -> None:
        self.file = file
        self.sizes = np.array([scaled_size(field.width, field.height, scale) for field in fields])
        self.starts = np.r_[0, np.cumsum(self.sizes.prod(1) * 3)]
        factors = self.sizes / [(field.width, field.height) for field in fields]
        self.labels = [field.grains.labels for field in fields]
        self.boxes = [field.grains.boxes * np.tile(factor, 2) for field, factor in zip(fields, factors, strict=True)]
        self.polygons = [
            {grain: polygon * factor for grain, polygon in field.outlines.items()}
            for field, factor in zip(fields, factors, strict=True)
        ]
        with file.open("wb") as stream, ThreadPoolExecutor(READERS) as pool:
            for image in pool.map(lambda field: rescale(read_image(field.path), scale), fields):
                stream.write(image.tobytes())

    def __len__(self) -> int:
        return len(self.sizes)

    def image(self, field: int) -> np.ndarray:
        width, height = self.sizes[field]
        return self._pixels[self.starts[field] : self.starts[field + 1]].reshape(height, width, 3)

    def outline(self, field: int, grain: int) -> np.ndarray:
        """The grain's own polygon, or else the ellipse in its box, which a rotation does not inflate."""
        polygon = self.polygons[field].get(grain)
        return ellipse_outline(self.boxes[field][grain]) if polygon is None else polygon

    def close(self) -> None:
        self.__dict__.pop("_pixels", None)
        self.file.unlink(missing_ok=True)

    @cached_property
    def _pixels(self) -> np.ndarray:
        return np.asarray(np.memmap(self.file, np.uint8, "r"))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "_pixels"}
