"""How many grains of each taxon a sample holds, given its counts and the model's errors on validation.

Each true grain is named rightly, named wrongly, left indeterminate or missed, and debris adds false grains. Many short
Gibbs chains share the counted grains out among their sources. Each chain has its own draw of the error rates, so the
intervals widen where validation had few grains.
"""

from dataclasses import dataclass

import numpy as np

CHAINS, STEPS = 400, 30
PRIOR_RIGHT, PRIOR_WRONG = 2.0, 0.5  # grains that each taxon is taken to have had named rightly, and otherwise
PRIOR_SHAPE = 0.5  # of a taxon's abundance: most taxa are rare


@dataclass(frozen=True)
class Corrected:
    median: np.ndarray
    lo95: np.ndarray
    hi95: np.ndarray


def corrected(counted: np.ndarray, confusion: np.ndarray) -> Corrected:
    """`counted` has a figure per taxon and one for the indeterminate; `confusion` is that of `Reference`."""
    rng, taxa = np.random.default_rng(0), len(counted) - 1
    if not counted.any():
        return Corrected(*np.zeros((3, taxa), int))
    fates = rng.gamma(confusion[:-1] + _prior(taxa), size=(CHAINS, taxa, taxa + 2)) + 1e-12
    fates /= fates.sum(2, keepdims=True)
    debris_per_grain = rng.gamma(confusion[-1, :-1] + PRIOR_WRONG / (taxa + 1), size=(CHAINS, taxa + 1))
    debris_per_grain /= confusion[:-1].sum()
    abundance = np.tile(counted[:-1] + PRIOR_SHAPE, (CHAINS, 1))
    named = np.flatnonzero(counted)
    rates = np.concatenate([fates[..., named], debris_per_grain[:, None, named]], axis=1).swapaxes(1, 2).copy()
    for _ in range(STEPS):
        sources = np.column_stack([abundance, abundance.sum(1)])  # each taxon, then debris
        shares = rates * sources[:, None]
        shares /= rates @ sources[..., None]
        grains = rng.multinomial(counted[named], shares).sum(1)[:, :-1] + rng.poisson(abundance * fates[..., -1])
        abundance = rng.gamma(grains + PRIOR_SHAPE) / (1 + PRIOR_SHAPE * taxa / counted.sum()) + 1e-12
    return Corrected(*np.quantile(grains, [0.5, 0.025, 0.975], axis=0, method="nearest"))


def _prior(taxa: int) -> np.ndarray:
    """A wrong fate is as likely to be another taxon as it is to be doubt, or a miss."""
    prior = np.full((taxa, taxa + 2), PRIOR_WRONG / 3)
    prior[:, :taxa] /= taxa
    np.fill_diagonal(prior, PRIOR_RIGHT)
    return prior
