"""Manual against automatic counts: paired diagrams, the error heat map (Fig. 22), and agreement by taxon and sample."""

import logging
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from pollen_lab.core.files import require_unused
from pollen_lab.palaeo.age.model import read_age_model
from pollen_lab.palaeo.comparison import Comparison, compare
from pollen_lab.palaeo.counts.table import CountOptions, read_counts
from pollen_lab.palaeo.counts.taxa import describe_sum
from pollen_lab.reports.cores.diagram import draw_diagrams
from pollen_lab.reports.cores.formats import save_for_print
from pollen_lab.reports.cores.style import DiagramStyle
from pollen_lab.reports.figures import new_figure

log = logging.getLogger(__name__)


def compare_counts(
    manual: Path,
    auto: Path,
    out: Path,
    options: CountOptions | None = None,
    ages: Path | None = None,
    style: DiagramStyle | None = None,
) -> Comparison:
    """The work of `pollen-lab compare`. `options` apply to both tables."""
    require_unused(out)
    style = style or DiagramStyle()
    model = read_age_model(ages) if ages else None
    result = compare(read_counts(manual, options), read_counts(auto, options), style.values, model, style.zones)
    taxa = result.taxa.set_index("taxon")[["manual_mean", "auto_mean"]].max(axis=1)
    shown = taxa[taxa > 0].nlargest(style.max_taxa).index.tolist()
    figures = {
        "diagrams": draw_diagrams({"A  Manual": result.manual, "B  Automatic": result.auto}, style),
        "errors": draw_errors(result, shown),
        "agreement": draw_agreement(result, shown),
    }
    log.info(describe_sum(result.manual.counts.taxa))
    for name, figure in figures.items():
        save_for_print(figure, out, name)
    result.save(out)
    return result


def _sample_ticks(result: Comparison) -> tuple[np.ndarray, list[str], str]:
    rows = np.arange(0, len(result.samples), 1 + len(result.samples) // 45)
    samples = result.samples.iloc[rows]
    if result.manual.counts.axis == "depth":
        return rows, [f"{depth:g}" for depth in samples["depth"]], "Depth (cm)"
    return rows, [name[:24] for name in samples["sample"]], "Sample"


def _short(taxa: list[str]) -> list[str]:
    return [name.replace("_", " ")[:32] for name in taxa]


def draw_errors(result: Comparison, taxa: list[str]) -> Figure:
    rows, labels, title = _sample_ticks(result)
    figure = new_figure(max(2.4 + 0.22 * len(taxa), 6), max(2.2 + 0.2 * len(rows), 4))
    axes = figure.subplots()
    colours = matplotlib.colormaps["RdBu_r"].with_extremes(bad="0.7")
    image = axes.imshow(result.errors[taxa], cmap=colours, vmin=-1, vmax=1, aspect="auto", interpolation="none")
    down, across = np.nonzero(result.exceeds[taxa].to_numpy())
    axes.scatter(across, down, s=14, c="black", edgecolors="white", linewidths=0.5)
    axes.set_xticks(range(len(taxa)), _short(taxa), rotation=50, ha="right", rotation_mode="anchor")
    axes.set_yticks(rows, labels)
    axes.set_ylabel(title)
    axes.set_title(
        f"Relative error of the {result.values} values\nDots: shares that differ by more than counting error",
        fontsize=9,
    )
    figure.colorbar(image, label="(auto − manual) / (auto + manual)", aspect=30, pad=0.02)
    return figure


def draw_agreement(result: Comparison, taxa: list[str]) -> Figure:
    figure = new_figure(9.5, max(1.2 + 0.17 * len(taxa), 4.5))
    bias, concordance, samples = figure.subplots(1, 3)
    by_taxon, places = result.taxa.set_index("taxon").loc[taxa], np.arange(len(taxa))
    bias.barh(places, by_taxon["bias"], color=np.where(by_taxon["bias"] > 0, "#c8553d", "#2a7fba"))
    bias.axvline(0, color="black", linewidth=0.5)
    bias.set_yticks(places, _short(taxa))
    bias.set(xlabel=f"Mean auto − manual ({result.manual.quantity(result.values).unit})", title="Bias")
    concordance.barh(places, by_taxon["concordance"], color="#66707a")
    concordance.set(
        yticks=[], xlim=(min(0, by_taxon["concordance"].min()), 1), xlabel="Lin's coefficient", title="Concordance"
    )
    for axes in (bias, concordance):
        axes.set_ylim(len(taxa) - 0.5, -0.5)

    places = np.arange(len(result.samples))
    samples.barh(places, result.samples["squared_chord_by_chance"], 1, color="0.85", label="95% by counting error")
    samples.plot(result.samples["squared_chord"], places, "o", color="black", markersize=3, label="Found")
    rows, labels, title = _sample_ticks(result)
    samples.set_yticks(rows, labels)
    samples.set(ylim=(len(places) - 0.5, -0.5), xlim=0, ylabel=title, xlabel="Squared chord", title="Dissimilarity")
    figure.legend(loc="outside lower right", ncols=2, frameon=False)
    return figure
