"""Brings each layout of count table to one: a row per sample, and a column per taxon or laboratory value."""

import logging
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from pollen_lab.core.errors import UserError
from pollen_lab.core.tables import Table, column_key, read_table
from pollen_lab.core.tables.grids import require_table_size
from pollen_lab.core.tables.numbers import MISSING, is_number
from pollen_lab.core.tables.table import is_total
from pollen_lab.palaeo import tilia
from pollen_lab.palaeo.counts.groups import NOT_POLLEN, UNGROUPED, group_named, usual_group
from pollen_lab.palaeo.counts.samples import MARKER, is_text, role_of
from pollen_lab.palaeo.units import is_depth

log = logging.getLogger(__name__)

_NAME_COLUMNS = ("variablename", "variable name", "taxon", "taxon name", "taxa", "species", "pollen type")
_ABOUT_TAXA = re.compile(r"(taxon )?(no|nr|number|id)|#|%|min(imum)?|max(imum)?|median|sd|notes?|remarks?|comments?")
_DESCRIPTIONS = {
    "code": ("code",),
    "element": ("element", "elementtype"),
    "units": ("units", "unit"),
    "context": ("context",),
    "taphonomy": ("taphonomy",),
    "group": ("ecologicalgroup", "ecological group", "group"),
}


@dataclass(frozen=True)
class Wide:
    """`groups` and `marker` are what the file itself says of its columns."""

    table: Table
    groups: dict[str, str] = field(default_factory=dict)
    marker: str | None = None


def read_wide(path: Path, chronology: str | None = None) -> Wide:
    if tilia.is_tilia(path):
        return _from_tilia(path)
    table = read_table(path)
    filled = [name for name in table.names if column_key(name) in {*_NAME_COLUMNS, "value", "count", "counts"}]
    if len(filled) > 1 and (values := table.find("value", "count", "counts")):
        return _from_long(table.without_totals(), values, chronology)
    return _from_columns(table) if _has_samples_in_columns(table) else _from_rows(table)


def _has_samples_in_columns(table: Table) -> bool:
    def known(names: list[str]) -> int:
        return sum(usual_group(name) not in {UNGROUPED, NOT_POLLEN} or is_depth(name) for name in names)

    if column_key(table.names[0]) in _NAME_COLUMNS:
        return True
    across = known(table.names[1:])
    down = max(known(table.text(position)[:200]) for position in range(min(2, len(table.names))))
    if across != down:
        return down > across
    return is_text(table, 0) and all(map(is_number, table.names[1:]))


def _from_rows(table: Table) -> Wide:
    labels = [column_key(cell) for cell in table.text(0)]
    groups = {}
    if "group" in labels:
        groups = {name: group_named(cell) for name, cell in table.cells.iloc[labels.index("group")].items() if cell}
    if units := [row for row, label in enumerate(labels) if label in {"unit", "units"}]:
        pairs = zip(table.names, table.cells.iloc[units[0]], strict=True)
        names = [f"{name} ({unit})" if role_of(name) not in {None, "sample"} else name for name, unit in pairs]
        table = replace(table, cells=table.cells.set_axis(names, axis=1))
    return Wide(table.where(label not in {"group", "unit", "units"} for label in labels).without_totals(), groups)


def _from_columns(table: Table) -> Wide:
    found = {role: name for role, aliases in _DESCRIPTIONS.items() if (name := table.find(*aliases))}
    names = table.find(*_NAME_COLUMNS, "name") or table.names[0]
    others = [name for name in table.names if is_total(name) or _ABOUT_TAXA.fullmatch(column_key(name) or name)]
    if others := [name for name in others if name != names]:
        log.info("%s: these columns are not taken for samples: %s.", table.path, ", ".join(others))
    positions = [position for position, name in enumerate(table.names) if name not in {names, *found.values(), *others}]
    variables = pd.DataFrame({role: table.text(name) for role, name in (found | {"name": names}).items()})
    header = [table.names[position] for position in positions]
    values = table.cells.iloc[:, positions].to_numpy().T
    columns = {} if any(role_of(name) == "sample" for name in variables["name"]) else {"sample": header}
    depths = [name.lower().removesuffix("cm").strip() for name in header]
    if role_of(names) in {"depth", "age"}:
        columns = {names: depths}
    elif all(map(is_number, depths)) and not any(map(is_depth, variables["name"])):
        log.info("The numbers that head the samples' columns are taken as depths in cm.")
        columns = {"depth": depths}
    return _described(table, variables, pd.DataFrame(values, pd.Index(header, name="sample")), columns)


def _from_tilia(path: Path) -> Wide:
    root = tilia.parse(path)
    sheet = tilia.spreadsheet(root, path)
    variables = sheet.iloc[2:, : tilia.FIRST_SAMPLE].copy()
    variables.columns = ["code", "name", "element", "units", "context", "taphonomy", "group"]
    default = [
        f"#Chron{model.get('ChronNumber')}"
        for model in tilia.records(root, "AgeModel")
        if model.get("Default") == "True"
    ]
    variables = variables.sort_values("code", key=lambda codes: ~codes.isin(default), kind="stable")
    samples = sheet.iloc[:, tilia.FIRST_SAMPLE :]
    values = samples.loc[variables.index].T.set_axis(pd.RangeIndex(1, samples.shape[1] + 1, name="sample"))
    columns = {"depth": samples.loc[1].tolist(), "sample": samples.loc[2].tolist()}
    return _described(Table(path, sheet, separator=None), variables, values, columns)


