"""A labelled data set in memory, whatever format it came in."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pollen_lab.core.detections import Detections


@dataclass(frozen=True, eq=False)
class Field:
    """One labelled microscope image. Without grains it is a true negative."""

    path: Path
    width: int
    height: int
    grains: Detections
    outlines: dict[int, np.ndarray]  # grain index -> (k, 2) polygon in pixels, for grains that have one
    group: str  # fields of one group (source image, sample, slide) stay on one side of our splits


@dataclass(frozen=True)
class Problem:
    """A fault in the user's files, and what was done about it."""

    kind: str
    file: str
    message: str

    @classmethod
    def damaged(cls, root: Path, image: Path, error: Exception) -> "Problem":
        return cls("damaged_image", image.relative_to(root).as_posix(), damage_message(image, error))


def damage_message(image: Path, error: Exception) -> str:
    return f"It {str(error).removeprefix(f'{image} ')} Left out."


@dataclass(frozen=True)
class Dataset:
    root: Path
    format: str
    taxa: list[str]
    splits: dict[str, list[Field]]  # the non-empty ones of train, val and test; or `all` where the data names none
    problems: list[Problem]
    synthetic: bool = False
    um_per_px: float | None = None

    @property
    def fields(self) -> list[Field]:
        return [field for split in self.splits.values() for field in split]


def grains_per_taxon(fields: Sequence[Field], taxon_count: int) -> np.ndarray:
    return np.bincount(Detections.merge([field.grains for field in fields]).labels, minlength=taxon_count)
