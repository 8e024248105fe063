"""Sets Bacon's prior and the dates out as the arrays that the sampler reads."""

import datetime

import numpy as np
import pandas as pd

from pollen_lab.core.errors import UserError
from pollen_lab.palaeo.age.curves import CALENDAR, YEARS, Curve
from pollen_lab.palaeo.age.kernel import Evidence, Prior
from pollen_lab.palaeo.age.sections import Sections, without_slumps
from pollen_lab.palaeo.age.settings import AgeSettings


def build_prior(sections: Sections, dates: pd.DataFrame, settings: AgeSettings) -> Prior:
    width = np.diff(sections.knots)
    stretch = np.cumsum(width == 0)
    acc_means = settings.acc_mean or [_suggest_acc_mean(sections, stretch, dates)]
    return Prior(
        width=width,
        remembers=np.append((width[:-1] > 0) & (width[1:] > 0), False),
        rate=settings.acc_shape / np.resize(acc_means, stretch[-1] + 1)[stretch],
        shape=float(settings.acc_shape),
        thick=float(settings.thick),
        memory_a=float(settings.mem_strength * settings.mem_mean),
        memory_b=float(settings.mem_strength * (1 - settings.mem_mean)),
        longest_gap=float(settings.hiatus_max),
        youngest=float(1950 - datetime.date.today().year),
    )


def _suggest_acc_mean(sections: Sections, stretch: np.ndarray, dates: pd.DataFrame) -> float:
    """rbacon's rule: the nearest 1, 2 or 5 × 10^k to 1.1 × the dates' slope. Hiatuses are kept out of that slope."""
    depths = dates["depth"].to_numpy()
    points = pd.DataFrame({"depth": without_slumps(depths, sections.slumps), "age": dates["age"].to_numpy()})
    centred = points - points.groupby(stretch[sections.locate(depths)[0]]).transform("mean")
    covariance = (centred["depth"] * centred["age"]).sum()
    if covariance <= 1e-9:
        raise UserError(
            "The dates do not grow older with depth, so they suggest no accumulation rate. "
            "Check that depths are measured downwards, or give --acc-mean in years per cm."
        )
    choices = np.outer(10.0 ** np.arange(-3, 6), [1, 2, 5]).ravel()
    return float(choices[np.abs(choices - 1.1 * covariance / (centred["depth"] ** 2).sum()).argmin()])


def build_evidence(sections: Sections, dates: pd.DataFrame, curves: dict[str, Curve]) -> Evidence:
    """`dates` are in order of depth."""
    section, fraction = sections.locate(dates["depth"].to_numpy())
    tables = np.array([np.column_stack([curve.age, curve.sd**2]) for curve in curves.values()])
    return Evidence(
        section=section,
        fraction=fraction,
        age=np.array(dates["age"] - dates["delta_r"], dtype=float),
        variance=np.array(dates["error"] ** 2 + dates["delta_r_sd"] ** 2, dtype=float),
        t_a=np.array(dates["t_a"], dtype=float),
        t_b=np.array(dates["t_b"], dtype=float),
        curve=np.array([-1 if name == CALENDAR else list(curves).index(name) for name in dates["curve"]]),
        curves=tables.reshape(len(curves), len(YEARS), 2),
        curves_start=float(YEARS[0]),
        first_below=np.searchsorted(section, np.arange(len(sections.knots))),
    )


def calibrate(dates: Evidence, index: int) -> tuple[np.ndarray, np.ndarray]:
    """Calendar years, and the probability of each by this date alone, with normal errors."""
    age, variance = dates.age[index], dates.variance[index]
    if dates.curve[index] < 0:
        years = expected = age + np.sqrt(variance) * np.linspace(-4, 4, 161)
    else:
        years = YEARS
        expected, curve_variance = dates.curves[dates.curve[index]].T
        variance = variance + curve_variance
    misfit = (age - expected) ** 2 / (2 * variance)
    likely = np.flatnonzero(misfit < misfit.min() + 8)
    kept = slice(likely[0], likely[-1] + 1)
    density = np.exp(misfit.min() - misfit[kept])
    return years[kept], density / density.sum()
