"""A labelled data set in memory, whatever format it came in."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pollen_lab.core.detections import Detections
from pollen_lab.imaging.tiles import scaled_size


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
    composited: bool = False  # real grains, laid into other images
    split_by_us: bool = False  # so other images or labels would give another split

    @property
    def fields(self) -> list[Field]:
        return [field for split in self.splits.values() for field in split]

    def name(self, path: Path) -> str:
        """The path as users see it: from the root, with forward slashes."""
        return (path.relative_to(self.root) if path.is_relative_to(self.root) else path).as_posix()

    def without(self, damaged: Mapping[Path, Exception]) -> "Dataset":
        """Turns the fields that proved unreadable into problems."""
        splits = {name: [field for field in split if field.path not in damaged] for name, split in self.splits.items()}
        problems = [Problem("damaged_image", self.name(p), damage_message(p, damaged[p])) for p in sorted(damaged)]
        splits = {name: split for name, split in splits.items() if split}
        return replace(self, splits=splits, problems=self.problems + problems)


def grains_per_taxon(fields: Sequence[Field], taxon_count: int) -> np.ndarray:
    return np.bincount(Detections.merge([field.grains for field in fields]).labels, minlength=taxon_count)


def usual_size(images: Iterable[tuple[int, int, float]]) -> tuple[int, int]:
    """The commonest size at which a model sees images, each given as its width, height and scale."""
    return statistics.mode(scaled_size(*image) for image in images)
