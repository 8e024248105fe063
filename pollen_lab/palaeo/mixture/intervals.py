"""95% limits of shares."""

import numpy as np

DRAWS = 1000
_Z = 1.96


def counting_limits(shares: np.ndarray, grains: int) -> np.ndarray:
    """Wilson's `[low, high]`: all that would be known if each grain could be named."""
    reach = _Z * np.sqrt(np.maximum(shares * (1 - shares), 0) / grains + (_Z / grains / 2) ** 2)
    return (shares + _Z**2 / grains / 2 + np.array([-reach, reach])) / (1 + _Z**2 / grains)


def limits(shares: np.ndarray, draws: np.ndarray, grains: int) -> np.ndarray:
    """The bootstrap's percentiles, but never inside the counting limits: a species that was not seen may be there."""
    low, high = np.quantile(draws, [0.025, 0.975], axis=1)
    least, most = counting_limits(shares, grains)
    return np.array([np.minimum(low, least), np.maximum(high, most)]).clip(0, 1)
