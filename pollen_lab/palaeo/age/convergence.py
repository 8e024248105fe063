"""Whether chains have mixed: split R-hat and effective sample size (Gelman et al. 2013, chapter 11)."""

import numpy as np


def diagnose(chains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """ESS and R-hat of each quantity in `chains[chain, draw, quantity]`."""
    blocks = [_diagnose(chains[:, :, start : start + 256]) for start in range(0, chains.shape[2], 256)]
    return np.concatenate([ess for ess, _ in blocks]), np.concatenate([r_hat for _, r_hat in blocks])


def _diagnose(chains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    length = chains.shape[1] // 4 * 2
    halves = np.concatenate([chains[:, :length], chains[:, -length:]]).transpose(2, 0, 1).copy()
    means = halves.mean(axis=2, keepdims=True)
    spectrum = np.fft.rfft(halves - means, 2 * length)
    covariance = np.fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=1))[:, :length] / length
    within = covariance[:, :1] * length / (length - 1)
    pooled = covariance[:, :1] + means.var(axis=1, ddof=1)
    correlation = 1 - (within - covariance) / pooled
    # Geyer's rule: sums of neighbouring lags are positive and falling, and what follows is noise.
    pairs = np.minimum.accumulate(correlation[:, ::2] + correlation[:, 1::2], axis=1).clip(0)
    steps_per_sample = np.maximum(2 * pairs.sum(axis=1) - 1, 1)
    return halves.shape[1] * length / steps_per_sample, np.sqrt(pooled / within)[:, 0]
