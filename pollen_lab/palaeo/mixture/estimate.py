"""The shares of one sample."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from pollen_lab.palaeo.mixture import paper
from pollen_lab.palaeo.mixture.intervals import DRAWS, limits
from pollen_lab.palaeo.mixture.misfit import find_misfit
from pollen_lab.palaeo.mixture.model import SizeModel, Tally, species_shares

MIN_GRAINS, ENOUGH_GRAINS = 10, 50
SCALE_ERROR = 0.03


class Status(StrEnum):
    OK = "ok"
    SMALL = "small sample"
    POOR_FIT = "poor fit"
    TOO_SMALL = "too few grains"  # this and the next get no shares
    MISFIT = "misfit"


@dataclass(frozen=True)
class Shares:
    grains: int
    outliers: float  # their share of all grains
    best: np.ndarray  # [species]
    draws: np.ndarray  # [species, draw]
    rescaled: np.ndarray  # [species, 2]: if all lengths were `SCALE_ERROR` smaller, and larger
    alike: np.ndarray  # [species, species]

    def totals(self, members: np.ndarray) -> np.ndarray:
        """For each row of `members[total, species]`: its share, 95% limits, and the two `rescaled` shares.

        Where a total parts species that are alike, its limits allow for any division between them.
        """
        surely, possibly = members & ~(~members @ self.alike), members @ self.alike
        low = limits(surely @ self.best, surely @ self.draws, self.grains)[0]
        high = limits(possibly @ self.best, possibly @ self.draws, self.grains)[1]
        return np.column_stack([members @ self.best, low, high, members @ self.rescaled]).round(4)


@dataclass(frozen=True)
class Estimate:
    status: Status
    note: str = ""
    shares: Shares | None = None


def estimate(sizes: np.ndarray, model: SizeModel, method: str, seed: int) -> Estimate:
    """The result depends on neither the order of the grains nor any other sample."""
    if len(sizes) < MIN_GRAINS:
        return Estimate(Status.TOO_SMALL, f"Shares need {MIN_GRAINS} grains or more. Pool samples with --pool-cm.")
    try:
        return _fitted(sizes, model, method, seed)
    except ArithmeticError as error:
        return Estimate(Status.MISFIT, str(error))


def _fitted(sizes: np.ndarray, model: SizeModel, method: str, seed: int) -> Estimate:
    random = np.random.default_rng(seed)
    tally = model.tally(sizes)
    weights = model.fit(tally)
    misfit = find_misfit(model, sizes, weights, random)
    if misfit and misfit.mending_change is None:
        return Estimate(Status.MISFIT, f"The references do not fit the sizes: {misfit.fault}.")

    others = [tally.resampled(DRAWS, random), model.tally_rescaled(sizes, 1 + np.array([-1, 1]) * SCALE_ERROR)]
    if method == "paper":
        kept = paper.trimmed(Tally(np.sort(sizes), np.ones((len(sizes), 1))))
        outliers, best = 1 - kept.counts.mean(), paper.evolved_shares(model, kept, seed)
        draws, rescaled = (paper.closest_shares(model, paper.trimmed(other)) for other in others)
    else:
        outliers, best = weights[-1, 0], species_shares(weights)[:, 0]
        draws, rescaled = (species_shares(model.fit(other)) for other in others)
    shares = Shares(len(sizes), float(outliers), best, draws, rescaled, model.alike)

    if misfit:
        note = f"The references fit only if all lengths change by {misfit.mending_change:+.0%}. Check the scale."
        return Estimate(Status.POOR_FIT, note, shares)
    if len(sizes) < ENOUGH_GRAINS:
        note = f"Fewer than {ENOUGH_GRAINS} grains give rough shares and may hide a misfit. Pool with --pool-cm."
        return Estimate(Status.SMALL, note, shares)
    return Estimate(Status.OK, shares=shares)
