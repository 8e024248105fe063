"""Figures that compare the rows of a sweep, and those of a search."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from pollen_lab.reports.figures import new_figure
from pollen_lab.reports.run_report import SIZING_TITLES
from pollen_lab.reports.sweep_table import RESAMPLED, Row
from pollen_lab.reports.training_figures import METRIC_TITLES

LEGEND_LETTERS = 165  # that fit across a figure
TITLES = METRIC_TITLES | SIZING_TITLES["outline"]


def score_intervals(table: pd.DataFrame) -> Figure:
    figure = new_figure(11, 1 + 0.3 * len(table))
    panels = figure.subplots(1, len(RESAMPLED), sharey=True)
    for axes, name in zip(panels, RESAMPLED, strict=True):
        axes.hlines(table.index, table[f"{name}_lo95"], table[f"{name}_hi95"], color="C0")
        axes.plot(table[name], table.index, "o", color="C0")
        axes.set_xlabel(f"{TITLES[name]} with its 95% interval")
        axes.grid(axis="x", alpha=0.3)
    panels[0].set_yticks(table.index, table.get("label", table["row"]) + " (" + table["split"] + ")")
    panels[0].set_ylim(len(table) - 0.5, -0.5)
    return figure


def learning_curves(rows: Sequence[Row], metric: str) -> Figure:
    """A line per run, in its row's colour and style."""
    columns = int(np.clip(LEGEND_LETTERS // (8 + max(len(row.key) for row in rows)), 1, 3))
    figure = new_figure(11, 3.6 + 0.18 * math.ceil(len(rows) / columns))
    loss, quality = figure.subplots(1, 2)
    lines = {}
    for number, row in enumerate(rows):
        style: dict[str, Any] = {"color": f"C{number}", "ls": ("-", "--", ":")[number // 10 % 3], "lw": 1}
        for history in (run.history for run in row.runs if run.history is not None):
            validated = history.dropna(subset=f"val/{metric}")
            loss.plot(history["step"], history.filter(like="train_loss/").sum(axis=1), **style)
            (lines[row.key],) = quality.plot(validated["step"], validated[f"val/{metric}"], marker=".", **style)
    loss.set(xlabel="step", title="Training loss, each model's own", ylim=(0, None))
    quality.set(xlabel="step", title=f"{TITLES[metric]}, val", ylim=(0, 1.02))
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=columns, frameon=False, fontsize=8)
    return figure


def search_overview(search: Mapping[str, Any]) -> Figure:
    """The finished trials in order, each setting's importance, and the score along each setting."""
    trials, metric = search["trials"], f"{TITLES[search['metric']]}, val"
    values, keys = [trial["value"] for trial in trials], list(trials[0]["params"])
    figure = new_figure(11, 6)
    top, bottom = figure.subfigures(2, 1, squeeze=False)[:, 0]
    history, importance = top.subplots(1, 2)
    numbers = [trial["number"] for trial in trials]
    history.plot(numbers, values, "o")
    history.step(numbers, np.maximum.accumulate(values), where="post", color="C1")
    history.set(xlabel="trial", ylabel=metric)
    history.locator_params(axis="x", integer=True)
    importance.barh(list(search["importances"]), list(search["importances"].values()))
    importance.set(xlabel="importance" if search["importances"] else "no importances: all trials scored the same")
    importance.invert_yaxis()
    for axes, key in zip(bottom.subplots(1, len(keys), sharey=True, squeeze=False)[0], keys, strict=True):
        settings = [trial["params"][key] for trial in trials]
        axes.plot([str(value) if isinstance(value, bool) else value for value in settings], values, "o")
        axes.set_xlabel(key)
        if key in search["log_scale"]:
            axes.set_xscale("log")
            axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_formatter="")
    bottom.axes[0].set_ylabel(metric)
    return figure
