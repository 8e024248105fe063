"""Which columns are one taxon, their groups, and which of them make the pollen sum."""

import logging
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from pollen_lab.core.tables import read_table
from pollen_lab.core.taxa import taxon_key
from pollen_lab.palaeo.counts.groups import LABELS, NOT_POLLEN, OUTSIDE_SUM, UNGROUPED, group_named, usual_group

log = logging.getLogger(__name__)


def name_key(name: str) -> str:
    """As `taxon_key`, and equal for `Pinus_sylvestris` and `Pinus sylvestris`."""
    return taxon_key(name.replace("_", " "))


def read_taxa(path: Path) -> dict[str, tuple[str, str, bool | None]]:
    """The user's table: for each taxon's key, the name to show it under, its group, and whether it is in the sum."""
    table = read_table(path, ["taxon", "name", "group", "in_sum"])
    taxa = table.text(table.require("taxon", "taxa"))
    columns = [table.find("name", "synonym of", "merge into"), table.find("group"), table.find("in_sum", "sum")]
    if not any(columns):
        table.require("group")
    names, groups = (table.text(column) if column else [""] * len(taxa) for column in columns[:2])
    answers = table.answers(columns[2]) if columns[2] else [None] * len(taxa)
    rules = zip(taxa, names, groups, answers, strict=True)
    return {name_key(taxon): (name, group_named(group), answer) for taxon, name, group, answer in rules}


def classify(
    values: pd.DataFrame, stated: Mapping[str, str], rules: Mapping[str, tuple[str, str, bool | None]]
) -> pd.DataFrame:
    """A row per column of `values`: taxon, name, group, in_sum. The user's word comes first, then the file's."""
    no_rule = ("", "", None)
    strangers = _not_counts(values)
    spellings: dict[str, str] = {}
    rows = []
    for taxon in values.columns:
        name, group, in_sum = rules.get(name_key(taxon), no_rule)
        name = spellings.setdefault(name_key(name or taxon), name or taxon)
        _, accepted_group, accepted_in_sum = rules.get(name_key(name), no_rule)
        group = accepted_group or group or stated.get(name) or stated.get(taxon) or usual_group(name)
        in_sum = in_sum if accepted_in_sum is None else accepted_in_sum
        if group == UNGROUPED and in_sum is None and taxon in strangers:
            log.warning("'%s' is not taken for a taxon: it %s.", taxon, strangers[taxon])
            group = NOT_POLLEN
        rows.append((taxon, name, group, usually_in_sum(name, group) if in_sum is None else in_sum))
    taxa = pd.DataFrame(rows, columns=["taxon", "name", "group", "in_sum"])
    for column in ("group", "in_sum"):
        taxa[column] = taxa.groupby("name")[column].transform("first")
    return taxa


def usually_in_sum(name: str, group: str) -> bool:
    """A group of the user's own says nothing of the sum, so the taxon's name does."""
    return (group if group in LABELS else usual_group(name)) not in OUTSIDE_SUM


def is_counted(values: pd.DataFrame) -> pd.Series:
    """Whether each column holds only whole and half grains."""
    return (values * 2 % 1 == 0).all()


def _not_counts(values: pd.DataFrame) -> dict[str, str]:
    """Columns whose numbers show that they are something else, with the reason."""
    reasons: dict[str, str] = {}
    counted = is_counted(values)
    if counted[values.any()].mean() > 0.7:
        reasons |= dict.fromkeys(values.columns[~counted], "holds fractions, unlike the counts")
    if values.shape[1] > 3 and len(values) > 2:
        is_total = np.isclose(values.to_numpy().T * 2, values.sum(axis=1)).all(axis=1)
        reasons |= dict.fromkeys(values.columns[is_total], "is the sum of the other columns")
    return reasons | dict.fromkeys(values.columns[(values < 0).any()], "holds negative numbers")


def label(group: str) -> str:
    return LABELS.get(group, group)


def describe_sum(taxa: pd.DataFrame) -> str:
    """What the pollen sum holds, and what it leaves out."""

    def listed(part: pd.DataFrame) -> str:
        return "\n".join(
            f"  {label(group)}: {', '.join(names)}" for group, names in part.groupby("group", sort=False)["name"]
        )

    taxa = taxa.drop_duplicates("name")
    inside, outside = taxa[taxa["in_sum"]], taxa[~taxa["in_sum"]]
    text = f"The pollen sum holds {len(inside)} taxa:\n{listed(inside)}"
    return f"{text}\nOutside the sum:\n{listed(outside)}" if len(outside) else text
