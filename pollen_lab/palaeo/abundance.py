"""Percentages, concentrations and influx, with 95% intervals."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from pollen_lab.palaeo.counts.table import Counts

DRAWS = 4000
_LIMITS = (0.025, 0.975)


@dataclass(frozen=True)
class Abundance:
    """Frames hold a row per sample and a column per taxon. `gaps` says, per sample, why it has no values."""

    unit: str
    value: pd.DataFrame
    low: pd.DataFrame
    high: pd.DataFrame
    gaps: pd.Series


def percentages(counts: Counts) -> Abundance:
    """Of the pollen sum, also for taxa outside it. Intervals are Jeffreys'."""
    grains = counts.values
    gaps = _first_gap({"the pollen sum is 0": counts.sums == 0})
    if counts.are_percentages:
        return Abundance("%", grains.mask(gaps != "", axis=0), grains * np.nan, grains * np.nan, gaps)
    sums, inside = counts.sums.where(gaps == "").to_numpy()[:, None], counts.in_sum.to_numpy()
    others = np.maximum(sums - grains * inside, 0)
    low, high = (betaincinv(grains + 0.5, others + 0.5, limit) for limit in _LIMITS)
    low, high = low * (grains > 0), high.mask(others == 0, 1.0)
    low, high = (100 * share / (1 - share * ~inside) for share in (low, high))
    return Abundance("%", 100 * grains / sums, low, high, gaps)


def concentrations(counts: Counts) -> Abundance:
    """Grains per cm³, or per gram if more samples have a weight than a volume."""
    samples = counts.samples
    if samples["weight_g"].count() > samples["volume_cm3"].count():
        return _per(counts, "grains/g", samples["weight_g"].to_numpy()[None], {})
    return _per(counts, "grains/cm³", samples["volume_cm3"].to_numpy()[None], {})


def influx(counts: Counts, years_per_cm: np.ndarray) -> Abundance:
    """Grains per cm² and year. `years_per_cm` is `[draw, sample]`."""
    samples = counts.samples
    volume = samples["volume_cm3"].fillna(samples["weight_g"] / samples["density_g_cm3"].where(lambda d: d > 0))
    gaps = {
        "influx needs the volume (--volume or volume_cm3), or density_g_cm3": volume.isna() & (samples["weight_g"] > 0),
        "the age model gives no accumulation rate at this depth": pd.Series(~(years_per_cm > 0).all(axis=0)),
    }
    return _per(counts, "grains/cm²/yr", volume.to_numpy() * years_per_cm, gaps)


def _per(counts: Counts, unit: str, divisors: np.ndarray, other_gaps: dict[str, pd.Series]) -> Abundance:
    """Grains in each sample, by its marker, over `divisors[draw, sample]`. Intervals are simulated."""
    samples, grains = counts.samples, counts.values
    added = samples["markers_added"].fillna(samples["tablets"] * samples["spores_per_tablet"])
    counted = samples["marker_counted"]
    gaps = _first_gap(
        {
            "the table holds percentages, not counts": pd.Series(counts.are_percentages, samples.index),
            "no column is known to be the marker (--marker)": counted.isna(),
            "the spores in a tablet, or in a ml of suspension, are not given (--spores-per-tablet)": (
                added.isna() & samples["spores_per_tablet"].isna()
            ),
            "the number of tablets, or ml of suspension, is not given (--tablets)": ~(added > 0),
            "no marker was counted": ~(counted > 0),
            **other_gaps,
            "the sample's size is not given (--volume or --weight)": pd.Series(~(divisors > 0).all(axis=0)),
        }
    )
    spread = (samples["spores_per_tablet_sd"] * np.sqrt(samples["tablets"]) / added).fillna(
        0
    )  # tablets vary independently
    random = np.random.default_rng(0)
    limits = np.full((2, *grains.shape), np.nan)
    true_counts = lru_cache(1000)(lambda count: random.gamma(count + 0.5, size=DRAWS))  # samples share most counts
    ranks = [int(limit * DRAWS) for limit in _LIMITS]
    for row in np.flatnonzero(gaps == ""):
        scale = added[row] * random.lognormal(0, spread[row], DRAWS) / random.gamma(counted[row] + 0.5, size=DRAWS)
        distinct, which = np.unique(grains.iloc[row], return_inverse=True)
        draws = np.array(list(map(true_counts, distinct))) * (scale / random.choice(divisors[:, row], DRAWS))
        limits[:, row] = np.sort(draws)[:, ranks][which].T
    low, high = (pd.DataFrame(limit, columns=grains.columns) for limit in limits)
    value = grains.mul((added / counted / divisors.mean(axis=0)).where(gaps == ""), axis=0)
    return Abundance(unit, value, low * (grains > 0), high, gaps)


def _first_gap(faults: dict[str, pd.Series]) -> pd.Series:
    return pd.Series(np.select(list(faults.values()), list(faults), ""))
