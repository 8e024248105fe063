"""Grain sizes down a core, as a density for each sample (Figs. 6 and 8 of the birch paper)."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pollen_lab.core.files import require_unused
from pollen_lab.morphometry.folder import MeasureFolder
from pollen_lab.palaeo.mixture.estimate import MIN_GRAINS
from pollen_lab.palaeo.mixture.model import normal_density
from pollen_lab.palaeo.mixture.references import References
from pollen_lab.palaeo.mixture.settings import MEASURES
from pollen_lab.palaeo.mixture.sizes import Sizes, read_sizes
from pollen_lab.reports.cores.formats import save_for_print
from pollen_lab.reports.figures import new_figure

SPECIES_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#8a9a2b", "#44508c")
_STEPS = 160  # along the size axis


def draw_core_sizes(sizes: Path, out: Path, samples: Path | None = None, pool_cm: float | None = None) -> None:
    """The work of `pollen-lab unmix --sizes-only`, which needs no references."""
    require_unused(out)
    save_for_print(draw_sizes(measured_sizes(sizes, samples, pool_cm)), out, "sizes")


def folder_of(sizes: Path) -> MeasureFolder:
    return MeasureFolder(sizes if sizes.is_dir() else sizes.parent)


def measured_sizes(sizes: Path, samples: Path | None, pool_cm: float | None) -> Sizes:
    """What `measure` wrote may pass the limit for a table."""
    return read_sizes(sizes, samples, pool_cm, limited=not folder_of(sizes).exists)


def core_height(samples: int) -> float:
    """In inches."""
    return float(np.clip(2.2 + 0.17 * samples, 3, 10))


def sample_axis(axes: Axes, samples: pd.DataFrame, headroom: float) -> tuple[np.ndarray, float]:
    """Sets depths, or else names, down the side. Gives each sample's level, and the usual step between two."""
    by_depth = "depth" in samples and samples["depth"].notna().all() and samples["depth"].is_unique and len(samples) > 1
    levels = samples["depth"].to_numpy() if by_depth else np.arange(float(len(samples)))
    step = float(np.median(np.diff(levels))) if by_depth else 1.0
    if not by_depth:
        shown = slice(None, None, 1 + len(levels) // 60)
        axes.set_yticks(levels[shown], [name[:32] for name in samples["sample"][shown]])
    margin = max(step, np.ptp(levels) / 70)
    axes.set(
        ylabel="Depth (cm)" if by_depth else "Sample", ylim=(levels[-1] + margin / 2, levels[0] - headroom * margin)
    )
    return levels, step


def draw_sizes(sizes: Sizes, references: References | None = None) -> Figure:
    figure = new_figure(2.6 + 3.1 * len(sizes.measures), core_height(len(sizes.samples)))
    *panels, grains = figure.subplots(
        1, len(sizes.measures) + 1, sharey=True, width_ratios=[4] * len(sizes.measures) + [1]
    )
    levels, step = sample_axis(panels[0], sizes.samples, headroom=2)
    for axes, measure in zip(panels, sizes.measures, strict=True):
        means = references.model(measure).means if references and measure in references.measures else np.empty(0)
        _draw_densities(axes, sizes.by_sample(measure), levels, 1.8 * max(step, np.ptp(levels) / 70), means)
        axes.set_xlabel(MEASURES[measure])
    if references:
        names = [name[:40] for name in references.species]
        lines = [Line2D([], [], color=colour, linestyle="dashed") for colour in SPECIES_COLOURS[: len(names)]]
        figure.legend(lines, names, loc="outside upper center", ncols=min(len(names), 3), frameon=False)
    counts = [len(sample) for sample in sizes.by_sample(sizes.measures[0])]
    grains.hlines(levels, 0, counts, color="0.45", linewidth=min(4, 300 / len(levels)))
    grains.set(xlabel="Grains", xlim=0)
    return figure


def _draw_densities(
    axes: Axes, samples: list[np.ndarray], levels: np.ndarray, height: float, means: np.ndarray
) -> None:
    """The tallest reaches `height`. A sample with too few grains for a density shows them one by one."""
    ends = [*np.quantile(np.concatenate(samples), [0.03, 0.97]), *means]
    reach = max(0.3 * np.ptp(ends), 0.1 * max(ends))
    edges = np.linspace(max(min(ends) - reach, 0), max(ends) + reach, _STEPS + 1)
    grid = (edges[1:] + edges[:-1]) / 2
    pairs = list(zip(levels, samples, strict=True))
    curves = {level: _density(sizes, edges, grid) for level, sizes in pairs if len(sizes) >= MIN_GRAINS}
    tallest = max((curve.max() for curve in curves.values()), default=0) or 1
    x = [edges[0], *grid, edges[-1]]
    shapes = [np.column_stack([x, level - np.pad(curve, 1) * height / tallest]) for level, curve in curves.items()]
    line = 0.5 if len(shapes) < 150 else 0.15
    axes.add_collection(PolyCollection(shapes, facecolors="#d5dde3", edgecolors="0.2", linewidths=line), autolim=False)
    if few := [(size, level) for level, sizes in pairs if level not in curves for size in sizes]:
        axes.plot(*np.transpose(few), "|", markersize=4, color="0.2", markeredgewidth=0.6)
    for mean, colour in zip(means, SPECIES_COLOURS, strict=False):
        axes.axvline(mean, color=colour, linewidth=1.1, linestyle="dashed")
    axes.set_xlim(edges[0], edges[-1])


def _density(sizes: np.ndarray, edges: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """With Silverman's bandwidth, as in the paper's plots."""
    spread = min(sizes.std(), np.ptp(np.quantile(sizes, [0.25, 0.75])) / 1.34)
    bandwidth = max(0.9 * spread * len(sizes) ** -0.2, grid[1] - grid[0])
    kernel = normal_density(np.arange(1 - _STEPS, _STEPS) * (grid[1] - grid[0]), np.array(bandwidth))
    return np.convolve(kernel, np.histogram(sizes, edges)[0], "valid") / len(sizes)
