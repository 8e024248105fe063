"""Labels as their files state them, before any cleaning."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from pollen_lab.core.errors import UserError
from pollen_lab.core.files import read_text, require_within
from pollen_lab.core.taxa import tidy_name

MAX_BOXES = 100_000  # in one image
MAX_JSON_BYTES = 250_000_000
MAX_TEXT_BYTES = 25_000_000  # of a YOLO or VOC file, or a list of images
_MALFORMED = (SyntaxError, ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


@dataclass(frozen=True)
class Shape:
    taxon: str
    box: tuple[float, float, float, float]  # two opposite corners
    outline: np.ndarray | None = None

    def __post_init__(self) -> None:
        if not tidy_name(self.taxon):
            raise ValueError("a grain has no class name")

    @classmethod
    def polygon(cls, taxon: str, coordinates: Any) -> "Shape":
        points = np.array(coordinates, float).reshape(-1, 2)
        if not np.isfinite(points).all():
            raise ValueError(f"a point of '{taxon}' is not a number")
        return cls(taxon, (*points.min(0), *points.max(0)), points if len(points) >= 3 else None)


@dataclass(frozen=True)
class Record:
    image: Path
    source: Path  # the label file
    shapes: list[Shape]
    split: str | None
    size: tuple[int, int] | None = None  # of the image, if the label file states one
    fractions: bool = False  # coordinates run from 0 to 1

    def __post_init__(self) -> None:
        require_few_boxes(len(self.shapes))


@dataclass
class Labels:
    format: str
    records: list[Record] = field(default_factory=list)
    taxa: list[str] = field(default_factory=list)  # those declared, in the data's own order
    faults: list[tuple[str, Path, str]] = field(default_factory=list)  # kind, file, message
    spoilt: set[Path] = field(default_factory=set)  # images whose labels could not be read
    synthetic: bool = False
    composited: bool = False
    um_per_px: float | None = None

    def report(self, kind: str, file: Path, message: str) -> None:
        self.faults.append((kind, file, message))

    @contextmanager
    def reading(self, file: Path, image: Path | None = None) -> Iterator[None]:
        """Turns a malformed label into a fault. Its image is left out whole, since a lost grain teaches a miss."""
        try:
            yield
        except (UserError, OSError, *_MALFORMED) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".")
            self.report("bad_label", file, f"{cause}. Left out: {image.name}." if image else f"{cause}.")
            if image:
                self.spoilt.add(image)


def require_few_boxes(count: int) -> None:
    if count > MAX_BOXES:
        raise ValueError(f"{count:,} boxes are over the limit of {MAX_BOXES:,} in one image; cut it into tiles")


def label_text(file: Path) -> str:
    require_within(file, MAX_TEXT_BYTES, "a label file")
    return read_text(file)


def number(value: Any) -> float:
    """A finite coordinate. Tools on a German or French desktop write it with a decimal comma."""
    try:
        result = float(value.replace(",", ".") if isinstance(value, str) else value)
    except (TypeError, ValueError):
        result = math.nan
    if not math.isfinite(result):
        raise ValueError(f"{value!r} is not a number")
    return result


def stated_size(width: Any, height: Any) -> tuple[int, int] | None:
    """Tools that don't know the size leave it out, or write 0."""
    size = round(number(width or 0)), round(number(height or 0))
    return size if min(size) > 0 else None
