"""Shares of species down a core, with their intervals (Fig. 7 of the birch paper)."""

import logging
import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pollen_lab.core.errors import UserError
from pollen_lab.core.files import require_unused
from pollen_lab.morphometry.folder import MeasureFolder
from pollen_lab.palaeo.mixture.estimate import SCALE_ERROR, Status
from pollen_lab.palaeo.mixture.settings import UnmixSettings
from pollen_lab.palaeo.mixture.unmixing import Mixture, unmix
from pollen_lab.reports.cores.formats import save_for_print
from pollen_lab.reports.cores.size_densities import (
    SPECIES_COLOURS,
    core_height,
    draw_sizes,
    folder_of,
    measured_sizes,
    sample_axis,
)
from pollen_lab.reports.figures import new_figure

log = logging.getLogger(__name__)

_NAMED = 8  # samples in one message


def unmix_core(sizes: Path, out: Path, settings: UnmixSettings) -> Mixture:
    """The work of `pollen-lab unmix`."""
    require_unused(out)
    if not (settings.references or settings.species):
        _require_birch(folder_of(sizes))
    mixture = unmix(measured_sizes(sizes, settings.samples, settings.pool_cm), settings)
    _report(mixture)
    save_for_print(draw_sizes(mixture.sizes, mixture.references), out, "sizes")
    if mixture.species["share"].count():
        save_for_print(draw_shares(mixture), out, "shares")
    mixture.save(out)
    return mixture


def _require_birch(measured: MeasureFolder) -> None:
    """Alder and hazel have a birch's size, so no fit would show the mistake."""
    taxon = measured.record().taxon if measured.exists else None
    if taxon and not taxon.casefold().startswith(("bet", "bir")):
        raise UserError(
            f"{measured.path} holds sizes of {taxon}, and the built-in references are of birch. Give --references, "
            "or if these grains are birch, --species nana,pendula,pubescens."
        )


def _report(mixture: Mixture) -> None:
    for status, samples in mixture.samples[mixture.samples["status"] != Status.OK].groupby("status"):
        names, first = samples["sample"], samples.iloc[0]
        listed = ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED} more" if len(names) > _NAMED else "")
        log.warning("%s: %s.\n  %s: %s", status.capitalize(), listed, first["sample"], first["note"])
    if (mixture.samples["status"] == Status.MISFIT).any():
        log.warning("For a misfit, check the scale, the unit and the medium, and whether a species is missing.")
    for caution in mixture.cautions:
        log.warning(caution)
    if not np.isnan(mixture.scale_shift):
        log.info(_scale_note(mixture))


def _scale_note(mixture: Mixture) -> str:
    return (
        f"A scale that is off by {SCALE_ERROR:.0%} moves a share by {100 * mixture.scale_shift:.0f} percentage points "
        "in the median sample. The intervals leave that out."
    )


def draw_shares(mixture: Mixture) -> Figure:
    """A panel for each species, and one for each total of several."""
    table = mixture.references.table
    single = set(table["group"].drop_duplicates(keep=False))
    species = mixture.species.groupby("species", sort=False)
    panels = [(name, rows, colour) for (name, rows), colour in zip(species, SPECIES_COLOURS, strict=False)]
    panels += [(name, rows, "0.25") for name, rows in mixture.groups.groupby("group", sort=False) if name not in single]
    groups = dict(zip(table["species"], table["group"], strict=True))

    width = 1.6 + 1.7 * len(panels)
    figure = new_figure(width, core_height(len(mixture.samples)) + 0.5)
    all_axes = figure.subplots(1, len(panels), sharey=True)
    levels, _ = sample_axis(all_axes[0], mixture.samples, headroom=0.6)
    for axes, (name, rows, colour) in zip(all_axes, panels, strict=True):
        _draw_panel(axes, rows, levels, colour)
        title = textwrap.wrap(name, 20, max_lines=3, placeholder="…")
        kind = groups.get(name, "total")
        axes.set_title("\n".join([*title, f"({kind[:20]})"] if kind else title), fontsize=9)
    notes = [
        f"By {mixture.measure}. Lines: 95% intervals. Open dots: a small sample or a poor fit. Crosses: no shares.",
        f"Pale bands: the shares if lengths were {SCALE_ERROR:.0%} smaller or larger.",
        *mixture.cautions,
    ]
    figure.supxlabel(textwrap.fill(" ".join(notes), int(15 * width)), fontsize=7.5, color="0.3")
    return figure


def _draw_panel(axes: Axes, rows: pd.DataFrame, levels: np.ndarray, colour: str) -> None:
    share, low, high = (100 * rows[column].to_numpy() for column in ("share", "lo95", "hi95"))
    moved = 100 * rows.filter(regex="^share").to_numpy()
    size = min(4.5, max(300 / len(levels), 1))
    axes.hlines(levels, moved.min(axis=1), moved.max(axis=1), color=colour, alpha=0.18, linewidth=1.4 * size)
    axes.hlines(levels, low, high, color=colour, linewidth=size / 4)
    sound = (rows["status"] == Status.OK).to_numpy()
    for shown, face in ((sound, colour), (~sound, "white")):
        axes.plot(share[shown], levels[shown], "o", color=colour, markerfacecolor=face, markersize=size)
    missing = levels[np.isnan(share)]
    axes.plot(np.full(len(missing), 50), missing, "x", color="0.6", markersize=size)
    axes.set(xlim=(-4, 104), xticks=[0, 50, 100], xlabel="Share (%)")
