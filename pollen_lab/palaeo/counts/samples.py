"""What is known of each sample besides its counts, from a count table's own columns or from a sample sheet."""

import logging
import re
from pathlib import Path

import numpy as np
import pandas as pd

from pollen_lab.core.errors import UserError
from pollen_lab.core.tables import Table, column_key, read_table
from pollen_lab.core.tables.numbers import MISSING, is_number
from pollen_lab.core.taxa import taxon_key
from pollen_lab.palaeo.units import is_depth, read_depths, years_per_unit

log = logging.getLogger(__name__)

AMOUNTS = ["volume_cm3", "weight_g", "density_g_cm3", "tablets", "spores_per_tablet", "spores_per_tablet_sd"]
MARKER = re.compile(
    r"marker|spike(?! ?(rush|moss))|microspher|tracer|^lycopodium (spores )?(counted|exotic)|exotic lycopodium"
)
_SD = r"\b(sd|std|stdev|error|sigma|standard deviation)\b"

# A column takes the first role whose pattern is found in its name.
_ROLES = {
    "sample": r"^(sample|slide|lab)s? ?(id|name|no|nr|number|code|label)?$|^(id|name|label|level)$",
    "age_bound": r"\bages?\b.*\b(old|young|min|max|lo|hi|sd|err|type|range)|\b(min|max|lo95|hi95)\b.*\bages?\b"
    r"|^age(older|younger|type)$",
    "age": r"\bages?\b|^age(bp|ka|cal)|\bbp\b|calbp|^(years?|yrs?|ka|kyr)$|^chron ?\d*$"
    r"|^((cal|years?|yrs?|date) )+(ad|ce|bc|bce)\b",
    "spores_per_tablet_sd": rf"(tablet|batch|spores).*{_SD}|{_SD}.*tablet",
    "spores_per_tablet": r"per (\w+ )?(tablet|tab)\b|^spores tablet$|(tablet|marker|spike|suspension) concentration",
    "tablets": r"\btablets?\b|^tabs$|(suspension|spike) (ml|volume)",
    "markers_added": r"(markers?|spike|spores|lycopodium|spheres|exotics?) added|^added",
    "density_g_cm3": r"density",
    "volume_cm3": r"\b(volume|vol)\b|^(sample (size |quantity )?)?(cm3|ml|cc)$",
    "weight_g": r"\b(weight|mass|wt)\b|^(sample (size |quantity )?)?(g|grams)$",
    "unreadable_images": r"^unreadable images$",
}


def role_of(name: str) -> str | None:
    """What a column says of its sample, or None if it may be a taxon."""
    if is_depth(name):
        return "depth"
    key = column_key(name)
    return next((role for role, pattern in _ROLES.items() if re.search(pattern, key)), None)


def read_sample_sheet(path: Path) -> pd.DataFrame:
    """A row per sample, with those that the sheet has of: sample, depth, age, `AMOUNTS`, markers_added, marker_counted,
    and marker (the name of the marker's taxon).
    """
    table = read_table(path, ["sample", "depth", "tablets", "marker", *AMOUNTS]).without_totals()
    samples, rest = read_samples(table)
    for position in rest:
        if MARKER.search(column_key(table.names[position])):
            samples["marker_counted"] = table.numbers(position, np.nan)
        else:
            log.warning("%s: column '%s' is not used.", path, table.names[position])
    if "sample" not in samples and "depth" not in samples:
        table.require("sample")
    keys = samples["sample"].map(taxon_key) if "sample" in samples else samples["depth"]
    if keys.duplicated().any():
        raise UserError(
            f"{path}, line {table.cells.index[keys.duplicated()][0]} repeats a sample. Keep one row for it."
        )
    return samples


def with_sample_sheet(samples: pd.DataFrame, sheet: Path, source: Path) -> pd.DataFrame:
    """The samples of the table `source`, with what the sheet says of them. The sheet's word comes first."""
    known = read_sample_sheet(sheet)
    rows = match_samples(samples, known)
    if (rows < 0).all():
        raise UserError(f"{sheet} names none of the samples in {source}. Use the same names or depths.")
    if (rows < 0).any():
        log.warning("%s has no row for %d of the samples.", sheet, (rows < 0).sum())
    known = known.reindex(rows).reset_index(drop=True)
    return known.drop(columns="sample" if "sample" in samples else [], errors="ignore").combine_first(samples)


