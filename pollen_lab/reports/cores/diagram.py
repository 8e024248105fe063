"""The stratigraphic diagram (Fig. 21 of the Pollen-YOLO paper)."""

import itertools
import logging
import textwrap
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pollen_lab.core.files import require_unused
from pollen_lab.palaeo.age.model import read_age_model
from pollen_lab.palaeo.counts.groups import UNGROUPED
from pollen_lab.palaeo.counts.table import CountOptions, read_counts
from pollen_lab.palaeo.counts.taxa import describe_sum, label
from pollen_lab.palaeo.profile import Profile, analyse
from pollen_lab.reports.cores.formats import save_for_print
from pollen_lab.reports.cores.panels import GAP, Panel, lay_out
from pollen_lab.reports.cores.strata import FONT, LETTER, Strata, label_width, levels_of, vertical_scales
from pollen_lab.reports.cores.style import DiagramStyle
from pollen_lab.reports.cores.zonation import ZONATION_WIDTH, draw_zonation

log = logging.getLogger(__name__)

_COLOURS = {"TRSH": "#1b7a4b", "UPHE": "#e0a010", "VACR": "#8c5a2b", "AQVP": "#2a7fba", UNGROUPED: "#66707a"}
_MORE_COLOURS = ("#a05195", "#56b4a9", "#c8553d", "#8a9a2b", "#44508c", "#b99ad0")
_HIGHER_RANKS = ("eae", "atae", "itae", "ferae", "osae", "florae", "ales", "opsida", "phyta")
_HEIGHT, _SUMMARY_WIDTH = 4.3, 0.8


def diagram_core(
    counts: Path,
    out: Path,
    options: CountOptions | None = None,
    ages: Path | None = None,
    style: DiagramStyle | None = None,
) -> Profile:
    """The work of `pollen-lab diagram`."""
    require_unused(out)
    style = style or DiagramStyle()
    profile = analyse(read_counts(counts, options), read_age_model(ages) if ages else None, style.zones)
    figure = draw_diagrams({"": profile}, style)
    log.info("%s\nTo change this, edit %s and give it to --taxa.", describe_sum(profile.counts.taxa), out / "taxa.csv")
    profile.save(out)
    save_for_print(figure, out, "diagram")
    return profile


def draw_diagrams(profiles: Mapping[str, Profile], style: DiagramStyle) -> Figure:
    """One diagram under another, by title. They share their samples, their taxa and one scale."""
    first = next(iter(profiles.values()))
    peaks = pd.concat([profile.quantity(style.values).value for profile in profiles.values()]).max()
    panels, left_out = lay_out(first.counts, peaks, style.max_taxa)
    spare = itertools.cycle(_MORE_COLOURS)
    colours = {group: _COLOURS.get(group) or next(spare) for group in dict.fromkeys(first.counts.groups)}
    levels = levels_of(first.counts, style.by_age)
    headroom = 0.3 + 0.77 * LETTER * max(20, *(len(_heading(panel)) for panel in panels))

    figure = Figure()
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    top = width = 0.0
    for title, profile in profiles.items():
        strata = Strata(axes, top + headroom, _HEIGHT, levels)
        if title:
            strata.text(0.1, strata.top - 0.45, title, ha="left", fontsize=FONT + 3, weight="bold")
        left = _draw_scales(strata, profile, style.by_age)
        right = _draw_taxa(strata, left, profile, panels, colours, style)
        _draw_summary(strata, right + 0.15, profile, colours)
        right += 0.15 + _SUMMARY_WIDTH
        width = max(width, right + 0.7)
        if len(profile.zoned) > 2:
            draw_zonation(strata, left, right, profile)
            width = max(width, right + ZONATION_WIDTH)
        top = strata.bottom + 0.75
    note = textwrap.fill(_footnote(profiles, style, left_out), int((width - left) / LETTER))
    strata.text(left, top, note, ha="left", va="top", fontsize=FONT - 0.5, color="0.3")
    height = top + 0.13 * (note.count("\n") + 2)
    figure.set_size_inches(width, height)
    axes.set(xlim=(0, width), ylim=(height, 0))
    return figure


def _heading(panel: Panel) -> str:
    name = panel.taxon.replace("_", " ")
    return (name if len(name) <= 42 else name[:41] + "…") + (f" (1/{panel.reduced} scale)" if panel.reduced > 1 else "")


def _draw_scales(strata: Strata, profile: Profile, by_age: bool) -> float:
    x = 0.0
    for title, levels, labels in vertical_scales(profile.counts, strata.levels, by_age):
        ticks = dict(zip(strata.place(levels), labels, strict=True))
        x += label_width(ticks) + 0.34
        strata.scale(x, ticks, title)
    return x + 0.08


