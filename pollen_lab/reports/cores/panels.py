"""Which taxa a diagram shows, in what order, and how wide each is on the common scale."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from pollen_lab.palaeo.counts.groups import LABELS, NOT_POLLEN
from pollen_lab.palaeo.counts.table import Counts

NARROWEST, GAP = 0.17, 0.05  # inches


@dataclass(frozen=True)
class Panel:
    taxon: str
    group: str
    width: float
    inches_per_unit: float
    tick: float  # in the values' units
    reduced: int  # how many times smaller than the common scale it is drawn


def lay_out(counts: Counts, peaks: pd.Series, max_taxa: int) -> tuple[list[Panel], int]:
    """The panels for taxa with these highest values, and how many rarer taxa are left out."""
    taxa = pd.DataFrame({"peak": peaks, "group": counts.groups, "outside": ~counts.in_sum})
    taxa = taxa[(taxa["peak"] > 0) & ((taxa["group"] != NOT_POLLEN) | ~taxa["outside"])]
    shown = taxa.nlargest(max_taxa, "peak")
    # The user's own groups follow the known ones of their side of the sum.
    order = {group: rank for rank, group in enumerate(dict.fromkeys([*LABELS, *counts.groups]))}
    shown = shown.assign(rank=shown["group"].map(order)).sort_values(
        ["outside", "rank", "peak"], ascending=[True, True, False]
    )

    # Algae or spores far more abundant than any pollen would squeeze it flat.
    largest = taxa["peak"][~taxa["outside"]].max()
    reduced = 10 ** np.ceil(np.log10(shown["peak"] / (2 * largest))).clip(lower=0).fillna(0).astype(int)
    drawn = shown["peak"] / reduced
    inches_per_unit = min((4.5 + 0.04 * len(shown)) / drawn.sum(), 2.2 / drawn.max())
    tick = float(MaxNLocator(1, steps=[1, 2, 5, 10]).tick_values(0, 0.16 / inches_per_unit)[1])
    panels = [
        Panel(taxon, group, max(peak * inches_per_unit, NARROWEST), inches_per_unit / factor, tick * factor, factor)
        for taxon, group, peak, factor in zip(shown.index, shown["group"], drawn, reduced, strict=True)
    ]
    return panels, len(taxa) - len(shown)