def read_samples(table: Table, chronology: str | None = None) -> tuple[pd.DataFrame, list[int]]:
    """The columns that describe samples, under our names, and the positions of the other columns."""
    by_role: dict[str | None, list[int]] = {}
    for position, name in enumerate(table.names):
        names_a_taxon = column_key(name) in {"marker", "marker taxon", "marker name"} and is_text(table, position, True)
        by_role.setdefault("marker" if names_a_taxon else role_of(name), []).append(position)
    rest = by_role.pop(None, [])
    if (
        "sample" not in by_role
        and rest[:1] == [0]
        and is_text(table, 0)
        and len(set(table.text(0))) == len(table.cells)
    ):
        by_role["sample"] = [rest.pop(0)]

    samples = pd.DataFrame(index=range(len(table.cells)))
    if "sample" in by_role:
        samples["sample"] = table.text(by_role["sample"][0])
    if "depth" in by_role:
        samples["depth"] = read_depths(table, np.nan)
    if "age" in by_role:
        samples["age"] = _ages(table, [table.names[position] for position in by_role["age"]], chronology)
    for role in [*AMOUNTS, "markers_added", "unreadable_images"]:
        if role in by_role:
            samples[role] = _amount(table, role, by_role[role])
    if "marker" in by_role:
        samples["marker"] = pd.Series(table.text(by_role["marker"][0]), dtype=object).mask(lambda names: names == "")
    return samples, rest


def is_text(table: Table, position: int, if_blank: bool = False) -> bool:
    """Whether a column holds words and no number."""
    cells = {cell for cell in table.text(position) if cell.casefold() not in MISSING}
    return not any(map(is_number, cells)) if cells else if_blank


def _amount(table: Table, role: str, positions: list[int]) -> np.ndarray:
    names = [table.names[position] for position in positions]
    if len(positions) > 1:
        positions = [p for p, name in zip(positions, names, strict=True) if re.search(f"^{role}$|dry", name.lower())]
        if len(positions) != 1:
            raise UserError(f"{table.path}: {' and '.join(names)} could each be '{role}'. Give one that name.")
    values, name = table.numbers(positions[0], np.nan), table.names[positions[0]]
    if (values < 0).any():
        raise UserError(f"{table.path}: column '{name}' has a negative value. Correct it.")
    return values / 1000 if {"mg", "ul", "μl", "mm3"} & set(column_key(name).split()) else values


def _ages(table: Table, names: list[str], chronology: str | None) -> np.ndarray:
    wanted = [name for name in names if column_key(chronology or "") in column_key(name)]
    if not wanted:
        raise UserError(f"{table.path} has no chronology '{chronology}'. It has: {', '.join(names)}.")
    name = wanted[0]
    if len(names) > 1:
        log.info("Of the file's chronologies (%s), '%s' is used; --chronology picks another.", "; ".join(names), name)
    key, ages = column_key(name), table.numbers(name, np.nan) * (years_per_unit(name) or 1)
    if re.search(r"14 ?c|c ?14|radiocarbon|uncal", key) and not re.search(r"\bcal", key):
        log.warning("'%s' is in radiocarbon years, and is shown as calendar years. Give calibrated --ages.", name)
    if re.search(r"\b(ad|ce)\b|^year$", key):
        return 1950 - ages
    if re.search(r"\bbce?\b", key):
        return 1949 + ages
    return ages - 50 if "b2k" in key else ages


def match_samples(samples: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    """For each sample, its row in `others` or -1: by name or, if that matches more, by depth or age."""
    best = np.full(len(samples), -1)
    for column in ("sample", "depth", "age"):
        if column in samples and column in others:
            own, theirs = (_keys(frame[column]) for frame in (samples, others))
            rows = {key: row for row, key in theirs.dropna().drop_duplicates(keep=False).items()}
            found = np.array([rows.get(key, -1) for key in own.mask(own.duplicated(keep=False))], dtype=int)
            best = found if (found >= 0).sum() > (best >= 0).sum() else best
    return best


def _keys(column: pd.Series) -> pd.Series:
    column = column.reset_index(drop=True)
    return column.map(taxon_key).mask(column == "") if column.name == "sample" else column.round(4)
