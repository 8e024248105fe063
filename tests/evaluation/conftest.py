from pathlib import Path

import numpy as np
import pytest

from pollen_lab.core.detections import Detections
from pollen_lab.evaluation.outcomes import Outcome


@pytest.fixture
def noisy_outcomes():
    """Fields whose detections are shifted, misnamed, missing or false. Taxon 2 has no true grain."""

    def make(grain_counts, seed=0, misnamed=0.2):
        rng, outcomes = np.random.default_rng(seed), []
        for number, count in enumerate(grain_counts):
            corners = np.random.default_rng(number).uniform(0, 2000, (count, 2))
            truth = Detections.of(np.hstack([corners, corners + 40]), np.resize([0, 0, 1, 3], count))
            seen = truth[np.r_[np.flatnonzero(rng.random(count) < 0.9), np.arange(count // 5)]]
            labels = np.where(rng.random(len(seen)) < misnamed, rng.integers(0, 4, len(seen)), seen.labels)
            found = Detections.of(seen.boxes + rng.normal(0, 3, seen.boxes.shape), labels, rng.random(len(seen)))
            outcomes.append(Outcome(Path(f"{number}.jpg"), truth, found, Detections.empty()))
        return outcomes

    return make
