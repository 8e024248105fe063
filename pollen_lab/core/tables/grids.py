"""From a file to rows of text cells."""

import csv
import io
import itertools
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pollen_lab.core.errors import UserError
from pollen_lab.core.files import read_text, require_within
from pollen_lab.core.tables.numbers import is_number

MAX_BYTES = 100_000_000
MAX_CELLS = 10_000_000
MAX_ROWS = 2**20  # as in Excel
FIRST_ROWS = 60  # where the separator and the header are looked for
_SEPARATORS = ";\t,|"  # the first wins a tie
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1b]")  # old programs pad with these, and no SVG or XML may hold them

Row = tuple[int, list[str]]  # the line's number, and its cells


@dataclass(frozen=True)
class Grid:
    """The rows that hold something. `separator` is None for a sheet of a workbook."""

    rows: list[Row]
    separator: str | None = None
    sheet: str = ""


def require_table_file(path: Path, limited: bool = True) -> None:
    if not path.is_file():
        raise UserError(f"{path} is not a file. Check the path.")
    if limited:
        require_within(path, MAX_BYTES, "a table")


def require_table_size(path: Path, rows: int, cells: int) -> None:
    if rows > MAX_ROWS or cells > MAX_CELLS:
        limit = f"{MAX_ROWS:,} rows" if rows > MAX_ROWS else f"{MAX_CELLS:,} cells"
        raise UserError(f"{path} has more than {limit}, the limit for a table. Split it.")


def read_grids(path: Path, limited: bool = True) -> list[Grid]:
    """One grid for a text file, or one for each sheet of a workbook. A workbook is always limited."""
    require_table_file(path, limited)
    if path.suffix.lower() in {".xlsx", ".xlsm", ".xls"}:
        try:
            allowance = _Allowance(path)
            return [Grid(_filled(path, allowance.rows(rows)), sheet=name) for name, rows in _sheets(path)]
        except UserError:
            raise
        except Exception as error:  # the two Excel libraries share no error class
            raise UserError(f"{path} cannot be read as an Excel file ({error}). Save it as .xlsx or CSV.") from error
    text = _CONTROLS.sub("", read_text(path))
    try:
        start = text[: csv.field_size_limit()]  # a wrong separator makes one cell of a whole line
        separator = max(_SEPARATORS, key=lambda candidate: _rows_in_agreement(start, candidate))
        text = text.rstrip(f"{separator} \r\n") + "\n"  # Excel may save a million empty rows
        rows = max(text.count("\n"), text.count("\r"))
        if limited:
            require_table_size(path, rows, rows + text.count(separator))
        return [Grid(_filled(path, _split(text, separator, strict=True), limited), separator)]
    except csv.Error as error:
        raise UserError(f"{path} is not a valid CSV file ({error}). Look for a quote that is not closed.") from error


@dataclass
class _Allowance:
    """Holds all sheets together to the limits, since a small workbook can stand for any number of blanks and copies."""

    path: Path
    cells: int = 0
    letters: int = 0

    def rows(self, sheet: Iterable[Sequence[object]]) -> Iterator[tuple[int, Sequence[object]]]:
        for line, values in enumerate(sheet, 1):
            self.cells += len(values) or 1
            require_table_size(self.path, line, self.cells)
            if values.count(None) < len(values):
                self.letters += sum(len(value) for value in values if isinstance(value, str))
                if self.letters > MAX_BYTES:
                    raise UserError(f"{self.path} holds over {MAX_BYTES / 10**6:g} MB of text, the limit. Split it.")
                yield line, values


def _split(text: str, separator: str, strict: bool = False) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        if strict and cells and cells[-1].endswith("\n") and separator in cells[-1]:
            raise csv.Error("a cell runs to the end of the file")
        yield reader.line_num, cells


def _rows_in_agreement(text: str, separator: str) -> int:
    """How many of the first rows this separator cuts into the same number of cells."""
    rows = [cells for _, cells in itertools.islice(_split(text, separator), FIRST_ROWS) if len(cells) > 1]
    rows = [cells for cells in rows if separator != "\t" or not cells[0].endswith(",")]  # rbacon pads commas with tabs
    if all(is_number(cell) for cells in rows for cell in cells):
        return -1  # it cuts no header: these are the decimal commas of a single column
    return Counter(map(len, rows)).most_common(1)[0][1]


def _sheets(path: Path) -> Iterator[tuple[str, Iterable[Sequence[object]]]]:
    if not zipfile.is_zipfile(path):
        import xlrd

        for sheet in xlrd.open_workbook(path, logfile=io.StringIO(), ragged_rows=True).sheets():
            yield sheet.name, map(sheet.row_values, range(sheet.nrows))
        return
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise UserError(f"{path} unpacks to more than {MAX_BYTES / 10**6:g} MB, the limit. Save it as CSV.")
    for sheet in openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True).worksheets:
        sheet.reset_dimensions()  # some programs record a wrong size
        yield sheet.title, sheet.iter_rows(values_only=True)


def _filled(path: Path, rows: Iterable[tuple[int, Iterable[object]]], limited: bool = True) -> list[Row]:
    kept, width = [], 0
    for line, values in rows:
        cells = [_as_text(value) for value in values]
        if any(cells):
            kept.append((line, cells))
            width = max(width, len(cells))
            if limited:
                require_table_size(path, len(kept), width * len(kept))
    return kept


def _as_text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"
    return "" if value is None else " ".join(str(value).split())
