"""Reading dates: rbacon's layout, named columns, or a Tilia file."""

import logging
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from pollen_lab.core.errors import UserError, suggestion
from pollen_lab.core.tables import Table, column_key, read_table
from pollen_lab.core.tables.numbers import MISSING, is_number
from pollen_lab.palaeo import tilia
from pollen_lab.palaeo.age.curves import BY_RBACON_CODE, CALENDAR
from pollen_lab.palaeo.units import is_depth, read_depths, require_one_core, years_per_unit

log = logging.getLogger(__name__)

MAX_DATES = 5000
DEFAULT_CURVE = "intcal20"
OPTIONAL = {"delta_r": 0.0, "delta_r_sd": 0.0, "t_a": 3.0, "t_b": 4.0}
_RBACON_ORDER = ["id", "age", "error", "depth", "cc", *OPTIONAL]
_YEARS_PER_UNIT = {"years": 1.0, "ka": 1000.0}
_OFFSET = r"^(?!.*corrected)(local |marine |lake )?(dr|d r|δr|delta ?r|res|reservoir|offset)\b"

# A column takes the first role whose pattern is found in its name.
_ROLES = {
    "measured_in": r"(year|yr).*measur|measur\w* (year|in)|^datum",
    "delta_r_sd": rf"^(dstd|d std|delta std)|{_OFFSET}.*(\b(sd|std|err|sigma|uncert)|σ)",
    "delta_r": _OFFSET,
    "t_a": r"^t ?a\b",
    "t_b": r"^t ?b\b",
    "cc": r"^cc\b|curve",
    "other": r"13c|c13|dose|^(de|ed)\b|\bgy\b|pmc|f14c|thick|water",
    "method": r"method|kind|technique|^(dat\w+ |age ?)?type$",
    "error": r"err|\b(sd|std|stdev|stddev|se)\b|sigma|σ|uncert|standard dev|plus minus",
    "id": r"^(lab|sample|date )?\s?(id|no|nr|code|number|name)\b|^(lab|sample|label)$",
    "age": r"\bages?\b|age(bp)?\b|^age|^date\b|14c|c14|\bbp\b",
}
_RADIOCARBON = re.compile(r"14 ?c|c ?14|carbon|\bams\b|uncal|conventional")
_LUMINESCENCE = re.compile(r"osl|irsl|pirir|\btl\b|lumin|\besr\b")
_CALENDAR = re.compile(
    r"\bcal\b|calend|calibrated|tephra|surface|top|pb|lead|cs ?137|137 ?cs|varve|u ?th|uranium|histor"
)


def read_dates(
    path: Path, curve: str | None = None, unit: str | None = None, measured_in: int | None = None
) -> pd.DataFrame:
    """A row per date, by depth: id, depth (cm), age and error (years before 1950), curve, and those of `OPTIONAL`.

    `curve` serves the dates whose curve the file does not give. `unit` is "years" or "ka". `measured_in` is the year
    from which luminescence ages are counted.
    """
    table = _tilia_dates(path) if tilia.is_tilia(path) else read_table(path, ["labid", "age", "error", "depth", "cc"])
    table = table.without_totals()
    if not 0 < len(table.cells) <= MAX_DATES:
        raise UserError(f"{path} has {len(table.cells)} dates. An age model takes from 1 to {MAX_DATES}.")
    table = _split_plus_minus(table)
    columns = _columns(table)
    ids = table.text(columns["id"]) if "id" in columns else [""] * len(table.cells)
    depths = read_depths(table)
    dates = pd.DataFrame(
        {
            "id": [name or f"line {line}" for name, line in zip(ids, table.cells.index, strict=True)],
            "depth": table.numbers(columns["depth"]) if depths is None else depths,
            "age": table.numbers(columns["age"]),
            "error": table.numbers(columns["error"]),
        }
    )
    require_one_core(table, dates["depth"].to_numpy())
    if re.search(r"\b(2 ?(s|sd|sigma|σ)|95)\b", column_key(columns["error"])):
        log.info("'%s' is halved to give one standard deviation.", columns["error"])
        dates["error"] /= 2
    if unit and unit not in _YEARS_PER_UNIT:
        raise UserError(f"'{unit}' is not a unit of age. {suggestion(unit, _YEARS_PER_UNIT)}")
    years = _YEARS_PER_UNIT[unit] if unit else years_per_unit(columns["age"]) or _plain_years(dates, path)
    dates["age"] *= years
    in_percent = "%" in re.sub(r"(68|95)[.,\d ]*%", "", columns["error"])
    dates["error"] *= dates["age"].abs() / 100 if in_percent else years_per_unit(columns["error"]) or years
    for role, default in OPTIONAL.items():
        dates[role] = table.numbers(columns[role], default) if role in columns else default
    methods = _optional_text(table, columns.get("method"))
    dates["curve"] = _curves(table, columns, dates["id"].tolist(), methods, curve, in_ka=years > 1)
    dates["age"] -= _years_after_1950(table, columns, dates, methods, measured_in)
    _check(dates, path)
    return dates.sort_values(["depth", "age"], ignore_index=True)


