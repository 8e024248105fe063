"""The right of a diagram: zones, the CONISS dendrogram and the broken stick."""

import numpy as np
from matplotlib.ticker import MaxNLocator

from pollen_lab.palaeo.profile import Profile
from pollen_lab.reports.cores.strata import FONT, Strata

ZONATION_WIDTH = 2.75
_TREE_WIDTH, _STICK_SIZE, _STICK = 0.95, 0.9, "#c8553d"


def draw_zonation(strata: Strata, left: float, right: float, profile: Profile) -> None:
    """Zone lines cross the panels from `left` to `right`; the rest stands after them. Zone 1 is the oldest."""
    y = strata.y[profile.zoned]
    last = profile.tree.boundaries(profile.zones)
    lines = (y[last] + y[last + 1]) / 2
    strata.lines([[(left, level), (right + 0.36, level)] for level in lines], linestyles="dashed", colors="0.15")
    edges = np.array([strata.top, *lines, strata.bottom])
    for index, middle in enumerate((edges[:-1] + edges[1:]) / 2):
        strata.text(right + 0.22, middle, str(profile.zones - index))
    strata.heading(right + 0.18, "Zone")
    if profile.tree.heights[-1] > 0:
        _draw_tree(strata, right + 0.42, profile)
        _draw_stick(strata, right + 0.75 + _TREE_WIDTH, profile)


def _draw_tree(strata: Strata, left: float, profile: Profile) -> None:
    tree = profile.tree
    scale = _TREE_WIDTH / tree.heights[-1]
    tips = [(left, level) for level in strata.y[profile.zoned]]
    open_boundaries = list(range(len(tips) - 1))
    brackets = []
    for join, height in zip(tree.joins, tree.heights, strict=True):
        position = open_boundaries.index(join)
        open_boundaries.pop(position)
        upper, lower = tips[position : position + 2]
        x = left + height * scale
        brackets.append([upper, (x, upper[1]), (x, lower[1]), lower])
        tips[position : position + 2] = [(x, (upper[1] + lower[1]) / 2)]
    strata.lines(brackets)
    ticks = MaxNLocator(3, steps=[1, 2, 5, 10]).tick_values(0, tree.heights[-1])
    strata.frame(left, _TREE_WIDTH, {tick * scale: f"{tick:g}" for tick in ticks if tick <= tree.heights[-1]})
    strata.heading(left + 0.3, "CONISS")
    strata.text(left + _TREE_WIDTH / 2, strata.bottom + 0.3, "Sum of squares", va="top", fontsize=FONT - 0.5)


def _draw_stick(strata: Strata, left: float, profile: Profile) -> None:
    stick = profile.tree.broken_stick().head(max(9, profile.zones + 3))
    top = strata.bottom - 1.5 * _STICK_SIZE
    x = left + np.linspace(0.06, _STICK_SIZE, len(stick))
    highest = stick[["fall", "broken_stick"]].max(axis=None)
    for row, (column, name, colour) in enumerate(
        [("fall", "This core", "black"), ("broken_stick", "Broken stick", _STICK)]
    ):
        y = strata.bottom - stick[column] / highest * (strata.bottom - top)
        strata.axes.plot(x, y, color=colour, linewidth=0.7, marker="." if column == "fall" else "", markersize=3)
        strata.text(left + _STICK_SIZE, top + 0.13 * row, name, color=colour, ha="right", fontsize=FONT - 1)
    shown = slice(None, None, 1 + len(stick) // 6)
    small = Strata(strata.axes, top, strata.bottom - top, strata.levels)
    small.frame(left, _STICK_SIZE, dict(zip(x[shown] - left, stick["zones"][shown].astype(str), strict=True)))
    strata.text(left - 0.1, (top + strata.bottom) / 2, "Fall in sum of squares", rotation=90, fontsize=FONT - 1)
    strata.text(left + _STICK_SIZE / 2, strata.bottom + 0.3, "Zones", va="top", fontsize=FONT - 0.5)