def _draw_taxa(
    strata: Strata, left: float, profile: Profile, panels: list[Panel], colours: dict[str, str], style: DiagramStyle
) -> float:
    quantity = profile.quantity(style.values)
    power = 1000 ** max(int(np.log10(min(panel.tick for panel in panels)) // 3), 0)
    x = left
    for group, members in itertools.groupby(panels, lambda panel: panel.group):
        start = x
        for panel in members:
            reach = quantity.value[panel.taxon].to_numpy() * panel.inches_per_unit
            _draw_curve(strata, x, reach, colours[group], panel.width, style.exaggeration, _is_series(profile))
            steps = np.arange(1, int(panel.width / panel.inches_per_unit / panel.tick + 1e-6) + 1) * panel.tick
            every = 1 + int(
                LETTER * (len(f"{steps.max(initial=0) / power:g}") + 0.7) / (panel.tick * panel.inches_per_unit)
            )
            ticks = {
                step * panel.inches_per_unit: "" if number % every else f"{step / power:g}"
                for number, step in enumerate(steps, 1)
            }
            strata.frame(x, panel.width, {0: ""} | ticks)
            strata.heading(x, _heading(panel), style="italic" if _is_genus(panel.taxon) else "normal")
            x += panel.width + GAP
        strata.lines(
            [[(start, strata.bottom + 0.24), (x - GAP, strata.bottom + 0.24)]], colors=colours[group], linewidths=2.5
        )
        name = textwrap.fill(
            label(group), max(int((x - start) / LETTER), 9), max_lines=2, placeholder="…", break_long_words=False
        )
        x = max(x, start + LETTER * max(map(len, name.split("\n")))) + GAP
        strata.text(start, strata.bottom + 0.3, name, ha="left", va="top", fontsize=FONT - 0.5)
    name = {"percent": "Share of the pollen sum"}.get(style.values, style.values.capitalize())
    unit = quantity.unit if power == 1 else f"{power:,} {quantity.unit}"
    title = f"{name} ({unit}); a tick is {min(panel.tick for panel in panels) / power:g}"
    strata.text((left + x) / 2, strata.bottom + 0.62, title, fontsize=FONT + 1)
    return x


def _is_series(profile: Profile) -> bool:
    return profile.counts.axis is not None and len(profile.counts.samples) > 2


def _is_genus(name: str) -> bool:
    """Genera and species are set in italics; families and plain words are not."""
    word = name.replace("_", " ").replace("/", " ").replace("-", " ").split(" ")[0]
    plain = word.lower().startswith(("indet", "unident", "unknown", "other", "fern", "monolete", "trilete"))
    return word.istitle() and not word.endswith(_HIGHER_RANKS) and not plain


def _draw_curve(
    strata: Strata, x: float, reach: np.ndarray, colour: str, width: float, exaggeration: float, is_series: bool
) -> None:
    """A silhouette for a series. Bars for loose samples, and for any whose neighbours have no value."""
    y, known = strata.y, ~np.isnan(reach)
    alone = known & ~((np.append(known[1:], False) | np.append(False, known[:-1])) & is_series)
    bars = [[(x, level), (x + length, level)] for level, length in zip(y[alone], reach[alone], strict=True)]
    strata.lines(bars, colors=colour, linewidths=min(5, 150 / len(y)), capstyle="butt")
    if is_series:
        if exaggeration > 1:
            fine = np.union1d(y, np.linspace(y.min(), y.max(), 300))  # so that the cut at the panel's edge is clean
            outline = np.minimum(np.interp(fine, y[np.argsort(y)], reach[np.argsort(y)]) * exaggeration, width)
            strata.axes.fill_betweenx(fine, x, x + outline, color=colour, alpha=0.22, linewidth=0)
        strata.axes.fill_betweenx(y, x, x + reach, color=colour, linewidth=0)


def _draw_summary(strata: Strata, left: float, profile: Profile, colours: dict[str, str]) -> None:
    counts = profile.counts
    shares = counts.values.loc[:, counts.in_sum].T.groupby(counts.groups).sum().T.div(counts.sums, axis=0)
    edge = np.full(len(shares), left)
    for group in sorted(shares, key=lambda group: (group != "TRSH", group == UNGROUPED)):
        further = edge + shares[group].to_numpy() * _SUMMARY_WIDTH
        if _is_series(profile):
            strata.axes.fill_betweenx(strata.y, edge, further, color=colours[group], linewidth=0)
        else:
            strata.axes.hlines(strata.y, edge, further, color=colours[group], linewidth=min(5, 150 / len(edge)))
        edge = further
    right = left + _SUMMARY_WIDTH
    strata.lines([[(right, y), (right + 0.03, y)] for y in strata.y], linewidths=0.4)  # where the samples are
    strata.frame(left, _SUMMARY_WIDTH, {0: "0", _SUMMARY_WIDTH / 2: "50", _SUMMARY_WIDTH: "100"})
    strata.heading(left + 0.3, "Groups (%)")


def _footnote(profiles: Mapping[str, Profile], style: DiagramStyle, left_out: int) -> str:
    profile = next(iter(profiles.values()))
    counts = profile.counts
    notes = [f"Pollen sum: {', '.join(label(group).lower() for group in dict.fromkeys(counts.groups[counts.in_sum]))}."]
    if counts.are_percentages:
        notes = ["Percentages as given."]
    if style.exaggeration > 1 and _is_series(profile):
        notes.append(f"Pale curves are exaggerated ×{style.exaggeration:g}.")
    if left_out:
        notes.append(f"{left_out} rarer taxa are not shown.")
    if len(profile.zoned) > 2:
        supported = " and ".join(str(each.tree.supported_zones()) for each in profiles.values())
        notes.append(f"Zones: CONISS on the square roots of the proportions; the broken stick supports {supported}.")
    return " ".join(notes)
