"""The vertical axis of a diagram, and a sheet to draw panels along it in inches."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from pollen_lab.core.errors import UserError
from pollen_lab.palaeo.counts.table import Counts

FONT = 7.5
LETTER = 0.56 * FONT / 72  # inches: the usual width of a letter


@dataclass(frozen=True)
class Strata:
    """A diagram's frame within `axes`, whose data units are inches from the figure's top left."""

    axes: Axes
    top: float
    height: float
    levels: np.ndarray  # each sample's depth, age or number

    @property
    def bottom(self) -> float:
        return self.top + self.height

    @property
    def y(self) -> np.ndarray:
        return self.place(self.levels)

    def place(self, levels: np.ndarray) -> np.ndarray:
        low, span = self.levels.min(), np.ptp(self.levels)
        share = (levels - low) / span if span else np.full(len(levels), 0.5)
        return self.top + 0.06 + share * (self.height - 0.12)

    def lines(self, segments: list, **style: Any) -> None:
        style = {"colors": "black", "linewidths": 0.5, **style}
        self.axes.add_collection(LineCollection(segments, **style), autolim=False)

    def text(self, x: float, y: float, text: str, **style: Any) -> None:
        style = {"fontsize": FONT, "ha": "center", "va": "center", **style}
        self.axes.text(x, y, text, **style)

    def heading(self, x: float, text: str, **style: Any) -> None:
        self.text(x + 0.04, self.top - 0.04, text, rotation=50, rotation_mode="anchor", ha="left", va="center", **style)

    def frame(self, left: float, width: float, ticks: dict[float, str]) -> None:
        """A panel's left and bottom edges, with ticks at these distances from its left."""
        edges = [[(left, self.top), (left, self.bottom), (left + width, self.bottom)]]
        self.lines(edges + [[(left + at, self.bottom), (left + at, self.bottom + 0.035)] for at in ticks])
        for at, label in ticks.items():
            if label:
                self.text(left + at, self.bottom + 0.06, label, va="top", fontsize=FONT - 1)

    def scale(self, x: float, ticks: dict[float, str], title: str) -> None:
        """A vertical scale at `x`, with ticks at these heights."""
        self.lines([[(x, self.top), (x, self.bottom)], *([(x - 0.04, y), (x, y)] for y in ticks)])
        for y, label in ticks.items():
            self.text(x - 0.06, y, label, ha="right")
        self.text(x - label_width(ticks) - 0.17, self.top + self.height / 2, title, rotation=90, fontsize=FONT + 1)


def label_width(ticks: dict[float, str]) -> float:
    return 1.12 * LETTER * max(map(len, ticks.values()), default=0)


def levels_of(counts: Counts, by_age: bool) -> np.ndarray:
    if by_age and counts.samples["age"].isna().any():
        raise UserError("--by-age needs an age for every sample. Give --ages, with a model that covers them all.")
    column = "age" if by_age else counts.axis
    return counts.samples[column].to_numpy() if column else np.arange(float(len(counts.samples)))


def vertical_scales(counts: Counts, levels: np.ndarray, by_age: bool) -> list[tuple[str, np.ndarray, list[str]]]:
    """The title, the ticks' levels and the ticks' labels of each scale that the samples allow."""
    samples = counts.samples
    if counts.axis is None and not by_age:
        shown = slice(None, None, 1 + len(levels) // 35)
        return [("Sample", levels[shown], [name[:24] for name in samples["sample"][shown]])]
    scales = []
    for column, title in (("age", "Age (cal yr BP)"), ("depth", "Depth (cm)")):
        known = samples[column].notna().to_numpy()
        if not known.any():
            continue
        values = np.maximum.accumulate(samples[column].to_numpy()[known])
        ticks = np.asarray(MaxNLocator(11, steps=[1, 2, 5, 10]).tick_values(values[0], values[-1]))
        ticks = ticks[(ticks >= values[0]) & (ticks <= values[-1])] if np.ptp(values) else values[:1]
        places = np.interp(ticks, values, levels[known])
        clear = np.diff(places, prepend=-np.inf) > np.ptp(levels) / 45  # ticks bunch up at a hiatus
        scales.append((title, places[clear], [f"{tick:,g}" for tick in ticks[clear]]))
    return scales
