"""What a review starts from: the images, and the model's answers."""

import hashlib
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath
from typing import NamedTuple

import numpy as np
import pandas as pd

from pollen_lab.core.errors import UserError
from pollen_lab.core.tables import read_table
from pollen_lab.core.tables.table import as_written
from pollen_lab.counting.folder import COUNTS_FILE, GRAINS_FILE, IMAGES_FILE, CountFolder, Record, digest
from pollen_lab.counting.naming import INDETERMINATE
from pollen_lab.counting.reviewed.decisions import Box
from pollen_lab.counting.scans import Frame, Scan, as_cell
from pollen_lab.counting.tables import GRAIN_COLUMNS, IMAGE_COLUMNS, tables_named
from pollen_lab.palaeo.counts.samples import role_of

_KEY_BYTES = 1 << 16


class Answer(NamedTuple):
    """A grain as the model gave it."""

    id: str
    image: str
    box: Box
    taxon: str
    plane: int
    score: float
    best_taxon: str
    runner_up: str
    runner_up_score: float
    crop: str
    cells: tuple[str, ...]  # its whole row


@dataclass(frozen=True)
class Origin:
    folder: CountFolder
    scans: Path
    model_taxa: list[str]
    model: Path | None = None
    position_tables: tuple[Path, ...] = ()
    scans_digest: str = ""  # where the scans may change under the same tables

    @classmethod
    def of_count(cls, folder: CountFolder, record: Record) -> "Origin":
        return cls(folder, record.scans, record.taxa, record.model, tuple(record.positions))

    @cached_property
    def fingerprint(self) -> str:
        """Grain ids mean the same wherever this is the same."""
        return digest([self.folder.model_file(name) for name in (GRAINS_FILE, IMAGES_FILE)]) + self.scans_digest

    @cached_property
    def taxa(self) -> list[str]:
        return list(dict.fromkeys([*self.model_taxa, INDETERMINATE]))

    @cached_property
    def image_table(self) -> pd.DataFrame:
        return self._cells(IMAGES_FILE, IMAGE_COLUMNS, "image")

    @cached_property
    def images(self) -> dict[str, Frame]:
        """Those that could be read, each as one whole frame."""
        table = self.image_table[self.image_table["width"] != ""]
        sizes = self._numbers(IMAGES_FILE, table[["width", "height", "planes"]]).astype(int).tolist()
        scales = self._numbers(IMAGES_FILE, table[["um_per_px"]].replace("", "0"))[:, 0].tolist()
        images = {}
        for row, (width, height, planes), um_per_px in zip(table.itertuples(), sizes, scales, strict=True):
            files = (row.image,) if row.files == row.image else tuple(row.files.split("|"))
            if files[0] != row.image or any(PurePath(file).anchor or ".." in PurePath(file).parts for file in files):
                raise self._altered(IMAGES_FILE, f"'{row.files}' is not an image among the scans")
            images[row.image] = Frame(Scan(row.sample, files), (width, height), planes, um_per_px or None)
        return images

    @cached_property
    def samples(self) -> pd.DataFrame:
        """A row of text for each sample: the columns of counts.csv that describe it."""
        samples = self.image_table[["sample"]].drop_duplicates(ignore_index=True)
        if not (file := self.folder.model_file(COUNTS_FILE)).is_file():
            return samples
        table = read_table(file, ["sample"])
        known = table.cells.set_index(table.require("sample")).drop(columns=self.taxa, errors="ignore")
        described = [name for name in known if role_of(name) or name in ("marker", "marker_counted")]
        known = known.loc[~known.index.duplicated(), described].reindex(samples["sample"].map(as_cell), fill_value="")
        return pd.concat([samples, known.reset_index(drop=True)], axis=1)

    @cached_property
    def grain_columns(self) -> list[str]:
        return list(pd.read_csv(self.folder.model_file(GRAINS_FILE), nrows=0).columns)

    @cached_property
    def answers(self) -> dict[str, Answer]:
        table = self._cells(GRAINS_FILE, GRAIN_COLUMNS, "grain")
        if unknown := set(table["image"]) - self.images.keys():
            raise self._altered(GRAINS_FILE, f"'{min(unknown)}' is not in {IMAGES_FILE}")
        boxes = map(tuple, self._numbers(GRAINS_FILE, table[["x1", "y1", "x2", "y2"]]).tolist())
        numbers = self._numbers(GRAINS_FILE, table[["plane", "score", "runner_up_score"]].replace("", "0"))
        text = {name: table[name].tolist() for name in table}
        columns = (
            *(text["grain"], text["image"], boxes, text["taxon"], numbers[:, 0].astype(int).tolist()),
            *(numbers[:, 1].tolist(), text["best_taxon"], text["runner_up"], numbers[:, 2].tolist(), text["crop"]),
            zip(*text.values(), strict=True),
        )
        return {answer.id: answer for answer in map(Answer._make, zip(*columns, strict=True))}

    def positions_files(self) -> list[Path]:
        """The tables that the count was given, or else those that lie among the scans."""
        beside = [self.scans, *(self.scans / sample for sample in self.samples["sample"])]
        return [file for file in self.position_tables if file.is_file()] or tables_named("positions", beside)

    def image_key(self, image: str) -> str:
        """Tells an image from its namesakes in other cores, and finds it again under another name."""
        try:
            with (self.scans / image).open("rb") as file:
                size, hashed = file.seek(0, os.SEEK_END), hashlib.sha256()
                for start in (0, size // 2, max(0, size - _KEY_BYTES)):
                    file.seek(start)
                    hashed.update(file.read(_KEY_BYTES))
        except OSError:
            return ""
        return f"{size}-{hashed.hexdigest()[:16]}"

    def _cells(self, name: str, columns: list[str], key: str) -> pd.DataFrame:
        try:
            table = pd.read_csv(self.folder.model_file(name), dtype=object, keep_default_na=False).fillna("")
        except ValueError as error:
            raise self._altered(name, str(error).strip()) from error
        if missing := [column for column in columns if column not in table]:
            raise self._altered(name, f"it has no column '{missing[0]}', or its separator is not the comma")
        table = table[(table != "").any(axis=1)]
        if table[key].duplicated().any():
            raise self._altered(name, f"its column '{key}' repeats '{table[key][table[key].duplicated()].iloc[0]}'")
        for column in {"sample", "image", "files", "grain", "taxon", "best_taxon", "runner_up"} & set(table):
            table[column] = table[column].map(as_written)
        return table

    def _numbers(self, name: str, cells: pd.DataFrame) -> np.ndarray:
        try:
            return np.asarray_chkfinite(cells.to_numpy(float))
        except ValueError as error:
            raise self._altered(name, f"{', '.join(cells)} must be numbers ({error})") from error

    def _altered(self, name: str, cause: str) -> UserError:
        return UserError(f"{self.folder.model_file(name)} is not as `count` wrote it: {cause}. Restore it.")
