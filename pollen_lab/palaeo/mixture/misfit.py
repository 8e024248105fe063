"""Whether any mixture of the references can have given a sample's sizes."""

from dataclasses import dataclass

import numpy as np

from pollen_lab.palaeo.mixture.intervals import DRAWS, counting_limits
from pollen_lab.palaeo.mixture.model import SizeModel, Tally, species_shares

MAX_OUTLIERS = 0.15
FALSE_ALARMS = 0.002  # low, because a core has many samples
TOLERATED_GAP = 0.06  # references from some 100 grains are this far off themselves
TOLERATED_SCALE = 0.02  # no two microscopes are calibrated alike
_USUAL_GAP = 0.8  # over the root of the grains; chance exceeds it far more often than `FALSE_ALARMS`
_MOST_SIMULATED = 1000  # with more grains, chance stays below `TOLERATED_GAP`
_CHANGES = np.arange(-20, 21) / 100  # of all lengths; larger ones show as outliers
_NEAR = np.abs(_CHANGES) <= TOLERATED_SCALE
_TELLING_GAIN, _TELLING_GAIN_PER_GRAIN = 6.0, 0.05  # in log-likelihood


@dataclass(frozen=True)
class Misfit:
    fault: str
    mending_change: float | None = None  # of all lengths, within `TOLERATED_SCALE`, with which the sizes do fit


def find_misfit(model: SizeModel, sizes: np.ndarray, weights: np.ndarray, random: np.random.Generator) -> Misfit | None:
    """What is wrong with the `weights[component, 1]` that were fitted to these sizes, if anything."""
    tally, grains, outliers = model.tally(sizes), len(sizes), weights[-1, 0]
    if counting_limits(outliers, grains)[0] > MAX_OUTLIERS:
        return Misfit(f"{outliers:.0%} of the grains match no species")
    if counting_limits(tally.counts.max() / grains, grains)[0] > 0.5:
        return Misfit("most grains have one and the same size")

    rescaled = model.tally_rescaled(sizes, 1 + _CHANGES)
    refitted = model.fit(rescaled)
    likelihoods = _log_likelihoods(model, tally, refitted)
    if likelihoods.max() - likelihoods[_NEAR].max() > max(_TELLING_GAIN, _TELLING_GAIN_PER_GRAIN * grains):
        return Misfit(f"they would fit far better if all lengths changed by {_CHANGES[likelihoods.argmax()]:+.0%}")

    gap = _gaps(model, tally, weights)[0]
    if gap <= max(TOLERATED_GAP, _USUAL_GAP / np.sqrt(grains)):
        return None
    simulated = model.tally(model.simulate(weights[:, 0], (DRAWS, min(grains, _MOST_SIMULATED)), random))
    by_chance = np.quantile(_gaps(model, simulated, model.fit(simulated)), [0.95, 1 - FALSE_ALARMS], method="higher")
    if gap <= by_chance[1]:
        return None
    gaps = _gaps(model, rescaled, refitted)[_NEAR]
    change = _CHANGES[_NEAR][gaps.argmin()] if gaps.min() <= max(TOLERATED_GAP, by_chance[0]) else None
    return Misfit(f"the best mixture misses their cumulative distribution by {gap:.0%}", change)


def _log_likelihoods(model: SizeModel, tally: Tally, weights: np.ndarray) -> np.ndarray:
    """For each of `_CHANGES` and its weights. They are of the sizes' logarithms, so that they compare."""
    sizes = np.outer((1 + _CHANGES) ** model.power, tally.sizes)
    densities = model.densities(sizes.ravel()).reshape(*sizes.shape, -1)
    return np.log(sizes * np.einsum("sck,ks->sc", densities, weights)) @ tally.counts[:, 0]


def _gaps(model: SizeModel, tally: Tally, weights: np.ndarray) -> np.ndarray:
    """Kolmogorov's distance for each set, without its outliers. Taken at mid-step, it allows for rounded sizes."""
    densities = model.densities(tally.sizes)
    grains = tally.counts * (densities[:, :-1] @ weights[:-1]) / (densities @ weights)
    found = (grains.cumsum(axis=0) - grains / 2) / grains.sum(axis=0)
    expected = model.cumulative(tally.sizes) @ species_shares(weights)
    return (np.abs(found - expected) * (tally.counts > 0)).max(axis=0)
