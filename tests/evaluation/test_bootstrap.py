import numpy as np
import pytest

from pollen_lab.evaluation import bootstrap
from pollen_lab.evaluation.metrics import score


def test_a_draw_is_the_map_of_the_images_repeated_by_their_weights(noisy_outcomes):
    outcomes = noisy_outcomes([12, 0, 7, 20])
    repeats = [2, 1, 0, 3]
    weights = {outcome.image: np.array([1, n], np.float32) for outcome, n in zip(outcomes, repeats, strict=True)}
    ap = bootstrap.resampled_ap(outcomes, 4, weights)
    repeated = [outcome for outcome, n in zip(outcomes, repeats, strict=True) for _ in range(n)]
    assert np.nanmean(ap[0]) == pytest.approx(score(outcomes, "abcd")["map50_95"], abs=1e-6)
    assert np.nanmean(ap[1, 0]) == pytest.approx(score(repeated, "abcd")["map50"], abs=1e-6)


def test_the_paired_test_tells_a_real_difference_from_noise(noisy_outcomes):
    first, alike, worse = (noisy_outcomes([10] * 30, seed, share) for seed, share in [(1, 0.2), (2, 0.2), (3, 0.7)])
    weights = bootstrap.image_weights([outcome.image for outcome in first])
    base, *others = (np.nanmean(bootstrap.resampled_ap(o, 4, weights)[:, 0], 1) for o in (first, alike, worse))
    p_alike, p_worse = (bootstrap.p_value(other - base) for other in others)
    assert p_worse < 0.01 and p_alike > 0.05


def test_seeds_that_disagree_widen_the_interval():
    rng = np.random.default_rng(0)
    images = rng.normal(0, 0.01, 1000)
    agreeing, disagreeing = (bootstrap.over_seeds([images + 0.5 + gap * n for n in range(3)], rng) for gap in (0, 0.1))
    assert np.ptp(np.percentile(agreeing, [2.5, 97.5])) == pytest.approx(0.039, abs=0.005)
    assert np.ptp(np.percentile(disagreeing, [2.5, 97.5])) == pytest.approx(2 * 4.30 * 0.1 / 3**0.5, rel=0.2)


def test_holm():
    assert bootstrap.holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])