def _tilia_dates(path: Path) -> Table:
    rows = []
    for date in tilia.records(tilia.parse(path), "GeochronSample"):
        name, units = date.get("LabNumber", ""), date.get("AgeUnits", "")
        if date.get("GreaterThan") == "True":
            log.warning("%s is left out: it is only a minimum age.", name)
            continue
        age = date.get("Age", "")
        if "AD" in units and is_number(age):
            age = f"{1950 - float(age):g}"
        method = units if units and not _LUMINESCENCE.search(date.get("Method", "").lower()) else date.get("Method", "")
        rows.append([name, age, date.get("StdDev") or date.get("ErrorOlder", ""), date.get("Depth", ""), method])
    cells = pd.DataFrame(rows, range(1, len(rows) + 1), ["id", "age", "error", "depth", "method"], dtype=object)
    return Table(path, cells, separator=None)


def _split_plus_minus(table: Table) -> Table:
    """Makes two columns of an age written `4485 ± 320`."""
    for name in table.names:
        parts = [re.split(r" ?(?:±|\+/-) ?", cell) for cell in table.text(name)]
        if _role(name) in {"age", "error"} and all(len(pair) == 2 for pair in parts):
            cells = table.cells.drop(columns=name)
            cells[name.split("±")[0]], cells["error"] = zip(*parts, strict=True)
            return replace(table, cells=cells)
    return table


def _role(name: str) -> str | None:
    if is_depth(name):
        return "depth"
    key = column_key(re.sub(r"^(±|\+/-)|(±|\+/-)\W*$", " error ", name))
    return next((role for role, pattern in _ROLES.items() if re.search(pattern, key)), None)


def _columns(table: Table) -> dict[str, str]:
    """The column that holds each role: by name, or else by rbacon's order."""
    if sum(map(is_number, table.names)) >= 3:
        raise UserError(f"{table.path} has no header. Add a first line: labID,age,error,depth")
    roles = [_role(name) for name in table.names]
    if len(roles) >= 4 and all(role in {None, usual} for role, usual in zip(roles, _RBACON_ORDER, strict=False)):
        has_unnamed_codes = roles[4:5] == [None] and set(table.text(4)) <= set("0123")
        if has_unnamed_codes or None in roles[1:4]:
            log.warning("Columns are taken in rbacon's order: %s.", ", ".join(_RBACON_ORDER))
            return dict(zip(_RBACON_ORDER, table.names, strict=False))
    columns = {}
    for role in dict.fromkeys(filter(None, roles)):
        names = [name for name, its_role in zip(table.names, roles, strict=True) if its_role == role]
        if role in {"age", "error"} and len(names) > 1:
            names = [name for name in names if column_key(name) == role] or [
                name for name in names if _RADIOCARBON.search(column_key(name)) or "corrected" in column_key(name)
            ]
            if len(names) != 1:
                raise UserError(
                    f"{table.path} has several columns that could be the {role}. Call the right one '{role}'."
                )
        columns[role] = names[0]
    used = [name for role, name in columns.items() if role != "other"]
    if unused := [name for name in table.names if name not in used and not is_depth(name)]:
        log.info("Columns not used: %s.", ", ".join(unused))
    for role in ("age", "error", "depth"):
        columns[role] = columns.get(role) or table.require(role)
    if re.search(r"\b(ad|bc|ce|bce)\b", column_key(columns["age"])):
        raise UserError(f"{table.path}: '{columns['age']}' is in calendar years. Give years before 1950.")
    return columns


def _plain_years(dates: pd.DataFrame, path: Path) -> float:
    if dates["age"].max() < 1000 and (dates["error"] % 1 > 0).any() and (dates["age"] > 0).all():
        raise UserError(f"The ages in {path} look like thousands of years. Give --unit ka, or --unit years.")
    return 1.0


def _optional_text(table: Table, name: str | None) -> list[str]:
    cells = table.text(name) if name else [""] * len(table.cells)
    return ["" if cell.casefold() in MISSING else cell for cell in cells]


def _curve_named(text: str) -> str | None:
    key = re.sub(r"[\s_-]|[.,]0+$", "", text.casefold())
    for code, name in enumerate(BY_RBACON_CODE):
        if key in {str(code), name, name.removesuffix("20")}:
            return name
    return CALENDAR if key in {"normal", "none"} else None


