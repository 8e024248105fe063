"""CONISS zones (Grimm 1987), and how many of them the broken stick supports (Bennett 1996)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Tree:
    """Step `i` joins the clusters on either side of boundary `joins[i]`, which lies below that sample."""

    joins: np.ndarray
    heights: np.ndarray  # the total sum of squares within clusters after each step

    def boundaries(self, zones: int) -> np.ndarray:
        """The last sample above each boundary between this many zones."""
        return np.sort(self.joins[::-1][: zones - 1])

    def broken_stick(self) -> pd.DataFrame:
        """The fall in the sum of squares from each further zone, and the fall expected by chance."""
        steps = len(self.heights)
        expected = np.cumsum(1 / np.arange(steps, 0, -1))[::-1] * self.heights[-1:] / steps
        falls = np.diff(self.heights, prepend=0)[::-1]
        return pd.DataFrame({"zones": np.arange(2, steps + 2), "fall": falls, "broken_stick": expected})

    def supported_zones(self) -> int:
        stick = self.broken_stick()
        return 1 + int(np.cumprod(stick["fall"] > stick["broken_stick"] + 1e-12).sum())


def coniss(percentages: np.ndarray) -> Tree:
    """Ward's clustering of neighbouring samples, on the square roots of their proportions."""
    means = list(np.sqrt(percentages / 100))
    sizes = [1] * len(means)
    open_boundaries = list(range(len(means) - 1))

    def cost(upper: int) -> float:
        weight = sizes[upper] * sizes[upper + 1] / (sizes[upper] + sizes[upper + 1])
        return weight * float(((means[upper] - means[upper + 1]) ** 2).sum())

    costs = [cost(upper) for upper in open_boundaries]
    joins, rises = [], []
    while costs:
        upper = costs.index(min(costs))
        joins.append(open_boundaries.pop(upper))
        rises.append(costs.pop(upper))
        pair = slice(upper, upper + 2)
        means[pair], sizes[pair] = [np.average(means[pair], axis=0, weights=sizes[pair])], [sum(sizes[pair])]
        for neighbour in range(max(upper - 1, 0), min(upper + 1, len(costs))):
            costs[neighbour] = cost(neighbour)
    return Tree(np.array(joins, dtype=int), np.cumsum(rises))
