"""Each species' usual sizes: the birch paper's, a user's, or those of a user's measured reference samples."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from pollen_lab.core.errors import UserError, suggestion
from pollen_lab.core.tables import Table
from pollen_lab.palaeo.counts.taxa import name_key
from pollen_lab.palaeo.mixture import sizes
from pollen_lab.palaeo.mixture.model import SizeModel
from pollen_lab.palaeo.mixture.settings import MEASURES, POWERS

log = logging.getLogger(__name__)

MAX_SPECIES = 8
MIN_REFERENCE_GRAINS = 20
_STRAY = 4.0  # robust standard deviations from the median, past which a reference grain is left out
_SD_RANGE = (0.005, 0.3)  # of the mean
_SD_WORDS = ("sd", "std", "stdev")

# Table 2 of Theuerkauf et al. (2024): acetolysed modern pollen in silicone oil, in µm and µm².
_TABLE_2 = pd.DataFrame(
    [
        ("Betula nana", "dwarf birch", 107, 20.54, 0.92, 311.7, 26.4),
        ("Betula humilis", "shrub birch", 104, 22.14, 0.99, 359.9, 33.9),
        ("Betula pendula", "tree birch", 339, 22.41, 0.88, 372.0, 29.0),
        ("Betula pubescens", "tree birch", 66, 25.46, 1.11, 478.6, 39.7),
    ],
    columns=["species", "group", "grains", "width_mean", "width_sd", "area_mean", "area_sd"],
)
PAPERS_SPECIES = ("nana", "pendula", "pubescens")


@dataclass(frozen=True)
class References:
    table: pd.DataFrame  # species, group ("" for none), maybe grains, and `_mean` and `_sd` of some of `MEASURES`
    medium: str

    @property
    def species(self) -> list[str]:
        return self.table["species"].tolist()

    @property
    def measures(self) -> list[str]:
        return [measure for measure in MEASURES if f"{measure}_mean" in self.table]

    def model(self, measure: str) -> SizeModel:
        if measure not in self.measures:
            raise UserError(f"The references give no {measure}, only the {self.measures[0]}. Use one measure for both.")
        means, sds = (self.table[f"{measure}_{part}"].to_numpy() for part in ("mean", "sd"))
        return SizeModel(means, sds, POWERS[measure])

    def chosen(self, names: Sequence[str]) -> "References":
        """With only these species, if any are named."""
        rows = {_row_of(name, self.species): name for name in names}
        if None in rows:
            raise UserError(f"'{rows[None]}' is not one of the references. {suggestion(rows[None], self.species)}")
        table = self.table[self.table.index.isin(rows)].reset_index(drop=True) if rows else self.table
        if not 2 <= len(table) <= MAX_SPECIES:
            raise UserError(f"A mixture takes 2 to {MAX_SPECIES} species, not {len(table)}. Name them with --species.")
        return replace(self, table=table)


BIRCHES = References(_TABLE_2, "silicone oil")


def read_references(path: Path, measure: str, medium: str | None = None) -> References:
    """From a row per species, or a row per measured grain. Columns called just `mean` and `sd` are of `measure`."""
    table = sizes.read_size_table(path, [*sizes.SIZE_COLUMNS, *_TABLE_2.columns, "medium", "mean", "sd"])
    names = sizes.filled_text(table, table.require("species", "sample", "taxon", "name"))
    rows, species = sizes.numbered(names)
    if not (stated := _stated(table, measure)).empty:
        if len(species) < len(rows):
            raise UserError(f"{table.path} gives {species[np.bincount(rows).argmax()]} twice. Keep one row for it.")
    elif len(species) == len(rows):
        raise UserError(f"{table.path} needs columns called 'mean' and 'sd', or a row for each measured grain.")
    else:
        stated = _estimated(sizes.measured_grains(table), rows, species, table.path)
    stated.insert(0, "species", species)
    column = table.find("group")
    groups = pd.Series(table.text(column)).groupby(rows).max() if column else map(_birch_group, species)
    stated.insert(1, "group", list(groups))

    media = sizes.stated_media(table) | ({sizes.medium_named(medium)} if medium else set())
    if len(media) > 1:
        raise UserError(f"{table.path} is said to be in {' and in '.join(sorted(media))}. References need one medium.")
    if not media:
        raise UserError(f"{table.path} names no mounting medium. Add a column 'medium', or give --reference-medium.")
    references = References(stated, media.pop())
    for model in map(references.model, references.measures):
        if (wrong := ~((_SD_RANGE[0] * model.means < model.sds) & (model.sds < _SD_RANGE[1] * model.means))).any():
            raise UserError(
                f"{table.path}: the standard deviation of {species[wrong.argmax()]} must be {_SD_RANGE[0]:.1%} to "
                f"{_SD_RANGE[1]:.0%} of its mean. Give that of single grains, and no standard error."
            )
    return references


def _stated(table: Table, measure: str) -> pd.DataFrame:
    """The means and standard deviations, if the table has any."""
    columns: dict[str, np.ndarray] = {}
    for name in MEASURES:
        for words in ({name}, set()) if name == measure else ({name},):
            sd = next(filter(None, (sizes.size_column(table, words | {word}, {"mean"}) for word in _SD_WORDS)), None)
            mean = sizes.size_column(table, words | {"mean"}, set()) or sizes.size_column(table, {name}, set())
            if sd and (mean := mean or sizes.size_column(table, {name})):
                columns |= {f"{name}_mean": table.numbers(mean), f"{name}_sd": table.numbers(sd)}
                break
    return pd.DataFrame(columns)


def _estimated(grains: pd.DataFrame, rows: np.ndarray, species: list[str], path: Path) -> pd.DataFrame:
    distance = (grains - grains.groupby(rows).transform("median")).abs()
    spread = 1.4826 * distance.groupby(rows).transform("median")
    spread = spread.mask(spread == 0, grains.groupby(rows).transform("std"))  # coarsely rounded sizes
    kept = grains.mask(distance > _STRAY * spread).groupby(rows)
    used = kept.count().min(axis=1)
    if used.min() < MIN_REFERENCE_GRAINS:
        raise UserError(
            f"{path} has {used.min()} usable grains of {species[used.argmin()]}. "
            f"A reference needs {MIN_REFERENCE_GRAINS}, and about 100 are advised."
        )
    log.info("%s: %d grains of stray size are left out.", path, grains.count().min() - used.sum())
    parts = {"mean": kept.mean(), "sd": kept.std()}
    columns = {f"{measure}_{name}": part[measure].round(4) for measure in grains for name, part in parts.items()}
    return pd.DataFrame({"grains": used, **columns})


def _birch_group(name: str) -> str:
    row = _row_of(name, BIRCHES.species)
    return "" if row is None else _TABLE_2["group"][row]


def _row_of(name: str, species: list[str]) -> int | None:
    """`nana` and `B. nana` both mean `Betula nana`, unless they could mean another too."""
    keys, wanted = list(map(name_key, species)), name_key(name)
    if wanted in keys:
        return keys.index(wanted)
    *genus, epithet = re.split(r"[. ]+", wanted)
    rows = [row for row, key in enumerate(keys) if key.endswith(f" {epithet}") and key.startswith("".join(genus))]
    return rows[0] if len(rows) == 1 else None
