"""How a core is cut into sections, around its hiatuses and slumps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pollen_lab.core.errors import UserError

MAX_SECTIONS = 2000


@dataclass(frozen=True)
class Sections:
    """`knots` are depths with the slumps cut out. A hiatus is two knots at one depth."""

    knots: np.ndarray
    slumps: np.ndarray  # [slump, (top, bottom)]

    def locate(self, depths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The section of each depth, and how far down it. The depth of a hiatus belongs to the sediment above."""
        cut = without_slumps(depths, self.slumps)
        section = np.clip(np.searchsorted(self.knots, cut) - 1, 0, len(self.knots) - 2)
        return section, (cut - self.knots[section]) / np.diff(self.knots)[section]

    def ages(self, knot_ages: np.ndarray, depths: np.ndarray) -> np.ndarray:
        """From `[..., knot]` to `[..., depth]`."""
        section, fraction = self.locate(depths)
        return knot_ages[..., section] * (1 - fraction) + knot_ages[..., section + 1] * fraction


def without_slumps(depths: np.ndarray, slumps: np.ndarray) -> np.ndarray:
    return depths - (np.clip(depths[:, None], slumps[:, 0], slumps[:, 1]) - slumps[:, 0]).sum(axis=1)


def inside_slump(depths: np.ndarray, slumps: np.ndarray) -> np.ndarray:
    return np.asarray(((depths[:, None] > slumps[:, 0]) & (depths[:, None] < slumps[:, 1])).any(axis=1))


def cut_sections(
    top: float, bottom: float, thick: float, hiatuses: Sequence[float], slumps: Sequence[tuple[float, float]]
) -> Sections:
    """Sections of `thick` from the top and from each hiatus. As in rbacon, the last one or two overshoot the bottom."""
    spans = np.array(sorted(slumps), dtype=float).reshape(-1, 2)
    if not (np.diff(spans.ravel()) > 0).all() or ((spans < top) | (spans > bottom)).any():
        raise UserError(f"Slumps must run downwards, lie apart, and be within the core ({top:g} to {bottom:g} cm).")
    breaks = without_slumps(np.array([top, *sorted(hiatuses), bottom], dtype=float), spans)
    if not (np.diff(breaks) > 0).all():
        raise UserError(f"Hiatuses must differ, and lie within the core's sediment ({top:g} to {bottom:g} cm).")
    if (breaks[-1] - top) / thick > MAX_SECTIONS:
        enough = math.ceil((breaks[-1] - top) / MAX_SECTIONS)
        raise UserError(f"The core would have over {MAX_SECTIONS} sections, the limit. Give --thick {enough} or more.")
    closed = [np.append(np.arange(upper, lower - 1e-6, thick), lower) for upper, lower in pairwise(breaks[:-1])]
    last_count = int((math.ceil(breaks[-1]) - math.floor(breaks[-2])) / thick) + 2
    return Sections(np.concatenate([*closed, breaks[-2] + thick * np.arange(last_count + 1)]), spans)
