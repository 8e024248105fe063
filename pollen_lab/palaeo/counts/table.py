"""A core's counts, ready for use: samples from the top down, the marker set apart, taxa named and grouped."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from pollen_lab.core.errors import UserError, suggestion
from pollen_lab.core.tables import column_key
from pollen_lab.palaeo.counts.groups import NOT_POLLEN
from pollen_lab.palaeo.counts.layouts import Wide, read_wide
from pollen_lab.palaeo.counts.samples import AMOUNTS, MARKER, is_text, read_samples, with_sample_sheet
from pollen_lab.palaeo.counts.taxa import classify, is_counted, name_key, read_taxa
from pollen_lab.palaeo.units import require_one_core

log = logging.getLogger(__name__)

MAX_SAMPLES, MAX_TAXA = 5000, 2000
NUMBERS = ["depth", "age", *AMOUNTS, "markers_added", "marker_counted", "unreadable_images"]
_PERCENT = re.compile(r"%|(?<![a-z])(per ?cent(ages?)?|perc|pct)(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True)
class CountOptions:
    """What the user adds to a count table. Each of these overrides the file."""

    samples: Path | None = None  # a sample sheet
    taxa: Path | None = None  # a table of taxon, name, group, in_sum
    marker: str | None = None  # the column that counts the marker
    chronology: str | None = None  # which of the file's own to use
    amounts: Mapping[str, float] = field(default_factory=dict)  # any of `AMOUNTS`, the same for every sample


@dataclass(frozen=True)
class Counts:
    path: Path
    samples: pd.DataFrame  # sample, marker, and `NUMBERS`, which are NaN where unknown
    values: pd.DataFrame  # a row per sample, a column per taxon's name
    taxa: pd.DataFrame  # a row per column of the file: taxon, name, group, in_sum
    are_percentages: bool = False

    @property
    def groups(self) -> pd.Series:
        return self.taxa.groupby("name")["group"].first()[self.values.columns]

    @property
    def in_sum(self) -> pd.Series:
        return self.taxa.groupby("name")["in_sum"].first()[self.values.columns]

    @property
    def sums(self) -> pd.Series:
        return self.values.loc[:, self.in_sum].sum(axis=1)

    @property
    def axis(self) -> str | None:
        """What orders the samples: "depth", "age", or nothing."""
        return next((name for name in ("depth", "age") if self.samples[name].notna().all()), None)

    def take(self, rows: np.ndarray) -> "Counts":
        samples, values = (frame.iloc[rows].reset_index(drop=True) for frame in (self.samples, self.values))
        return replace(self, samples=samples, values=values)


def read_counts(path: Path, options: CountOptions | None = None) -> Counts:
    """Reads a count table in any layout, or a count folder's."""
    options = options or CountOptions()
    path = path / "counts.csv" if path.is_dir() else path
    wide = read_wide(path, options.chronology)
    rows, width = wide.table.cells.shape
    if not 0 < rows <= MAX_SAMPLES or width > MAX_TAXA:
        raise UserError(
            f"{path} has {rows} samples and {width} columns. From 1 to {MAX_SAMPLES} and {MAX_TAXA} are read."
        )
    samples, positions = read_samples(wide.table, options.chronology)
    samples = _completed(samples, options, path)
    require_one_core(wide.table, samples["depth"].to_numpy())
    values = _set_marker_apart(_numbers(wide, positions), samples, options.marker, wide)
    taxa = classify(values, wide.groups, read_taxa(options.taxa) if options.taxa else {})
    values = values.loc[:, (taxa["group"] != NOT_POLLEN).to_numpy() | taxa["in_sum"].to_numpy() | (values >= 0).all()]
    if (negative := values < 0).any(axis=None):
        sample, taxon = samples["sample"][negative.any(axis=1)].iloc[0], values.columns[negative.any()][0]
        raise UserError(f"{path}: '{taxon}' is negative in sample {sample}. Correct it.")
    names = taxa.set_index("taxon")["name"][values.columns].to_numpy()
    counts = Counts(path, samples, values.T.groupby(names, sort=False).sum().T, taxa)
    if not counts.sums.any():
        raise UserError(f"{path} has no pollen in the sum. It needs a column, or a row, of counts for each taxon.")
    counts = _recognise_percentages(counts)
    for sample in samples[samples["unreadable_images"] > 0].itertuples():
        log.warning("Sample %s is counted without %d unreadable images.", sample.sample, sample.unreadable_images)
    return counts.take(np.argsort(samples[counts.axis].to_numpy(), kind="stable")) if counts.axis else counts


