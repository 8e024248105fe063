"""A count's folder: its files, and the record of what is being counted."""

import hashlib
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, Field

from pollen_lab.core.errors import UserError
from pollen_lab.core.files import exclusive, require_unused
from pollen_lab.core.stored import read_stored, write_stored
from pollen_lab.counting.scans import RECORD_FILE
from pollen_lab.inference.framing import Planes

GRAINS_FILE, COUNTS_FILE, IMAGES_FILE = "grains.csv", "counts.csv", "images.csv"
CORRECTED_FILE, INTERVALS_FILE = "counts_corrected.csv", "intervals.csv"
LABELS, REPORT_FILE, REVIEW_FILE = "labels", "report.html", "review.sqlite"


class Settings(BaseModel, frozen=True):
    um_per_px: float | None = Field(gt=0, allow_inf_nan=False)
    focus: Planes
    pictures: bool
    runtime: str


class Record(BaseModel, frozen=True):
    format_version: int = 1
    model: Path
    classifier: Path | None = None  # one given beside the model
    model_digest: str  # of both
    taxa: list[str]
    synthetic: bool  # the model was trained on generated slides
    scans: Path  # the folder that images are named from
    files: dict[str, tuple[int, int]]  # each image file's size and time of change
    settings: Settings
    positions: list[Path] = []  # the tables of stage positions
    tables_digest: str = ""  # of the sample sheet and positions that the results were written with
    finished: bool = False
    unreadable: dict[str, str] = {}  # the fault, by file
    notes: list[str] = []


def digest(files: list[Path]) -> str:
    hashed = hashlib.sha256()
    for file in files:
        with file.open("rb") as content:
            hashed.update(hashlib.file_digest(content, "sha256").digest())
    return hashed.hexdigest()[:16]


def stamp(file: Path) -> tuple[int, int]:
    """Changes when the file does. A broken link has one too."""
    try:
        status = file.stat()
    except OSError:
        status = file.lstat()
    return status.st_size, status.st_mtime_ns


def model_name(name: str) -> str:
    """`counts_model.csv`: where the model's own result lies once a review has taken its place."""
    stem, dot, suffix = name.partition(".")
    return f"{stem}_model{dot}{suffix}"


@dataclass(frozen=True)
class CountFolder:
    path: Path

    @property
    def reviewed(self) -> bool:
        return (self.path / model_name(GRAINS_FILE)).is_file()

    def model_file(self, name: str) -> Path:
        return self.path / (model_name(name) if self.reviewed else name)

    def record(self) -> Record:
        if not (self.path / RECORD_FILE).is_file():
            raise UserError(f"{self.path} holds no count ({RECORD_FILE} is missing). Give what `count` wrote.")
        return read_stored(self.path / RECORD_FILE, Record)

    def write_record(self, record: Record) -> None:
        write_stored(self.path / RECORD_FILE, record)

    @contextmanager
    def claimed(self, wanted: Record) -> Iterator[Record | None]:
        """Holds the folder for this count alone, and yields the record of an earlier attempt at it."""
        if not (self.path / RECORD_FILE).is_file():
            require_unused(self.path)
        with exclusive(self.path):
            earlier = self.record() if (self.path / RECORD_FILE).is_file() else None
            if earlier and (difference := _difference(earlier, wanted)):
                raise UserError(f"{self.path} holds a count {difference}. {self._remedy}")
            yield earlier

    def require_unedited(self) -> None:
        """The record of a finished count is written last, so any later result has been changed by hand."""
        finished = (self.path / RECORD_FILE).stat().st_mtime_ns
        tables = map(self.model_file, (GRAINS_FILE, COUNTS_FILE, IMAGES_FILE, CORRECTED_FILE, INTERVALS_FILE))
        for file in [*tables, *self.model_file(LABELS).rglob("*")]:
            if file.is_file() and file.stat().st_mtime_ns > finished:
                raise UserError(f"{file} was edited after the count, and would be written over. {self._remedy}")

    @property
    def _remedy(self) -> str:
        if not self.reviewed:
            return "Name a new output folder, or remove this one."
        return (
            "Keep this folder, which holds an expert's decisions. Count into a new one, "
            f"and bring them over with `pollen-lab review NEW --from {shlex.quote(str(self.path))}`."
        )


def _difference(earlier: Record, wanted: Record) -> str | None:
    """An image that could not be read may be mended or taken away. No other may change."""
    if earlier.model_digest != wanted.model_digest:
        return f"by another model ({earlier.model} as it was then)"
    for name, value in wanted.settings:
        if value != getattr(earlier.settings, name) and (name, value) != ("runtime", "auto"):
            return f"with {name} {getattr(earlier.settings, name)}, not {value}"
    for file in sorted((earlier.files.keys() | wanted.files.keys()) - earlier.unreadable.keys()):
        if earlier.files.get(file) != wanted.files.get(file):
            change = "is new" if file not in earlier.files else "has changed" if file in wanted.files else "is gone"
            return f"of other scans: {file} {change}"
    return None
