"""A synthetic profile laid out like Shaqu's, with a known truth. None of its numbers is a measurement."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from pollen_lab.core.tables import write_table

MARKER = "Marker spore"
DEPTHS = np.arange(20.0, 200.0, 10.0)
DATED_DEPTHS = np.array([40.0, 60.0, 124.0, 130.0, 180.0, 200.0])
STAGE_BOUNDARIES = (75.0, 135.0)

# Relative abundance in the shrub (top), conifer and herb (bottom) stages.
_STAGES = {
    "Apiaceae": (1, 0.5, 2),
    "Asteraceae": (4, 3, 13),
    "Brassicaceae": (1, 0.5, 3),
    "Betulaceae": (5, 7, 1),
    "Caprifoliaceae": (5, 1, 0.2),
    "Chenopodiaceae": (3, 2, 22),
    "Corylus": (3, 2, 0.3),
    "Cyperaceae": (11, 7, 16),
    "Daphne": (4, 0.5, 0.2),
    "Elaeagnaceae": (8, 0.5, 0.4),
    "Gentianaceae": (1, 0.5, 2),
    "Hippophae": (19, 2, 1),
    "Juglandaceae": (0.5, 1, 0.1),
    "Lamiaceae": (1, 0.5, 2),
    "Lycopodiaceae": (2, 3, 0.5),
    "Ostrya": (0.5, 1, 0.1),
    "Picea": (3, 35, 1),
    "Pinus": (4, 22, 2),
    "Poaceae": (8, 6, 27),
    "Ranunculaceae": (2, 1, 4),
    "Salix": (13, 2, 0.6),
    "Ulmus": (0.5, 2, 0.2),
    "Zygophyllaceae": (1, 0.2, 2),
}
_GRAINS_PER_GRAM = (900, 1200, 500)
_WEIGHT_G, _VOLUME_CM3, _SPORES, _SPORES_SD = 60.0, 45.0, 10_315.0, 280.0


@dataclass(frozen=True)
class SyntheticProfile:
    counts: pd.DataFrame  # sample, then the grains of each taxon and of `MARKER` on its slide
    samples: pd.DataFrame  # the sample sheet
    dates: pd.DataFrame  # six OSL dates
    truth: pd.DataFrame  # sample, depth, age, grains_per_cm3

    def save(self, folder: Path) -> None:
        """Writes `counts.csv`, `samples.csv`, `dates.csv` and `truth.csv`."""
        for name, table in vars(self).items():
            write_table(folder / f"{name}.csv", table)


def simulate_shaqu(seed: int = 0, grains: int = 300) -> SyntheticProfile:
    """18 samples with `grains` native grains each; their marker spores, about a fifth as many, come on top."""
    random = np.random.default_rng(seed)
    names = [f"SQ-{depth:03.0f}" for depth in DEPTHS]
    stage = np.searchsorted(STAGE_BOUNDARIES, DEPTHS)
    weights = np.array(list(_STAGES.values())).T[stage] * random.lognormal(0, 0.15, (len(DEPTHS), len(_STAGES)))
    counts = pd.DataFrame(
        random.multinomial(grains, weights / weights.sum(axis=1, keepdims=True)), columns=list(_STAGES)
    )
    in_sample = np.take(_GRAINS_PER_GRAM, stage) * random.lognormal(0, 0.1, len(DEPTHS)) * _WEIGHT_G
    markers = random.normal(_SPORES, _SPORES_SD, len(DEPTHS))
    counts[MARKER] = random.negative_binomial(grains, in_sample / (in_sample + markers))
    counts.insert(0, "sample", names)

    samples = pd.DataFrame({"sample": names, "depth": DEPTHS})
    truth = samples.assign(age=_true_age(DEPTHS).round(), grains_per_cm3=(in_sample / _VOLUME_CM3).round())
    sheet = samples.assign(
        volume_cm3=_VOLUME_CM3,
        weight_g=_WEIGHT_G,
        tablets=1,
        spores_per_tablet=_SPORES,
        spores_per_tablet_sd=_SPORES_SD,
        marker=MARKER,
    )
    ages = _true_age(DATED_DEPTHS)
    dates = pd.DataFrame(
        {
            "id": [f"synthetic-{number}" for number in range(len(ages))],
            "age": random.normal(ages, 0.065 * ages).round(-1),
            "error": (0.065 * ages).round(-1),
            "depth": DATED_DEPTHS,
            "method": "OSL",
        }
    )
    return SyntheticProfile(counts, sheet, dates, truth)


def _true_age(depths: np.ndarray) -> np.ndarray:
    return np.interp(depths, [20, 40, 60, 130, 200], [3400, 4500, 5900, 8900, 12_100])
