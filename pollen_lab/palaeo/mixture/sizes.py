"""Reading measured grains: what `measure` wrote, or any table with a sample and a size."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from pollen_lab.core.errors import UserError
from pollen_lab.core.tables import Table, column_key, read_table
from pollen_lab.core.taxa import taxon_key
from pollen_lab.palaeo.counts.samples import role_of, with_sample_sheet
from pollen_lab.palaeo.counts.table import MAX_SAMPLES
from pollen_lab.palaeo.mixture.settings import MEASURES
from pollen_lab.palaeo.units import read_depths, require_one_core

log = logging.getLogger(__name__)

SIZE_COLUMNS = ["sample", "species", "depth", "suitable", "mean_width_um", "area_um2", *MEASURES]
_SIZE_RANGE = (1e-6, 1e9)
_UNIT_WORDS = {"um", "μm", "um2", "μm2", "micron", "microns", "micrometres", "micrometers", "in", "sq", "2"}
_PLAIN_WORDS = {"mean", "avg", "average", "grain", "pollen", *_UNIT_WORDS}


@dataclass(frozen=True)
class Sizes:
    path: Path
    samples: pd.DataFrame  # sample, and depth if any has one; from the top down if all do
    grains: pd.DataFrame  # `row` in `samples`, and those of `MEASURES` that the table has, NaN where blank
    media: set[str]  # what the table itself says of the mounting

    @property
    def measures(self) -> list[str]:
        return [measure for measure in MEASURES if measure in self.grains]

    def by_sample(self, measure: str) -> list[np.ndarray]:
        if measure not in self.grains:
            raise UserError(f"{self.path} has no column for the {measure}. Add one, or leave out --by.")
        found = dict(iter(self.grains.dropna(subset=measure).groupby("row")[measure]))
        return [np.asarray(found.get(row, []), float) for row in range(len(self.samples))]


def read_sizes(path: Path, sheet: Path | None = None, pool_cm: float | None = None, limited: bool = True) -> Sizes:
    """From a table with a row per grain, or a measure folder's. `pool_cm` joins the samples of each such interval."""
    table = read_size_table(path, limited=limited)
    path, grains = table.path, measured_grains(table)
    _require_one_taxon(table.where(grains.notna().any(axis=1)))
    column = _sample_column(table)
    depths = read_depths(table, np.nan if column else None)
    if depths is not None and (column is None or pool_cm):
        require_one_core(table, depths)
    if column is None and depths is not None:
        names = [f"{depth:.10g}" for depth in depths]
    else:
        names = filled_text(table, column or table.require("sample"))
    rows, first = numbered(names)
    if len(first) > MAX_SAMPLES:
        raise UserError(f"{path} has {len(first):,} samples; the limit is {MAX_SAMPLES:,}. Name each grain's sample.")
    samples = pd.DataFrame({"sample": first})
    if depths is not None:
        by_sample = pd.Series(depths).groupby(rows)
        if (several := by_sample.nunique() > 1).any():
            raise UserError(f"{path}: sample {first[several.argmax()]} has several depths. Give each its own name.")
        samples["depth"] = by_sample.first()
    samples = with_sample_sheet(samples, sheet, path) if sheet else samples
    samples = samples.reindex(columns=["sample", "depth"])
    if pool_cm:
        samples = _pools(samples, pool_cm, path)
    if samples["depth"].notna().all():
        samples = samples.sort_values("depth", kind="stable")
    final, _ = pd.factorize(samples["sample"])
    grains["row"] = pd.Series(final, samples.index)[rows].to_numpy()
    samples = samples.drop_duplicates("sample", ignore_index=True).dropna(axis=1, how="all")
    return Sizes(path, samples, grains, stated_media(table))


def read_size_table(path: Path, expected: list[str] = SIZE_COLUMNS, limited: bool = True) -> Table:
    table = read_table(path / "sizes.csv" if path.is_dir() else path, expected, limited).without_totals()
    if table.cells.empty:
        raise UserError(f"{table.path} has no rows under its header.")
    return table