def _numbers(wide: Wide, positions: list[int]) -> pd.DataFrame:
    """Blank is zero, and columns of one name are added up."""
    table = wide.table
    columns: dict[str, np.ndarray] = {}
    spellings: dict[str, str] = {}
    counted = {_without_unit(name) for name in table.names if not _PERCENT.search(name)}
    for position in positions:
        name = table.names[position]
        if _PERCENT.search(name) and _without_unit(name) in counted:
            log.info("Column '%s' holds the percentages of another, and is passed over.", name)
            continue
        if is_text(table, position):
            log.info("Column '%s' holds text, and is passed over.", name)
            continue
        values = table.numbers(position, blank=0)
        if not name and position > 0:
            raise UserError(f"{table.path}: column {position + 1} holds numbers but has no name. Name or remove it.")
        name = spellings.setdefault(name_key(name), name or "index")
        if name in columns:
            log.warning("'%s' occurs twice; its counts are added up.", name)
        columns[name] = columns.get(name, 0) + values
    return pd.DataFrame(columns, index=range(len(table.cells)))


def _without_unit(name: str) -> str:
    return re.sub(r" (n|counts?)$", "", column_key(_PERCENT.sub("", name)))


def _completed(samples: pd.DataFrame, options: CountOptions, path: Path) -> pd.DataFrame:
    """The samples with every column, and with what the sample sheet and the options add."""
    if options.samples:
        samples = with_sample_sheet(samples, options.samples, path)
    if not all(0 <= amount < np.inf for amount in options.amounts.values()):
        raise UserError("Volumes, weights and tablets cannot be negative.")
    samples = samples.assign(**options.amounts).reindex(columns=["sample", "marker", *NUMBERS])
    position = samples["depth"].fillna(samples["age"]).fillna(samples.index.to_series() + 1)
    samples["sample"] = [
        name if isinstance(name, str) and name else f"{number:g}"
        for name, number in zip(samples["sample"], position, strict=True)
    ]
    if samples["depth"].notna().any() and samples["depth"].isna().any():
        raise UserError(
            f"{path}: sample {samples['sample'][samples['depth'].isna()].iloc[0]} has no depth. Give it one."
        )
    if (samples["depth"] <= 0).all() and samples["depth"].nunique() > 1:
        raise UserError(f"{path}: the depths are negative, so the core would be upside down. Leave out the minus sign.")
    return samples.astype({"marker": object})


def _set_marker_apart(values: pd.DataFrame, samples: pd.DataFrame, option: str | None, wide: Wide) -> pd.DataFrame:
    """Moves the marker's counts into `samples`. A column is the marker only if the user or the file says so."""
    by_key = {name_key(name): name for name in values.columns}
    evident = [name for name in values.columns if MARKER.search(column_key(name))]
    default = wide.marker or (evident[0] if len(evident) == 1 else None)
    named = [option or (name if isinstance(name, str) else default) for name in samples["marker"]]
    if len(evident) > 1 and not any(named):
        raise UserError(f"{wide.table.path}: {' and '.join(evident)} could each be the marker. Name one with --marker.")
    markers = set()
    for name in set(filter(None, named)):
        rows = np.array([other == name for other in named])
        if column := by_key.get(name_key(name)):
            markers.add(column)
            samples.loc[rows, "marker"] = column
            samples.loc[rows, "marker_counted"] = samples["marker_counted"].fillna(values[column])[rows]
        elif samples["marker_counted"][rows].isna().any():
            raise UserError(
                f"{wide.table.path} has no column for the marker '{name}'. {suggestion(name, values.columns)}"
            )
    wide.groups.update(dict.fromkeys(evident, NOT_POLLEN))
    return values.drop(columns=list(markers))


def _recognise_percentages(counts: Counts) -> Counts:
    summed = counts.values.loc[:, counts.in_sum]
    if is_counted(summed)[summed.any()].mean() > 0.5:
        return counts
    for whole in (100, 1):
        if 0.6 * whole < counts.sums.median() < 1.3 * whole and summed.max(axis=None) <= whole:
            log.info("%s holds percentages, not counts. They are used as given, with no intervals.", counts.path)
            return replace(counts, values=counts.values * (100 // whole), are_percentages=True)
    log.warning("%s holds fractions. Intervals are right only if these are numbers of grains counted.", counts.path)
    return counts
