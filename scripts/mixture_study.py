"""Bias and interval coverage of `pollen-lab unmix` on simulated samples, and how often it finds a misfit.

    python scripts/mixture_study.py coverage|sizes|misfits [--samples N]

Sizes are drawn from the birch paper's Table 2. Each part prints a Markdown table.
"""

import argparse
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pollen_lab.palaeo.mixture.estimate import Status, estimate
from pollen_lab.palaeo.mixture.references import BIRCHES, PAPERS_SPECIES
from pollen_lab.palaeo.mixture.settings import METHODS

Shares = Sequence[float]  # of B. nana, B. pendula and B. pubescens
Row = list[str]

REFERENCES = BIRCHES.chosen(PAPERS_SPECIES)
HOLOCENE, RARE_TREE = (0.1, 0.55, 0.35), (0.9, 0, 0.1)
MIXTURES = [HOLOCENE, (0.6, 0.3, 0.1), (0.45, 0.1, 0.45), RARE_TREE]


def draw_sizes(random: np.random.Generator, shares: Shares, grains: int, measure: str, outliers: float) -> np.ndarray:
    """Outliers are not those that the fit assumes: half are fragments, and half have taken in debris."""
    model = REFERENCES.model(measure)
    species = random.choice(len(shares), grains, p=shares)
    wrong = np.where(random.random(grains) < 0.5, random.uniform(0.4, 0.8, grains), random.uniform(1.2, 1.8, grains))
    factors = np.where(random.random(grains) < outliers, wrong, 1)
    return random.normal(model.means[species], model.sds[species]) * factors**model.power


@dataclass(frozen=True)
class Outcome:
    """By species. A sample that gets no shares counts as not covered."""

    bias: np.ndarray
    covered: np.ndarray
    width: np.ndarray
    poor_fits: int
    refused: int


def simulate(shares: Shares, grains: int, measure: str, outliers: float, method: str, samples: int) -> Outcome:
    """Both methods get the same samples."""
    random = np.random.default_rng([grains, len(measure), round(100 * outliers), *(round(100 * s) for s in shares)])
    model, each = REFERENCES.model(measure), np.eye(len(shares), dtype=bool)
    found, poor_fits = [], 0
    for seed in range(samples):
        result = estimate(draw_sizes(random, shares, grains, measure, outliers), model, method, seed)
        found += [result.shares.totals(each)] if result.shares else []
        poor_fits += result.status == Status.POOR_FIT
    best, low, high = np.moveaxis(found, -1, 0)[:3]
    covered = ((low <= shares) & (high >= shares)).sum(axis=0) / samples
    return Outcome(best.mean(axis=0) - shares, covered, (high - low).mean(axis=0), poor_fits, samples - len(found))


def listed(shares: Shares, values: np.ndarray, pattern: str) -> str:
    """In per cent, for the species that are present."""
    return " / ".join(pattern.format(100 * value) for share, value in zip(shares, values, strict=True) if share)


def named(shares: Shares) -> str:
    return " / ".join(f"{100 * share:.0f}" for share in shares)


def coverage(samples: int = 1000) -> Iterator[Row]:
    yield ["true shares", "by", "outliers", "coverage", "bias", "poor fit", "no shares"]
    for shares, measure, outliers in itertools.product(MIXTURES, ("width", "area"), (0, 0.05)):
        found = simulate(shares, 200, measure, outliers, METHODS[0], samples)
        figures = [listed(shares, found.covered, "{:.1f}"), listed(shares, found.bias, "{:+.1f}")]
        yield [named(shares), measure, f"{outliers:.0%}", *figures, str(found.poor_fits), str(found.refused)]


def sizes(samples: int = 400) -> Iterator[Row]:
    yield ["true shares", "grains", "method", "coverage", "bias", "interval's width", "no shares"]
    for shares, grains, method in itertools.product((HOLOCENE, RARE_TREE), (10, 25, 50, 200, 1000), METHODS):
        found = simulate(shares, grains, "width", 0.02, method, samples)
        parts = [(found.covered, "{:.0f}"), (found.bias, "{:+.1f}"), (found.width, "{:.0f}")]
        yield [named(shares), f"{grains:,}", method, *(listed(shares, *part) for part in parts), str(found.refused)]


def misfits(samples: int = 50) -> Iterator[Row]:
    random, model, counts = np.random.default_rng(0), REFERENCES.model("width"), (50, 200)
    faults: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "widths rounded to 1 µm": np.round,
        **{f"scale off by {off:+.0%}": lambda widths, off=off: widths * (1 + off) for off in (0.03, 0.06, 0.1, -0.1)},
        "30% of another taxon, 32 µm wide": lambda widths: np.where(
            random.random(len(widths)) < 0.3, random.normal(32, 1.5, len(widths)), widths
        ),
    }
    yield ["fault", *(f"{grains} grains: {outcome}" for grains in counts for outcome in ("poor fit", "no shares"))]
    for name, spoil in faults.items():
        row = [name]
        for grains in counts:
            drawn = (spoil(draw_sizes(random, HOLOCENE, grains, "width", 0)) for _ in range(samples))
            found = [estimate(widths, model, METHODS[0], seed).status for seed, widths in enumerate(drawn)]
            row += [f"{found.count(status) / samples:.0%}" for status in (Status.POOR_FIT, Status.MISFIT)]
        yield row


def main() -> None:
    parts = {"coverage": coverage, "sizes": sizes, "misfits": misfits}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--samples", type=int, help="simulated samples for each row")
    arguments = parser.parse_args()
    rows = parts[arguments.part](arguments.samples) if arguments.samples else parts[arguments.part]()
    for number, row in enumerate(rows):
        print(f"| {' | '.join(row)} |" + ("" if number else "\n" + "|---" * len(row) + "|"), flush=True)


if __name__ == "__main__":
    main()
