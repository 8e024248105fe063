"""Decoded training images in one file that all processes map, so that memory does not limit the data."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pollen_lab.datasets.fields import Field

READERS = 4


class PixelStore:
    def __init__(self, file: Path, fields: Sequence[Field], pictures: Callable[[Field], Iterable[np.ndarray]]) -> None:
        """Stores the uint8 arrays that `pictures` makes of each field, and numbers them in that order."""
        self.file = file
        self.places: list[tuple[slice, tuple[int, ...]]] = []
        with file.open("wb") as stream, ThreadPoolExecutor(READERS) as pool:
            for made in pool.map(lambda field: list(pictures(field)), fields):
                for picture in made:
                    self.places.append((slice(stream.tell(), stream.tell() + picture.size), picture.shape))
                    stream.write(picture.tobytes())

    def __getitem__(self, number: int) -> np.ndarray:
        place, shape = self.places[number]
        return self._pixels[place].reshape(shape)

    def close(self) -> None:
        self.__dict__.pop("_pixels", None)
        self.file.unlink(missing_ok=True)

    @cached_property
    def _pixels(self) -> np.ndarray:
        return np.asarray(np.memmap(self.file, np.uint8, "r"))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "_pixels"}
