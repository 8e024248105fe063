"""Loss and metric curves from a run's history."""

import pandas as pd
from matplotlib.figure import Figure

from pollen_lab.reports.figures import new_figure

METRIC_TITLES = {"precision": "Precision", "recall": "Recall", "f1": "F1", "map50": "mAP50", "map50_95": "mAP50-95"}


def loss_curves(history: pd.DataFrame) -> Figure:
    terms = [column.removeprefix("train_loss/") for column in history if column.startswith("train_loss/")]
    figure = new_figure(11, 2.8)
    for axes, term in zip(figure.subplots(1, len(terms), squeeze=False)[0], terms, strict=True):
        for split, marker in (("train", "."), ("val", "o")):
            rows = history.dropna(subset=f"{split}_loss/{term}")
            axes.plot(rows["epoch"], rows[f"{split}_loss/{term}"], marker=marker, markersize=3, label=split)
        axes.set(title=f"{term} loss", xlabel="epoch", ylim=(0, None))
    axes.legend(frameon=False)
    return figure


def metric_curves(history: pd.DataFrame) -> Figure:
    rows = history.dropna(subset="val/map50")
    figure = new_figure(11, 2.6)
    for axes, (name, title) in zip(figure.subplots(1, len(METRIC_TITLES)), METRIC_TITLES.items(), strict=True):
        axes.plot(rows["epoch"], rows[f"val/{name}"], marker="o", markersize=3, color="C1", clip_on=False)
        axes.set(title=f"{title}, val", xlabel="epoch", ylim=(0, 1), xlim=(0, None))
    return figure
