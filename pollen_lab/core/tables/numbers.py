"""Numbers as people write them: `1.5`, `1,5`, `10 679`, `1.234,5`."""

import math
import re
from collections.abc import Iterable

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—"})
_OTHER_MARK = {".": ",", ",": "."}
_WRITTEN_WITH = {
    mark: re.compile(rf"[+-]?(?=[.,]?\d)(\d*|[1-9]\d{{0,2}}([{other} '’]\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d+)?")
    for mark, other in _OTHER_MARK.items()
}


def readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that makes it a number: `1,234` is 1234 or 1.234."""
    cell = cell.replace("−", "-")
    values = {
        mark: float(re.sub(f"[{_OTHER_MARK[mark]} '’]", "", cell).replace(",", "."))
        for mark, pattern in _WRITTEN_WITH.items()
        if pattern.fullmatch(cell)
    }
    return {mark: value for mark, value in values.items() if math.isfinite(value)}


def is_number(cell: str) -> bool:
    return bool(readings(cell))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that these cells prove, or None if they prove neither or both."""
    proven = {next(iter(found)) for found in map(readings, set(cells)) if len(found) == 1}
    return proven.pop() if len(proven) == 1 else None
