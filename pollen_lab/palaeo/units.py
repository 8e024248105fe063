"""Depths and ages, whatever unit a table gives them in."""

import logging
import re
from itertools import pairwise

import numpy as np
import pandas as pd

from pollen_lab.core.errors import UserError
from pollen_lab.core.tables import Table, column_key

log = logging.getLogger(__name__)

_CENTIMETRES = {
    **dict.fromkeys(["m", "mblf", "mbsf", "mbs", "mbgl", "mcd", "metre", "metres", "meter", "meters"], 100.0),
    **dict.fromkeys(["mm", "millimetres", "millimeters"], 0.1),
    **dict.fromkeys(["ft", "feet"], 30.48),
    "dm": 10.0,
    "cm": 1.0,
}
_TOP = {"top", "upper", "min", "from"}
_BOTTOM = {"bottom", "base", "lower", "max", "to"}


def is_depth(name: str) -> bool:
    words = column_key(name).split()
    return any(word.startswith("depth") for word in words) or (set(words) <= {"cm", *_TOP, *_BOTTOM} and "cm" in words)


def read_depths(table: Table, blank: float | None = None) -> np.ndarray | None:
    """From the depth column, or midway between a top and a bottom column. None if there is no such column."""
    names = [name for name in table.names if is_depth(name)]
    tops = [name for name in names if _TOP & set(column_key(name).split())]
    bottoms = [name for name in names if _BOTTOM & set(column_key(name).split())]
    points = [name for name in names if name not in tops + bottoms]
    if len(points) > 1:
        points = [name for name in points if column_key(name) in {"depth", "depth cm"}] or points
    if len(points) > 1:
        raise UserError(f"{table.path} has several depth columns: {', '.join(points)}. Call the right one 'depth'.")
    chosen = points or tops[:1] + bottoms[:1]
    return np.mean([_centimetres(table, name, blank) for name in chosen], axis=0) if chosen else None


def _centimetres(table: Table, name: str, blank: float | None) -> np.ndarray:
    unit = next((word for word in column_key(name).split() if word in _CENTIMETRES), "cm")
    if unit == "cm":
        return table.numbers(name, blank)
    log.info("'%s' is converted to centimetres.", name)
    return np.round(table.numbers(name, blank) * _CENTIMETRES[unit], 6)


def years_per_unit(name: str) -> float | None:
    """The years in a column's unit, such as 1000 for ka. None if its name does not say."""
    words = set(column_key(name).split())
    if words & {"ka", "kyr", "kyrs", "ky", "kabp", "kybp", "kyrbp", "kcal", "ageka"}:
        return 1000.0
    if re.search(r"\b(ma|myr)( bp)?$", column_key(name)):  # elsewhere, Ma may be the chronology's author
        return 1e6
    return 1.0 if words & {"yr", "yrs", "year", "years"} else None


def require_one_core(table: Table, depths: np.ndarray) -> None:
    """Refuses sites or cores that lie side by side. The drives of one core follow each other, and overlap little."""
    for name in table.names:
        if re.fullmatch(r"(site|lake|core|profile) ?(id|name|code|no)?", column_key(name)):
            spans = pd.Series(depths).groupby(table.text(name)).agg(["min", "max"]).drop("", errors="ignore")
            spans = spans[spans["max"] > spans["min"]].sort_values("min")
            for (upper, top, bottom), (lower, next_top, next_bottom) in pairwise(spans.itertuples()):
                if min(bottom, next_bottom) - next_top > min(bottom - top, next_bottom - next_top) / 2:
                    raise UserError(
                        f"{table.path} holds several cores ({name}: {upper}, {lower}). "
                        "Keep one or, if their depths are on one scale, remove that column."
                    )