def measured_grains(table: Table) -> pd.DataFrame:
    """A column for each of `MEASURES` that the table has. Grains that are not `suitable` have no sizes."""
    suitable = np.ones(len(table.cells), bool)
    if column := table.find("suitable"):
        suitable = np.array(table.answers(column), bool)
        log.info("%s: %d of %d grains are suitable.", table.path, suitable.sum(), len(suitable))
    grains = pd.DataFrame(index=range(len(suitable)))
    used = table.where(suitable)
    for measure in MEASURES:
        if column := size_column(table, {measure}):
            sizes = used.numbers(column, np.nan)
            if (wrong := (sizes < _SIZE_RANGE[0]) | (sizes > _SIZE_RANGE[1])).any():
                raise used.fault(column, int(wrong.argmax()), "is no size of a grain. Correct it, or leave it blank")
            grains[measure] = pd.Series(sizes, np.flatnonzero(suitable))
    if grains.columns.empty:
        raise UserError(
            f"{table.path} needs a column called 'width' (the mean width in µm) or 'area' (µm²). "
            f"A diameter from pore to wall is another measure. Its columns are: {', '.join(table.names[:12])}."
        )
    if not grains.count().any():
        raise UserError(f"{table.path} has no grain that is suitable and has a size.")
    return grains.dropna(axis=1, how="all")


def size_column(table: Table, words: set[str], optional: set[str] = _PLAIN_WORDS) -> str | None:
    """The column whose name has these words, and no others that would change its meaning, such as `max` or `px`."""
    found = [name for name in table.names if words <= set(column_key(name).split()) <= words | optional | _UNIT_WORDS]
    if len(found) > 1:
        found = [name for name in found if "mean" in column_key(name).split()] or found
    if len(found) > 1:
        raise UserError(f"{table.path}: {' and '.join(found)} could each be the {' '.join(sorted(words))}. Keep one.")
    return found[0] if found else None


def stated_media(table: Table) -> set[str]:
    column = table.find("medium", "mounting medium", "mounting")
    return set(map(medium_named, set(table.text(column)) - {""})) if column else set()


def medium_named(text: str) -> str:
    """One name for `Silicon oil` and `silicone`, and one for `glycerine` and `glycerol`."""
    key = column_key(text)
    if key.startswith(("silicon", "silikon")):
        return "silicone oil"
    if key.startswith(("glycer", "glyzer")):
        return "glycerol jelly" if "jell" in key or "gelat" in key else "glycerol"
    return key


def filled_text(table: Table, column: str) -> list[str]:
    cells = table.text(column)
    if "" in cells:
        raise table.fault(column, cells.index(""), "is blank. Fill it in")
    return cells


def numbered(names: list[str]) -> tuple[np.ndarray, list[str]]:
    """The number of each name, whatever its letter case, and the first spelling of each number."""
    spellings: dict[str, str] = {}
    usual = {name: spellings.setdefault(taxon_key(name), name) for name in dict.fromkeys(names)}
    return pd.factorize(pd.Series(names).map(usual))[0], list(spellings.values())


def _require_one_taxon(table: Table) -> None:
    """Alder and hazel have a birch's size, so no fit would show that they are mixed in."""
    if column := table.find("taxon", "pollen type"):
        _, taxa = numbered([name for name in table.text(column) if name])
        if len(taxa) > 1:
            raise UserError(
                f"{table.path} holds sizes of several taxa ({', '.join(taxa[:5])}). "
                f"Keep one or, to unmix them together, remove the column '{column}'."
            )


def _sample_column(table: Table) -> str | None:
    """In a table of grains, a bare `id`, `name` or `label` is the grain's."""
    named = [name for name in table.names if role_of(name) == "sample"]
    starts = ("sample", "level", "slide", "lab ")
    return next((name for start in starts for name in named if column_key(name).startswith(start)), None)


def _pools(samples: pd.DataFrame, pool_cm: float, path: Path) -> pd.DataFrame:
    """Each sample under the name and middle depth of its interval, which holds its top and not its bottom."""
    if len(lacking := samples["sample"][samples["depth"].isna()]):
        raise UserError(f"--pool-cm needs depths, and {path} has none for {lacking.iloc[0]}. Give them with --samples.")
    tops = np.floor((samples["depth"] / pool_cm).round(6)) * pool_cm
    names = [f"{top:.10g}-{top + pool_cm:.10g} cm" for top in tops]
    return pd.DataFrame({"sample": names, "depth": (tops + pool_cm / 2).round(6)})