def _from_long(table: Table, value_column: str, chronology: str | None) -> Wide:
    """Neotoma's layout, or any with a row for each taxon in each sample."""
    for column in filter(None, map(table.find, ("datasetid", "sitename", "site", "core"))):
        if len(several := sorted(set(table.text(column)))) > 1:
            raise UserError(f"{table.path} holds several cores ({column}: {', '.join(several[:5])}). Keep one.")
    label = "age"
    if chronologies := table.find("chronologyname", "chronologyid"):
        names = list(dict.fromkeys(name for name in table.text(chronologies) if name.casefold() not in MISSING)) or [""]
        chosen = next((name for name in names if column_key(chronology or "") in column_key(name)), names[0])
        log.info("The file's chronologies: %s. '%s' is used.", "; ".join(names), chosen)
        table = table.where(name == chosen or name not in names for name in table.text(chronologies))
        label = f"age ({chosen})"
    about = [name for name in table.names if role_of(name) not in {None, "age_bound"} and name != "new_age"]
    if not about:
        table.require("sample")
    found = {role: name for role, aliases in _DESCRIPTIONS.items() if (name := table.find(*aliases))}
    found["name"] = table.require(*_NAME_COLUMNS)
    sample_of, samples = pd.MultiIndex.from_frame(_alike_within_samples(table, about)).factorize()
    variable_of, variables = pd.MultiIndex.from_frame(table.cells[list(found.values())]).factorize()
    require_table_size(table.path, len(samples), len(samples) * len(variables))
    values = pd.Series(table.numbers(value_column, 0)).groupby([sample_of, variable_of]).sum().unstack()
    columns = {
        label if name == "age" else name: samples.get_level_values(level).tolist() for level, name in enumerate(about)
    }
    text = values.map(lambda value: f"{value:.12e}", na_action="ignore").fillna("")
    text.index = table.cells.index[~pd.Index(sample_of).duplicated()]  # each sample's first line
    return _described(table, variables.to_frame(index=False, name=list(found)), text, columns)


def _alike_within_samples(table: Table, about: list[str]) -> pd.DataFrame:
    """The columns `about` samples. A name's letter case, or an age that is given only once, must not split one."""
    cells = table.cells[about]
    naming = [name for name in about if role_of(name) in {"sample", "depth"}] or about
    if (unnamed := (cells[naming] == "").all(axis=1)).any():
        raise table.fault(naming[0], int(unnamed.argmax()), "is blank. Fill it in on every row")
    by_sample = cells.mask(cells == "").groupby([cells[name].str.casefold() for name in naming])
    first = by_sample.transform("first").fillna("")
    return cells.mask(cells == "", first).assign(**first[naming])


def _described(source: Table, variables: pd.DataFrame, values: pd.DataFrame, columns: dict[str, list[str]]) -> Wide:
    """Names each column of `values` from its row of `variables`, which describes it as Tilia and Neotoma do."""
    names, kept, groups, marker = [], [], {}, None
    described = variables.reindex(columns=["name", *_DESCRIPTIONS], fill_value="")
    for position, row in enumerate(described.map(lambda cell: "" if cell == "NA" else cell).itertuples(index=False)):
        name, group = row.name or row.code, group_named(row.group)
        if re.fullmatch(r"#Chron\d+", row.code):
            name = f"age ({row.name}, {row.units})"
        elif row.code.startswith("#") or not name:
            continue
        elif row.group == "LABO" or MARKER.search(column_key(name)) or column_key(name) == "sample quantity":
            role = _laboratory_role(*map(column_key, (name, row.element, row.units)))
            marker = name if role == "counted" else marker
            name, group = (name if role in {None, "counted"} else role), NOT_POLLEN
        elif row.context or (row.element and not re.search("pollen|spore|colony|cell", row.element.lower())):
            name, group = f"{name} ({row.context or row.element})", NOT_POLLEN
        names.append(name)
        kept.append(position)
        if group:
            groups[name] = group
    cells = values.iloc[:, kept].set_axis(names, axis=1)
    for name, column in columns.items():
        cells.insert(0, name, column, allow_duplicates=True)
    return Wide(replace(source, cells=cells.astype(object)), groups, marker)


def _laboratory_role(name: str, element: str, units: str) -> str | None:
    if name.startswith("sample"):
        return "weight_g" if element == "mass" or units in {"g", "grams"} else "volume_cm3"
    if "charcoal" in name:
        return None
    if re.search(r"deviation|error|\bsd\b", element):
        return "spores_per_tablet_sd"
    if "concentration" in element:
        return "spores_per_tablet"
    if "added" in element:
        return "tablets" if "tablet" in name or units in {"ml", "g", "tablets"} else "markers_added"
    return "counted" if element == "counted" or (MARKER.search(name) and not role_of(name)) else None
