"""A measure folder: a row of sizes for every grain considered, the outlines, and the record of what was measured."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from pollen_lab.core.errors import UserError
from pollen_lab.core.files import write_text
from pollen_lab.core.stored import read_stored, write_stored
from pollen_lab.core.tables import read_table, write_table
from pollen_lab.counting.scans import as_cell

SIZES_FILE, OUTLINES_FILE, RECORD_FILE = "sizes.csv", "outlines.json", "measure.json"
SHEETS = "sheets"
MEASURES = [
    *("area_um2", "mean_width_um", "min_feret_um", "max_feret_um", "perimeter_um"),
    *("circularity", "solidity", "elongation"),
]
NUMBERS = [*MEASURES, "selector_score", "outline_doubt", "um_per_px", "plane"]
# `grain` names a row: the count's id of the grain, or a crop's path. `model_set_aside` is never changed.
COLUMNS = ["sample", "image", "suitable", *MEASURES, "set_aside", "grain", "model_set_aside", *NUMBERS[len(MEASURES) :]]


class SetAside(StrEnum):
    """Why a grain's sizes are not used, in the order of the steps."""

    UNREADABLE = "unreadable"
    FRAME = "frame"  # cut by the image's edge
    SELECTOR = "selector"
    OUTLINE = "outline"  # doubtful; its sizes are given, if there is one at all
    REVIEW = "review"


class Record(BaseModel, frozen=True):
    format_version: int = 1
    input: Path
    from_count: bool  # whether `input` is a count folder
    images: Path  # the folder that the column `image` is named from
    taxon: str | None
    um_per_px: float | None = Field(gt=0)  # None where the images differ in it; each row has its own
    selector: Path | None
    outline: Path
    unreadable: dict[str, str] = {}  # the fault, by image
    notes: list[str] = []


class Outlines(BaseModel, frozen=True):
    format_version: int = 1
    outlines: dict[str, list[tuple[float, float]]]


@dataclass(frozen=True)
class MeasureFolder:
    path: Path

    @property
    def exists(self) -> bool:
        return (self.path / RECORD_FILE).is_file()

    def record(self) -> Record:
        if not self.exists:
            raise UserError(f"{self.path} holds no sizes ({RECORD_FILE} is missing). Give what `measure` wrote.")
        return read_stored(self.path / RECORD_FILE, Record)

    def count_folder(self) -> Path | None:
        """The count that the grains came from, if they came from one."""
        record = self.record()
        return record.input if record.from_count else None

    def sizes(self) -> pd.DataFrame:
        """`suitable` is boolean and the measures are floats. Every other column is text, a user's own too."""
        table = read_table(self.path / SIZES_FILE, COLUMNS, limited=False)
        own = {table.require(name): name for name in COLUMNS}
        sizes = table.cells.rename(columns=own).reset_index(drop=True)
        numbers = {name: table.numbers(table.require(name), blank=math.nan) for name in NUMBERS}
        suitable = np.array(table.answers(table.require("suitable")), bool)
        return sizes.assign(**numbers, suitable=suitable).astype({"plane": "Int64"})

    def outlines(self) -> dict[str, np.ndarray]:
        """By `grain`: (k, 2) points x, y in the pixels of `image`, whose corner is (0, 0). Not every row has one."""
        stored = read_stored(self.path / OUTLINES_FILE, Outlines)
        return {as_cell(grain): np.array(points) for grain, points in stored.outlines.items()}

    def write(self, record: Record, sizes: pd.DataFrame, outlines: Mapping[str, np.ndarray]) -> None:
        """The record comes last, so a folder that has one is whole."""
        points = {grain: outline.astype(float).round(2).tolist() for grain, outline in outlines.items()}
        write_text(self.path / OUTLINES_FILE, Outlines(outlines=points).model_dump_json() + "\n")
        write_table(self.path / SIZES_FILE, sizes)
        write_stored(self.path / RECORD_FILE, record)

    def apply_review(self, verdicts: Mapping[str, bool]) -> pd.DataFrame:
        """Rewrites sizes.csv from all the verdicts so far, by `grain`. A grain without one gets the model's answer.

        False sets a grain aside. True takes a doubtful outline into use; a grain without sizes stays aside.
        """
        sizes = self.sizes()
        verdict, reason = sizes["grain"].map(verdicts), sizes["model_set_aside"].copy()
        measured = sizes["area_um2"].notna()
        reason[measured & verdict.eq(True)] = ""
        reason[measured & verdict.eq(False)] = SetAside.REVIEW.value
        sizes = sizes.assign(suitable=reason == "", set_aside=reason)
        write_table(self.path / SIZES_FILE, sizes)
        return sizes
