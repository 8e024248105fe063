"""The age-depth figure (Fig. 20 of the Pollen-YOLO paper), under checks of the chains and the priors."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pollen_lab.core.files import require_unused
from pollen_lab.palaeo.age.curves import CALENDAR
from pollen_lab.palaeo.age.dates import read_dates
from pollen_lab.palaeo.age.fit import AgeFit, fit_ages
from pollen_lab.palaeo.age.sampler import CHAINS
from pollen_lab.palaeo.age.settings import AgeSettings
from pollen_lab.reports.cores.formats import save_for_print
from pollen_lab.reports.figures import new_figure

_CALENDAR, _RADIOCARBON, _MEAN, _PRIOR = "#009e73", "#0072b2", "#d55e00", "#cc79a7"


def date_core(
    dates: Path,
    out: Path,
    settings: AgeSettings | None = None,
    curve: str | None = None,
    unit: str | None = None,
    measured_in: int | None = None,
) -> AgeFit:
    """The work of `pollen-lab age`. The last three arguments are those of `read_dates`."""
    require_unused(out)
    fit = fit_ages(read_dates(dates, curve, unit, measured_in), settings or AgeSettings())
    save_for_print(draw_age_model(fit), out, "age_depth")
    fit.save(out)
    return fit


def draw_age_model(fit: AgeFit) -> Figure:
    figure = new_figure(7.2, 6.6)
    axes = figure.subplot_mosaic([["chains", "rate", "memory"], ["ages"] * 3], height_ratios=[1, 4.2])
    _draw_ages(axes["ages"], fit)
    _draw_chains(axes["chains"], fit)
    prior, model = fit.prior, fit.model
    rates = model.years_per_cm(fit.ages["depth"].to_numpy()[:: 1 + len(fit.ages) // 100])
    grid = np.linspace(0, max(3 * max(fit.acc_means), np.nanquantile(rates, 0.98)), 201)[1:]
    gammas = [(prior.shape - 1) * np.log(grid) - prior.shape / mean * grid for mean in fit.acc_means]
    _draw_prior(axes["rate"], rates, grid, gammas, "Accumulation (yr/cm)")
    grid = np.linspace(0, 1, 201)[1:-1]
    beta = (prior.memory_a - 1) * np.log(grid) + (prior.memory_b - 1) * np.log(1 - grid)
    _draw_prior(axes["memory"], model.memory, grid, [beta], "Memory")
    axes["rate"].legend(frameon=False, fontsize=7, handlelength=1)
    return figure


def _draw_ages(axes: Axes, fit: AgeFit) -> None:
    model = fit.model
    years, unit = (1000, "ka") if fit.ages["mean"].max() > 4000 else (1, "cal yr")
    breaks = [depth + offset for depth in fit.settings.hiatuses for offset in (0, 1e-6)]
    depths = np.union1d(np.linspace(model.top, model.bottom, 400), [*breaks, *model.sections.slumps.ravel()])
    ages = np.sort(model.ages(depths).T / years, axis=1)
    for share in (0.95, 0.8, 0.6, 0.4, 0.2):
        low, high = (ages[:, int((1 + side * share) / 2 * ages.shape[1])] for side in (-1, 1))
        label = "95% interval" if share == 0.95 else None
        axes.fill_between(depths, low, high, color="black", alpha=0.12, linewidth=0, label=label)
    axes.plot(depths, ages.mean(axis=1), color=_MEAN, linewidth=1.1, label="Mean")

    width = 0.014 * (model.bottom - model.top)
    for date, (calendar_years, chance) in zip(fit.dates.itertuples(), fit.calibrated, strict=True):
        shown = slice(None, None, 1 + len(chance) // 300)
        reach = width * chance[shown] / chance.max()
        colour, label = (_CALENDAR, "Calendar date") if date.curve == CALENDAR else (_RADIOCARBON, "Calibrated date")
        outline = calendar_years[shown] / years, date.depth - reach, date.depth + reach
        axes.fill_betweenx(*outline, color=colour, alpha=0.6, linewidth=0.3, label=label)
        if len(fit.dates) <= 10:
            corner = (date.depth, date.cal_hi95 / years)
            axes.annotate(date.id[:20], corner, (-5, 5), textcoords="offset points", fontsize=7, ha="center")
    for depth in fit.settings.hiatuses:
        axes.axvline(depth, color="0.3", linestyle=":", linewidth=0.9, label="Hiatus")
    for top, bottom in model.sections.slumps:
        axes.axvspan(top, bottom, color="#f0e442", alpha=0.3, linewidth=0, label="Slump")
    handles, labels = axes.get_legend_handles_labels()
    entries = dict(zip(labels, handles, strict=True))
    axes.legend(entries.values(), entries, frameon=False, loc="upper left")
    axes.set(xlabel="Depth (cm)", ylabel=f"Age ({unit} BP)")
    if not fit.converged:
        axes.set_title("The chains did not converge: these ages are not reliable", color=_MEAN)


def _draw_chains(axes: Axes, fit: AgeFit) -> None:
    """The depth at which the chains mixed worst."""
    worst = fit.ages.loc[fit.ages["ess"].idxmin()]
    axes.plot(fit.model.ages(np.array([worst["depth"]])).reshape(CHAINS, -1).T[::4], linewidth=0.4)
    axes.set(xticks=[], xlabel=f"Chains at {worst['depth']:g} cm (ESS {worst['ess']:.0f})", ylabel="cal yr BP")


def _draw_prior(axes: Axes, draws: np.ndarray, grid: np.ndarray, log_priors: list[np.ndarray], label: str) -> None:
    axes.hist(
        draws[np.isfinite(draws)],
        40,
        range=(0, grid[-1]),
        density=True,
        histtype="stepfilled",
        color="0.75",
        label="Posterior",
    )
    for index, log_prior in enumerate(log_priors):
        density = np.exp(log_prior - log_prior.max())
        axes.plot(grid, density / density.sum() / grid[0], color=_PRIOR, label=None if index else "Prior")
    axes.set(xlabel=label, yticks=[])
    axes.spines["left"].set_visible(False)
