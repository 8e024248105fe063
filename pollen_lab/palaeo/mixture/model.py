"""Normal sizes for each species, and a wide, flat component for wrong outlines and stray grains."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from pollen_lab.palaeo.mixture.solver import minimise

_TOLD_APART = 1.0  # standard deviations between two species' means
_MOST_RESCALED = 20_000  # grains
_OUTLIER_REACH = 3.0  # outliers are from a third of the smallest species' width to three times the largest's


@dataclass(frozen=True)
class Tally:
    """Sets of grains, sorted into narrow size classes that they all share. A fit's cost then ignores their number."""

    sizes: np.ndarray  # [class]: the mean of its grains, ascending
    counts: np.ndarray  # [class, set]

    def resampled(self, draws: int, random: np.random.Generator) -> "Tally":
        grains = self.counts[:, 0]
        counts = random.multinomial(int(grains.sum()), grains / grains.sum(), draws)
        return Tally(self.sizes, np.ascontiguousarray(counts.T, dtype=float))


@dataclass(frozen=True)
class SizeModel:
    """Weights are `[component, set]`: one for each species, and then the outliers'."""

    means: np.ndarray
    sds: np.ndarray
    power: int = 1  # 1 for lengths, 2 for areas

    @property
    def alike(self) -> np.ndarray:
        """`[species, species]`: whether their sizes are too close to tell apart, directly or through a third."""
        spread = np.hypot(self.sds[:, None], self.sds) / np.sqrt(2)
        return np.linalg.matrix_power(np.abs(self.means[:, None] - self.means) < _TOLD_APART * spread, len(spread))

    def tally(self, sizes: np.ndarray) -> Tally:
        """Of one set `[grain]`, or of several `[set, grain]`. A class is about a fifth of a standard deviation wide."""
        sizes = np.atleast_2d(sizes)
        _, classes = np.unique(np.floor(5 * np.log(sizes.ravel()) / (self.sds / self.means).min()), return_inverse=True)
        counts = np.zeros((classes.max() + 1, len(sizes)))
        np.add.at(counts, (classes, np.arange(len(sizes)).repeat(sizes.shape[1])), 1)
        return Tally(np.bincount(classes, sizes.ravel()) / counts.sum(axis=1), counts)

    def tally_rescaled(self, sizes: np.ndarray, scales: np.ndarray) -> Tally:
        """A set for each factor on all lengths. A very large sample is thinned evenly first."""
        sizes = np.sort(sizes)[:: 1 + len(sizes) // _MOST_RESCALED]
        return self.tally(np.outer(scales**self.power, sizes))

    def densities(self, sizes: np.ndarray) -> np.ndarray:
        """`[size, component]`. The outliers' density goes on past their range, so that no size is impossible."""
        species = normal_density(sizes[:, None] - self.means, self.sds)
        return np.column_stack([species, 1 / (sizes * np.ptp(self._outlier_logs))])

    def cumulative(self, sizes: np.ndarray) -> np.ndarray:
        """`[size, species]`."""
        return ndtr((sizes[:, None] - self.means) / self.sds)

    def fit(self, tally: Tally) -> np.ndarray:
        """The weights of greatest likelihood."""
        densities = self.densities(tally.sizes)
        components = densities.shape[1]
        pairs = (densities[:, :, None] * densities[:, None]).reshape(len(densities), -1).T
        frequencies = tally.counts / tally.counts.sum(axis=0)

        # Adding the weights' sum to the negative log-likelihood makes that sum 1 at the minimum.
        def derivatives(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            inverse = 1 / (densities @ weights)
            pull = frequencies * inverse
            return 1 - densities.T @ pull, (pairs @ (pull * inverse)).reshape(components, components, -1)

        weights = minimise(derivatives, components, frequencies.shape[1])
        return weights / weights.sum(axis=0)

    def simulate(self, weights: np.ndarray, shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
        """Sizes drawn from one set of weights `[component]`."""
        component = random.choice(len(weights), shape, p=weights)
        species = np.minimum(component, len(self.means) - 1)
        sizes = np.abs(random.normal(self.means[species], self.sds[species]))
        low, high = self._outlier_logs
        return np.where(component == species, sizes, np.exp(random.uniform(low, high, shape)))

    @property
    def _outlier_logs(self) -> np.ndarray:
        reach = _OUTLIER_REACH**self.power
        return np.log([self.means.min() / reach, self.means.max() * reach])


def normal_density(offsets: np.ndarray, sds: np.ndarray) -> np.ndarray:
    exponent = np.minimum(0.5 * (offsets / sds) ** 2, 100)  # smaller numbers only slow the arithmetic down
    return np.exp(-exponent) / (sds * np.sqrt(2 * np.pi))


def species_shares(weights: np.ndarray) -> np.ndarray:
    """`[species, set]`, among the grains that are no outliers."""
    return weights[:-1] / weights[:-1].sum(axis=0)
