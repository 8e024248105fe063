"""The birch paper's fit: trim twice by z-score, then seek the mixture most like the sizes that are left.

The paper does not define "most similar". Here it is the least integrated squared difference between the two densities.
"""

import numpy as np

from pollen_lab.palaeo.mixture.model import SizeModel, Tally, normal_density
from pollen_lab.palaeo.mixture.solver import minimise

MAX_Z = 2.5
_SUM_PENALTY = 1e5  # holds the sum of the shares at 1


def trimmed(tally: Tally) -> Tally:
    sizes, counts = tally.sizes[:, None], tally.counts
    for _ in range(2):
        grains = counts.sum(axis=0)
        squares = (sizes - tally.sizes @ counts / grains) ** 2
        counts = counts * (squares <= MAX_Z**2 * (squares * counts).sum(axis=0) / (grains - 1))
    return Tally(tally.sizes, counts)


def evolved_shares(model: SizeModel, tally: Tally, seed: int) -> np.ndarray:
    """`[species]` for one set, by differential evolution."""
    from scipy.optimize import differential_evolution

    overlaps, closeness = _squared_difference(model, tally)

    def difference(candidates: np.ndarray) -> np.ndarray:
        shares = candidates / candidates.sum(axis=0)
        return (shares * (overlaps @ shares - 2 * closeness)).sum(axis=0)

    bounds = [(1e-9, 1)] * len(overlaps)
    best = differential_evolution(
        difference, bounds, seed=seed, tol=0, atol=1e-6, polish=False, vectorized=True, updating="deferred"
    ).x
    return best / best.sum()


def closest_shares(model: SizeModel, tally: Tally) -> np.ndarray:
    """`[species, set]`: the minimum that evolution approaches, solved for directly, as a bootstrap needs many."""
    overlaps, closeness = _squared_difference(model, tally)
    curvature = overlaps + _SUM_PENALTY

    def derivatives(shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return curvature @ shares - closeness - _SUM_PENALTY, curvature[..., None].repeat(shares.shape[1], axis=2)

    shares = minimise(derivatives, *closeness.shape)
    return shares / shares.sum(axis=0)


def _squared_difference(model: SizeModel, tally: Tally) -> tuple[np.ndarray, np.ndarray]:
    """A and b of wAw − 2bw, which is the integral but for a constant and a factor. It needs no histogram or kernel."""
    overlaps = normal_density(model.means[:, None] - model.means, np.hypot(model.sds[:, None], model.sds))
    closeness = model.densities(tally.sizes)[:, :-1].T @ tally.counts / tally.counts.sum(axis=0)
    return overlaps / overlaps.max(), closeness / overlaps.max()
