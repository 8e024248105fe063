"""Fits the model to a core's dates, and writes the result."""

import logging
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from pollen_lab.core.errors import UserError
from pollen_lab.core.files import write_json
from pollen_lab.core.tables import write_table
from pollen_lab.palaeo.age.curves import CALENDAR, Curve, load_curve
from pollen_lab.palaeo.age.kernel import Prior
from pollen_lab.palaeo.age.model import DRAWS_FILE, FORMAT_VERSION, AgeModel
from pollen_lab.palaeo.age.posterior import build_evidence, build_prior, calibrate
from pollen_lab.palaeo.age.sampler import MAX_R_HAT, sample
from pollen_lab.palaeo.age.sections import cut_sections, inside_slump
from pollen_lab.palaeo.age.settings import AgeSettings

log = logging.getLogger(__name__)

MAX_DEPTHS = 12_000


@dataclass(frozen=True)
class AgeFit:
    model: AgeModel
    ages: pd.DataFrame  # depth, mean, median, lo95, hi95, sd, ess, r_hat
    dates: pd.DataFrame  # as used, with each one's own 95% range, and whether the model's range meets it
    calibrated: list[tuple[np.ndarray, np.ndarray]]  # per date: years and their probabilities
    prior: Prior
    settings: AgeSettings
    converged: bool

    @property
    def acc_means(self) -> list[float]:
        """The prior's mean years per cm, for each stretch between hiatuses."""
        firsts = [0, *np.flatnonzero(self.prior.width == 0)]
        return [round(float(self.prior.shape / self.prior.rate[first]), 9) for first in firsts]

    def save(self, folder: Path) -> None:
        self.model.save(folder / DRAWS_FILE)
        write_table(folder / "dates.csv", self.dates.round(3))
        summary = {
            "format_version": FORMAT_VERSION,
            "converged": self.converged,
            "min_ess": float(self.ages["ess"].min()),
            "max_r_hat": float(self.ages["r_hat"].max()),
            "settings": asdict(self.settings) | {"acc_mean": self.acc_means},
        }
        write_json(folder / "model.json", summary)
        write_table(folder / "ages.csv", self.ages)


def fit_ages(dates: pd.DataFrame, settings: AgeSettings) -> AgeFit:
    """`dates` are as `read_dates` gives them."""
    top = min(dates["depth"].min(), np.inf if settings.top is None else settings.top)
    bottom = max(dates["depth"].max(), -np.inf if settings.bottom is None else settings.bottom)
    if not 0 < bottom - top < np.inf:
        raise UserError("All dates are at one depth. Add another, or give --top, --bottom and --acc-mean.")
    sections = cut_sections(top, bottom, settings.thick, settings.hiatuses, settings.slumps)
    depths = _depths(top, bottom, settings.step)
    slumped = inside_slump(dates["depth"].to_numpy(), sections.slumps)
    if slumped.any():
        log.warning("Left out, as they lie in a slump: %s.", ", ".join(dates["id"][slumped]))
    dates = dates[~slumped].reset_index(drop=True)
    prior = build_prior(sections, dates, settings)
    evidence = build_evidence(sections, dates, _curves_for(dates))
    chains = sample(prior, evidence, lambda knot_ages: sections.ages(knot_ages, depths), settings)

    draws = chains.draws.reshape(-1, chains.draws.shape[-1])
    model = AgeModel(sections, draws[:, :-1], draws[:, -1], top, bottom)
    ages = model.summary(depths).assign(ess=chains.ess.astype(int), r_hat=chains.r_hat.round(4))
    calibrated = [calibrate(evidence, index) for index in range(len(dates))]
    fit = AgeFit(model, ages, _compared(dates, calibrated, model), calibrated, prior, settings, chains.converged)
    _report(fit)
    return fit


def _depths(top: float, bottom: float, step: float) -> np.ndarray:
    if (bottom - top) / step > MAX_DEPTHS:
        raise UserError(f"The result would have over {MAX_DEPTHS} depths, the limit. Give a larger --step.")
    return np.concatenate([[top], np.arange(top + step, bottom - 1e-6, step).round(6), [bottom]])


def _curves_for(dates: pd.DataFrame) -> dict[str, Curve]:
    curves = {name: load_curve(name) for name in dates["curve"].unique() if name != CALENDAR}
    for name, curve in curves.items():
        own = dates[dates["curve"] == name]
        age = own["age"] - own["delta_r"]
        if (beyond := age > curve.age.max()).any():
            raise UserError(
                f"Date {own['id'][beyond].iloc[0]} is older than the end of {name}. "
                "Remove it or, if it is not a radiocarbon date, give it a 'cc' of 0."
            )
        if (near := (age + 2 * own["error"] > curve.age.max()) | (age - 2 * own["error"] < 0)).any():
            log.warning("Near an end of %s, so calibrated only in part: %s.", name, ", ".join(own["id"][near]))
    return curves


def _compared(dates: pd.DataFrame, calibrated: list[tuple[np.ndarray, np.ndarray]], model: AgeModel) -> pd.DataFrame:
    low, high = np.transpose([np.interp([0.025, 0.975], np.cumsum(chance), years) for years, chance in calibrated])
    modelled = model.summary(dates["depth"].to_numpy())
    agrees = (low <= modelled["hi95"]) & (high >= modelled["lo95"])
    return dates.assign(cal_lo95=low.round(), cal_hi95=high.round(), model_mean=modelled["mean"], agrees=agrees)


def _report(fit: AgeFit) -> None:
    kinds = ", ".join(f"{count} {curve}" for curve, count in fit.dates["curve"].value_counts().items())
    means = ", ".join(f"{mean:g}" for mean in fit.acc_means)
    log.info("Dates: %s. %d sections; prior mean %s years per cm.", kinds, len(fit.prior.width), means)
    if not fit.dates["agrees"].all():
        log.warning("The model's 95%% range misses these dates: %s.", ", ".join(fit.dates["id"][~fit.dates["agrees"]]))
    gaps = np.diff(fit.model.knot_ages)[:, fit.prior.width == 0]
    if (np.quantile(gaps, 0.25, axis=0) > 0.9 * fit.prior.longest_gap).any():
        log.warning("A hiatus presses on its limit of %g years. Give a larger --hiatus-max.", fit.prior.longest_gap)
    mixing = f"lowest ESS {fit.ages['ess'].min()}, highest R-hat {fit.ages['r_hat'].max():.3f}"
    if fit.converged:
        log.info("The chains agree: %s.", mixing)
    else:
        log.warning(
            "The chains did NOT converge (%s; wanted %d and %s), so these ages are not reliable. "
            "Give a larger --max-seconds, or a --hiatus where the dates jump.",
            *(mixing, fit.settings.min_ess, MAX_R_HAT),
        )
