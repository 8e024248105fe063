"""From stage positions to pixels.

A stage's unit is rarely stated, its axes may run against the camera's, and µm/px is seldom exact. So the step along
each axis is measured on the pictures of neighbouring fields, and the stated scale serves only where they show nothing.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

PAIRS_TRIED = 24  # along each axis
FIELDS_TRIED = 1000  # whose neighbours are sought, so that time grows no faster than the fields
ENOUGH_AGREEING = 4
AGREEMENT = 0.04  # of a field's longer side
SHORTEST_STEP = 0.5  # of a field's side; a stated scale that gives less is taken to be wrong

Offset = Callable[[int, int], np.ndarray | None]  # of the second field against the first, in pixels


@dataclass(frozen=True)
class Placement:
    corners: np.ndarray  # (fields, 2) in pixels
    basis: str  # "measured", "stated", or "unknown" if along some axis the fields are only set apart


def place_fields(
    positions: np.ndarray, size: np.ndarray, stated_px_per_unit: float | None, offset: Offset, promise: np.ndarray
) -> Placement:
    """Fields with more `promise` are compared first."""
    pairs = [_neighbours(positions, axis, promise) for axis in (0, 1)]
    measured = [_measure(positions, pairs[axis], axis, offset, AGREEMENT * size.max()) for axis in (0, 1)]
    if len(measured[0]) and len(measured[1]):
        both = np.vstack(measured)
        return Placement(positions @ np.linalg.lstsq(both[:, :2], both[:, 2:], rcond=None)[0], "measured")
    axes, basis = np.eye(2) * (stated_px_per_unit or 0), "stated"
    for axis in (0, 1):
        if len(measured[axis]):
            axes[axis], basis = (measured[axis][:, 2:] / measured[axis][:, [axis]]).mean(0), "measured"
            axes[1 - axis] = np.eye(2)[abs(axes[axis]).argmin()] * np.hypot(*axes[axis])
    for axis in (0, 1):
        if pairs[axis] and not len(measured[axis]):
            step = min(positions[second, axis] - positions[first, axis] for first, second in pairs[axis])
            if (abs(axes[axis]) * step / size).max() < SHORTEST_STEP:
                across = abs(axes[1 - axis]).argmin() if len(measured[1 - axis]) else axis
                axes[axis], basis = np.eye(2)[across] * 2 * size.max() / step, "unknown"
    if not any(pairs) and not stated_px_per_unit:
        return Placement(np.arange(len(positions))[:, None] * 2.0 * size, "unknown")
    return Placement(positions @ axes, basis)


def _neighbours(positions: np.ndarray, axis: int, promise: np.ndarray) -> list[tuple[int, int]]:
    """Each field with the next one along the axis: the closest pairs first."""
    steps = {}
    for first in sorted(np.argsort(-promise, kind="stable")[:FIELDS_TRIED].tolist()):
        along, across = (positions - positions[first])[:, [axis, 1 - axis]].T
        ahead = np.flatnonzero(along > 4 * abs(across))
        if len(ahead):
            steps[first, int(ahead[along[ahead].argmin()])] = along[ahead].min()
    usual = np.quantile(list(steps.values()) or [1], 0.2, method="lower")
    pairs = [pair for pair, step in steps.items() if step > usual / 2]
    return sorted(pairs, key=lambda pair: (round(steps[pair] / usual), -promise[list(pair)].min()))[:PAIRS_TRIED]


def _measure(
    positions: np.ndarray, pairs: list[tuple[int, int]], axis: int, offset: Offset, tolerance: float
) -> np.ndarray:
    """Rows of a stage step's x and y and the pictures' offset, for the most pairs that agree. One match may be luck."""
    rows = agreeing = np.empty((0, 4))
    for first, second in pairs:
        if (found := offset(first, second)) is not None:
            rows = np.vstack([rows, [*(positions[second] - positions[first]), *found]])
            expected = rows[:, [axis]] * found / rows[-1, axis]
            agreeing = max(agreeing, rows[abs(rows[:, 2:] - expected).max(1) <= tolerance], key=len)
            if len(agreeing) >= ENOUGH_AGREEING:
                break
    return agreeing if len(agreeing) >= 2 or len(pairs) <= 2 else agreeing[:0]
