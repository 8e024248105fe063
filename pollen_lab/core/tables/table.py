"""A table of text cells under a header, whose columns are found by name and turned into numbers on demand."""

import logging
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from pollen_lab.core.errors import UserError
from pollen_lab.core.files import atomic
from pollen_lab.core.tables.grids import FIRST_ROWS, Grid, read_grids
from pollen_lab.core.tables.numbers import MISSING, decimal_mark, is_number, readings

log = logging.getLogger(__name__)

_FORMULA = re.compile(r"['\s]*[=+\-@]")
_TOTAL = re.compile(r"((grand|sub) ?)?totals?|sums?|mean|average|summe|gesamt(ergebnis)?")
# Excel writes TRUE and FALSE in its own language.
_ANSWERS = {
    "": None,
    **dict.fromkeys(["yes", "y", "true", "t", "1", "1.0", "x", "wahr", "vrai", "verdadero"], True),
    **dict.fromkeys(["no", "n", "false", "f", "0", "0.0", "falsch", "faux", "falso"], False),
}


def column_key(name: str) -> str:
    """Equal for `Depth (cm)`, `depth_cm` and `DEPTH CM`."""
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).casefold()))


def is_total(label: str) -> bool:
    """Whether a row or column of this name sums up the others."""
    return bool(_TOTAL.fullmatch(column_key(label)))


@dataclass(frozen=True)
class Table:
    """`cells` holds text, "" where blank. Its columns are the header as written, its index the line numbers."""

    path: Path
    cells: pd.DataFrame
    separator: str | None = ","

    @property
    def names(self) -> list[str]:
        return list(self.cells.columns)

    def find(self, *aliases: str) -> str | None:
        """The column with the first of these names that is present, whatever its case and punctuation."""
        for alias in aliases:
            found = [name for name in self.names if column_key(name) == column_key(alias)]
            if len(found) > 1:
                raise UserError(f"{self.path} has {len(found)} columns called '{found[0]}'. Keep one.")
            if found:
                return found[0]
        return None

    def require(self, *aliases: str) -> str:
        name = self.find(*aliases)
        if name is None:
            present = ", ".join(self.names[:12]) + (", …" if len(self.names) > 12 else "")
            raise UserError(f"{self.path} needs a column called '{aliases[0]}'. Its columns are: {present}.")
        return name

    def text(self, column: str | int) -> list[str]:
        """A column, given by name or by position."""
        return self._column(column).tolist()

    def numbers(self, column: str | int, blank: float | None = None) -> np.ndarray:
        """A column as floats. Blank and `NA` cells become `blank`, or are refused if that is None."""
        cells = self._column(column)
        codes, distinct = pd.factorize(cells.to_numpy())
        values = np.empty(len(distinct))
        mark = None
        for index, cell in enumerate(distinct):
            found = readings(cell)
            if len(set(found.values())) > 1:
                mark = mark or self._mark_of(distinct, cell)
                if mark is None:
                    choices = " or ".join(f"{value:g}" for value in found.values())
                    raise self._fault(cells, cell, f"could be {choices}. Write it with no thousands mark, or add a 0")
                values[index] = found[mark]
            elif found:
                values[index] = next(iter(found.values()))
            elif blank is not None and cell.casefold() in MISSING:
                values[index] = blank
            else:
                raise self._fault(cells, cell, "is not a number. Correct it" if cell else "is blank. Fill it in")
        return values[codes]

    def answers(self, column: str) -> list[bool | None]:
        """A column of yes and no, or of true and false. A blank is None."""
        cells = [cell.casefold() for cell in self.text(column)]
        if unclear := next((cell for cell in cells if cell not in _ANSWERS), None):
            raise self.fault(column, cells.index(unclear), "is unclear. Write yes or no")
        return [_ANSWERS[cell] for cell in cells]

    def without_totals(self) -> "Table":
        """Without the rows that begin with `Total`, `Sum`, `Mean` or the like, which sum up the others."""
        cells = self.cells.to_numpy()
        labels = cells[np.arange(len(cells)), (cells != "").argmax(axis=1)]
        totals = [label for label in dict.fromkeys(labels) if is_total(label)]
        if totals:
            log.info("%s: passed over the rows called %s.", self.path, ", ".join(totals))
        return self.where(label not in totals for label in labels) if totals else self

    def fault(self, column: str, position: int, problem: str) -> UserError:
        """An error that names the line, the column and the value of one cell."""
        cells = self._column(column).iloc[[position]]
        return self._fault(cells, cells.iloc[0], problem)

    def where(self, keep: Iterable[bool]) -> "Table":
        """The table with only some of its rows."""
        return replace(self, cells=self.cells[np.fromiter(keep, bool)])

    def _column(self, column: str | int) -> pd.Series:
        return self.cells.iloc[:, column if isinstance(column, int) else self.names.index(column)]

    def _mark_of(self, column: Iterable[str], cell: str) -> str | None:
        """What settles `1.234`: Excel's own numbers, the column, the table, or commas as the separator."""
        if "." in cell and self.separator is None:
            return None if self._table_mark == "," else "."  # beside decimal commas kept as text, it may be text too
        return decimal_mark(column) or self._table_mark or ("." if "." in cell and self.separator == "," else None)

    @cached_property
    def _table_mark(self) -> str | None:
        return decimal_mark(self.cells.to_numpy().ravel())

    def _fault(self, cells: pd.Series, cell: str, problem: str) -> UserError:
        value = f"'{cell[:40]}'" if cell else "the cell"
        row = f"{cells.index.name or 'line'} {cells.index[cells == cell][0]}"
        return UserError(f"{self.path}, {row}, column '{cells.name}': {value} {problem}.")