def _curve_mentioned(text: str) -> str | None:
    """As in `14C, marine`. An age that is corrected for the sea's reservoir no longer belongs on its curve."""
    found = re.search(r"^(?!.*\bcorr).*(?<!non )\b(marine|shcal|intcal)(20)?\b", column_key(text))
    return _curve_named(found[1]) if found else None


def _curves(
    table: Table, columns: dict[str, str], ids: list[str], methods: list[str], option: str | None, in_ka: bool
) -> list[str]:
    """Each date's curve, from the first that tells of: its curve, its method, the header, the option, its name."""
    chosen = _curve_named(option) if option else None
    if option and not chosen:
        raise UserError(f"'{option}' is not a curve. {suggestion(option, BY_RBACON_CODE)}")
    for_radiocarbon = _curve_mentioned(columns["age"]) or (chosen if chosen and chosen != CALENDAR else DEFAULT_CURVE)

    def told_by(text: str) -> str | None:
        key = column_key(text)
        if _LUMINESCENCE.search(key) or re.search(r"\b(cal|calibrated)\b", key):
            return CALENDAR
        if _RADIOCARBON.search(key):
            return _curve_mentioned(text) or for_radiocarbon
        return CALENDAR if _CALENDAR.search(key) else None

    by_header = told_by(columns["age"])
    curves, assumed = [], []
    for name, code, method in zip(ids, _optional_text(table, columns.get("cc")), methods, strict=True):
        if code:
            curve = _curve_named(code)
        elif method:
            curve = _curve_named(method) or told_by(method) or chosen
            curve = CALENDAR if curve and by_header == CALENDAR else curve
        elif not (curve := by_header or chosen):
            by_name = _LUMINESCENCE.search(column_key(name)) or re.search("surface|core top|tephra", column_key(name))
            curve = CALENDAR if by_name or in_ka else DEFAULT_CURVE
            assumed.append(curve)
        if curve is None:
            raise UserError(
                f"{table.path}: date {name} is of an unknown kind, '{code or method}'. "
                "Give it a 'cc' of 0 (calendar), 1 (IntCal20), 2 (Marine20) or 3 (SHCal20)."
            )
        curves.append(curve)
    for curve in dict.fromkeys(assumed):
        log.warning(
            "The file does not give the kind of %d dates: they are assumed to be %s. "
            "If they are not, give --curve (calendar for OSL), or add a 'cc' column.",
            assumed.count(curve),
            "calendar ages" if curve == CALENDAR else f"radiocarbon ages on {curve}",
        )
    return curves


def _years_after_1950(
    table: Table, columns: dict[str, str], dates: pd.DataFrame, methods: list[str], measured_in: int | None
) -> np.ndarray:
    """How much to take off each age that is counted back from the year of its measurement."""
    calendar = (dates["curve"] == CALENDAR).to_numpy()
    labels = [f"{method} {name} {columns['age']}" for method, name in zip(methods, dates["id"], strict=True)]
    luminescence = calendar & [bool(_LUMINESCENCE.search(column_key(label))) for label in labels]
    if measured_in is not None and not calendar.any():
        raise UserError("--measured-in is for luminescence dates, but all are radiocarbon. Add --curve calendar.")
    counted_back = luminescence if luminescence.any() else calendar & (dates["age"] >= 0).to_numpy()
    datum = 2000 if "b2k" in column_key(columns["age"]) else 1950
    years = np.where(counted_back, measured_in or datum, np.where(calendar, datum, 1950)).astype(float)
    if "measured_in" in columns:
        given = table.numbers(columns["measured_in"], np.nan)
        years = np.where(calendar & ~np.isnan(given), given, years)
    if ((years < 1950) | (years > 2200)).any():
        raise UserError(f"{table.path}: the year of measurement must be one such as 2021.")
    if (years != 1950).any():
        log.info("Moved from the year of measurement to 1950: %s.", ", ".join(dates["id"][years != 1950]))
    elif luminescence.any():
        log.info("Luminescence ages are taken as years before 1950. If they are not, give --measured-in YEAR.")
    return years - 1950


def _check(dates: pd.DataFrame, path: Path) -> None:
    faults = {
        "has an error that is not above 0. Give its standard deviation": dates["error"] <= 0,
        "has a t.a or t.b that is not above 0. The usual values are 3 and 4": (dates[["t_a", "t_b"]] <= 0).any(axis=1),
        "is a negative radiocarbon age, which needs a post-bomb curve. Give its calendar age with a 'cc' of 0": (
            (dates["curve"] != CALENDAR) & (dates["age"] < 0)
        ),
    }
    for fault, found in faults.items():
        if found.any():
            raise UserError(f"{path}: date {dates['id'][found].iloc[0]} {fault}.")
