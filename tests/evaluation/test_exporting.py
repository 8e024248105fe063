from pathlib import Path

import numpy as np
import pytest

from pollen_lab.core.detections import Detections
from pollen_lab.evaluation.exporting import around_threshold
from pollen_lab.evaluation.outcomes import Outcome
from pollen_lab.inference.runtimes.int8 import LARGEST_LOSS

SCORES = np.linspace(0.2, 0.9, 300)


def recall(scores):
    boxes, labels = np.arange(len(scores))[:, None] * 20 + (0, 0, 10, 10), np.arange(len(scores)) % 3
    outcome = Outcome(Path(), Detections.of(boxes, labels), Detections.of(boxes, labels, scores), Detections.empty())
    return around_threshold([outcome], 0.4)["recall"]


def test_shifted_scores_lose_in_full():
    assert recall(SCORES) == pytest.approx((SCORES >= 0.4).mean(), abs=0.003)
    assert recall(SCORES) - recall(SCORES - 0.01) == pytest.approx(0.01 / 0.7, rel=0.05)


def test_grains_that_happen_to_lie_just_over_the_threshold_do_not_decide():
    lucky, unlucky = (np.append(SCORES, [score] * 4) for score in (0.401, 0.399))
    assert (lucky >= 0.4).mean() - (unlucky >= 0.4).mean() > LARGEST_LOSS > recall(lucky) - recall(unlucky)