def read_table(path: Path, expected: Iterable[str] = (), limited: bool = True) -> Table:
    """Reads CSV or Excel. Column names that are `expected` help to tell the header from titles, and to pick a sheet.

    A table that we wrote ourselves is not `limited`: it is as long as the work was, and its user cannot split it.
    """
    keys = {column_key(name) for name in expected}
    grids = [grid for grid in read_grids(path, limited) if grid.rows]
    if not grids:
        raise UserError(f"{path} is empty.")
    grid = max(grids, key=lambda grid: (max(_matches(grid, keys)), len(grid.rows[:FIRST_ROWS][-1][1]) > 1))
    if len(grids) > 1:
        log.warning("%s has %d sheets; '%s' is read.", path, len(grids), grid.sheet)
    (_, header), *rows = grid.rows[_header_position(grid, keys) :]
    rows = [(line, cells) for line, cells in rows if cells != header]
    for line, cells in rows:
        if grid.separator and any(cells[len(header) :]):
            raise UserError(
                f"{path}, line {line} has {len(cells)} cells, but the header has {len(header)}. "
                f"Put quotes around cells that hold {grid.separator!r}, or name the last column."
            )
    width = max([len(header), *(len(cells) for _, cells in rows)])
    text = np.full((len(rows) + 1, width), "", dtype=object)
    for target, cells in zip(text, [header, *(cells for _, cells in rows)], strict=True):
        target[: len(cells)] = list(map(as_written, cells))
    text = text[:, (text != "").any(axis=0)]
    frame = pd.DataFrame(text[1:], index=[line for line, _ in rows], columns=list(text[0]), dtype=object)
    return Table(path, frame, grid.separator)


def _matches(grid: Grid, keys: set[str]) -> list[int]:
    return [len(keys.intersection(map(column_key, cells))) for _, cells in grid.rows[:FIRST_ROWS]]


def _header_position(grid: Grid, keys: set[str]) -> int:
    """The first row with the most expected names; failing that, the first that is about as full as any."""
    matches = _matches(grid, keys)
    if max(matches):
        return matches.index(max(matches))
    filled = [1 + sum(map(bool, cells[1:])) for _, cells in grid.rows[:FIRST_ROWS]]  # the corner may be blank
    return next(position for position, count in enumerate(filled) if count > 0.7 * max(filled))


def write_table(path: Path, frame: pd.DataFrame) -> None:
    """Writes CSV without the index. An apostrophe, which `read_table` takes off, keeps `=…` from being a formula."""
    safe = frame.rename(columns=inert)
    for position, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(position, safe.iloc[:, position].map(inert))
    with atomic(path) as partial:
        safe.to_csv(partial, index=False, lineterminator="\n")


def inert(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) and not is_number(value) else value


def as_written(cell: str) -> str:
    """Without the apostrophe that `inert` adds."""
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell
