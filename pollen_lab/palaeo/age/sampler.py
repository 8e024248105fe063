"""Runs chains from scattered starts until they agree."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from pollen_lab.palaeo.age.convergence import diagnose
from pollen_lab.palaeo.age.kernel import Evidence, Prior, advance
from pollen_lab.palaeo.age.posterior import calibrate
from pollen_lab.palaeo.age.settings import AgeSettings

CHAINS = 4
MAX_R_HAT = 1.01


@dataclass(frozen=True)
class Chains:
    draws: np.ndarray  # [chain, draw, knot ages and then memory]
    ess: np.ndarray
    r_hat: np.ndarray
    converged: bool


def sample(prior: Prior, dates: Evidence, watched: Callable[[np.ndarray], np.ndarray], settings: AgeSettings) -> Chains:
    """Each round is longer than the last, which becomes its warm-up. `watched` turns knot ages into those to check."""
    randoms = np.random.default_rng(settings.seed).spawn(CHAINS)
    calibrated = [calibrate(dates, index) for index in range(len(dates.age))]
    states = [_start(prior, dates, calibrated, random) for random in randoms]

    def run(heats: np.ndarray, thin: int) -> np.ndarray:
        with ThreadPoolExecutor() as pool:
            runs = pool.map(lambda state, random: advance(prior, dates, state, heats, thin, random), states, randoms)
            return np.array(list(runs))

    run(np.geomspace(0.05, 2, 600).clip(max=1), 1)  # the dates take hold gradually, so that no outlier traps a chain
    deadline = time.monotonic() + settings.max_seconds
    thin = 3
    while True:
        started = time.monotonic()
        draws = run(np.ones(max(1000, settings.min_ess // 2)), thin)
        seconds = time.monotonic() - started
        ess, r_hat = diagnose(watched(draws[..., :-1]))
        converged = bool(ess.min() >= settings.min_ess and r_hat.max() <= MAX_R_HAT)
        growth = int(np.clip(np.ceil(1.5 * settings.min_ess / ess.min()), 2, 8))
        growth = min(growth, int((deadline - time.monotonic()) / seconds))
        if converged or growth < 2:
            return Chains(draws, ess, r_hat, converged)
        thin *= growth


def _start(
    prior: Prior, dates: Evidence, calibrated: list[tuple[np.ndarray, np.ndarray]], random: np.random.Generator
) -> np.ndarray:
    """Slopes and gaps drawn from the prior, laid through the dates."""
    memory = np.clip(random.beta(prior.memory_a, prior.memory_b), 0.01, 0.99)
    slopes = random.gamma(prior.shape + 1, 1 / prior.rate) * prior.shape / (prior.shape + 1)
    for section in np.flatnonzero(prior.remembers)[::-1]:
        slopes[section] += memory**prior.thick * (slopes[section + 1] - slopes[section])
    gaps = random.uniform(0.01, 0.5, len(slopes)) * prior.longest_gap
    knots = np.append(0, np.cumsum(np.where(prior.width > 0, slopes * prior.width, gaps)))
    ages = np.array([random.choice(years, p=probability) for years, probability in calibrated])
    top = max(float(np.median(ages - knots[dates.section])), prior.youngest + 1)
    return np.append(top + knots, memory)
