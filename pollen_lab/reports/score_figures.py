"""The confusion matrix, precision-recall curves and example detections of one scored split."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from pollen_lab.evaluation.outcomes import Outcome, match
from pollen_lab.imaging.reading import read_image
from pollen_lab.imaging.tiles import rescale
from pollen_lab.reports.figures import new_figure

EXAMPLES = 6
EXAMPLE_PX = 900
MOST_NAMES = 30  # in one example; more would hide the grains
RIGHT, WRONG, MISSED = "#00a651", "#e4002b", "#ffb000"


def confusion_matrix(scores: Mapping[str, Any], split_name: str) -> Figure:
    names = [*scores["per_class"], "background"]
    counts = np.array(scores["confusion"])
    percent = 100 * counts / np.maximum(counts.sum(1, keepdims=True), 1)
    side = min(3.5 + 0.28 * len(names), 24)
    figure = new_figure(side + 1, side)
    axes = figure.subplots()
    figure.colorbar(axes.imshow(percent, cmap="Blues", vmin=0, vmax=100), label="% of the row", shrink=0.6)
    for row, column in np.argwhere(counts):
        colour = "white" if percent[row, column] > 55 else "black"
        axes.text(column, row, f"{percent[row, column]:.0f}", ha="center", va="center", fontsize=7, color=colour)
    axes.set_xticks(range(len(names)), names, rotation=60, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(names)), [f"{name} ({total})" for name, total in zip(names, counts.sum(1), strict=True)])
    axes.set(xlabel="predicted", ylabel="true", title=f"{split_name}, at confidence {scores['threshold']:g}")
    return figure


def precision_recall_curves(scores: Mapping[str, Any], split_name: str) -> Figure:
    figure = new_figure(10, 5)
    axes = figure.subplots()
    curves = scores["pr_curves"]
    recall = np.linspace(0, 1, 101)
    lines = [
        axes.plot(recall, curve, color=colormaps["tab10"](n % 10), linestyle=("-", "--", ":")[n // 10 % 3], lw=1)[0]
        for n, curve in enumerate(curves.values())
    ]
    names = [f"{taxon} {scores['per_class'][taxon]['map50']:.2f}" for taxon in curves]
    if curves:
        lines += axes.plot(recall, np.mean(list(curves.values()), axis=0), color="black", lw=2.5)
        names.append(f"mean {scores['map50']:.2f}")
        figure.legend(lines, names, loc="outside right center", frameon=False, ncols=math.ceil(len(names) / 26))
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02), title=f"{split_name}, at IoU 0.5")
    return figure


def example_detections(outcomes: Sequence[Outcome], scores: Mapping[str, Any], split_name: str) -> Figure:
    """Fields spread evenly through the split, not chosen by how well they came out."""
    shown = [outcomes[index] for index in np.unique(np.linspace(0, len(outcomes) - 1, EXAMPLES).astype(int))]
    columns = min(3, len(shown))
    rows = math.ceil(len(shown) / columns)
    figure = new_figure(4.2 * columns, 4.3 * rows + 0.3)
    figure.suptitle(f"{split_name}. Green: right. Red: wrong. Yellow: missed.")
    for number, outcome in enumerate(shown, 1):
        _draw_field(figure.add_subplot(rows, columns, number), outcome, list(scores["per_class"]), scores["threshold"])
    return figure


def _draw_field(axes: Axes, outcome: Outcome, taxa: Sequence[str], threshold: float) -> None:
    image = read_image(outcome.image)
    height, width = image.shape[:2]
    axes.imshow(rescale(image, min(1, EXAMPLE_PX / max(width, height))), extent=(0, width, height, 0))
    axes.set_title(outcome.image.name[:45], fontsize=8)
    axes.set_axis_off()
    found = outcome.found[outcome.found.scores >= threshold]
    matches = match(found, outcome.truth)
    for x1, y1, x2, y2 in np.delete(outcome.truth.boxes, matches[matches >= 0], axis=0):
        axes.add_patch(Rectangle((x1, y1), x2 - x1, y2 - y1, fill=False, color=MISSED, linestyle="--"))
    for (x1, y1, x2, y2), label, score, grain in zip(found.boxes, found.labels, found.scores, matches, strict=True):
        colour = RIGHT if grain >= 0 else WRONG
        axes.add_patch(Rectangle((x1, y1), x2 - x1, y2 - y1, fill=False, color=colour))
        if len(found) <= MOST_NAMES:
            tag = {"facecolor": colour, "pad": 0.6, "linewidth": 0}
            axes.text(
                x1, y1, f"{taxa[label]} {score:.2f}", fontsize=6, color="white", va="bottom", bbox=tag, clip_on=True
            )
