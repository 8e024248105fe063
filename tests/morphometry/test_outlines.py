import math

import numpy as np
import pytest
from scipy.special import ellipe

from pollen_lab.datasets.contours import largest_outline
from pollen_lab.inference.card import OutlineCard
from pollen_lab.morphometry.geometry import measures
from pollen_lab.morphometry.outlining import Outliner

CARD = OutlineCard(backbone=None, side=96, turns=4, synthetic=True)


def sampled(inside, side=200, finer=8):
    """The share of each pixel inside a shape, found without the package's own drawing."""
    places = (np.arange(side * finer) + 0.5) / finer - side / 2 - 0.3
    return inside(places + 1j * places[:, None]).reshape(side, finer, side, finer).mean((1, 3))


def in_triangle(z, radius=80):
    return np.all([(z * np.exp(0.4j + 2j * np.pi * k / 3)).real < radius / 2 for k in range(3)], axis=0)


SHAPES = {
    "disc": (lambda z: abs(z) < 50, math.pi * 50**2, 100),
    "ellipse": (
        lambda z: np.hypot((z * np.exp(0.5j)).real / 70, (z * np.exp(0.5j)).imag / 35) < 1,
        math.pi * 70 * 35,
        4 * 70 * ellipe(0.75) / math.pi,
    ),
    "triangle": (in_triangle, 3 * 3**0.5 / 4 * 80**2, 3 * 3**0.5 * 80 / math.pi),
}


@pytest.mark.parametrize("name", SHAPES)
def test_exact_shapes_are_measured_within_half_a_percent(name):
    inside, area, width = SHAPES[name]
    found = measures(largest_outline(sampled(inside) - 0.5), 0.25)
    assert found["area_um2"] == pytest.approx(area * 0.25**2, rel=0.005)
    assert found["mean_width_um"] == pytest.approx(width * 0.25, rel=0.005)


def test_mean_width_is_that_of_the_papers_180_turns_even_with_hollows():
    rng = np.random.default_rng(0)
    star = rng.uniform(20, 50, 17) * np.exp(2j * np.pi * np.arange(17) / 17)
    widths = np.ptp((star * np.exp(1j * np.radians(np.arange(180)))[:, None]).real, axis=1)
    found = measures(np.column_stack([star.real, star.imag]) + 50_000)
    assert found["mean_width_um"] == pytest.approx(widths.mean(), rel=1e-4)
    assert (found["min_feret_um"], found["max_feret_um"]) == pytest.approx((widths.min(), widths.max()), rel=0.005)
    assert found["solidity"] < 0.9


def test_shape_indices_of_a_rectangle():
    found = measures(np.array([[0.0, 0], [4, 0], [4, 3], [0, 3]]), 2)
    expected = {"area_um2": 48, "perimeter_um": 28, "min_feret_um": 6, "max_feret_um": 10, "solidity": 1}
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert found["circularity"] == pytest.approx(4 * math.pi * 48 / 28**2)


@pytest.mark.parametrize(("side", "a"), [(70, 20), (200, 35), (200, 95), (600, 200)])
def test_zooming_and_turning_keep_the_size_and_the_place(ellipse, picture, by_colour, side, a):
    truth = ellipse((side * 0.51, side * 0.49), a, 0.7 * a, 0.6)
    outline = Outliner(CARD, by_colour)(picture(side, truth))
    assert not outline.is_doubtful
    for name in ("area_um2", "mean_width_um"):
        assert measures(outline.points)[name] == pytest.approx(measures(truth)[name], rel=0.005)
    middle = (outline.points.min(0) + outline.points.max(0)) / 2
    assert middle == pytest.approx(truth.mean(0), abs=0.002 * a + 1 / 8)  # the picture is drawn in quarter pixels


def test_an_empty_crop_has_no_outline(picture, by_colour):
    assert Outliner(CARD, by_colour)(picture(100)) is None


def test_an_outline_that_changes_as_the_view_turns_is_doubtful(ellipse, picture, by_colour):
    def one_sided(views):
        return by_colour(views) * (np.arange(96) < 70).astype(np.float32)

    assert Outliner(CARD, one_sided)(picture(200, ellipse((100, 100), 60))).is_doubtful


def test_more_views_raise_no_more_doubt(ellipse, picture, by_colour):
    rng = np.random.default_rng(0)

    def unsteady(views):
        return by_colour(views) * rng.uniform(0.9, 1, views.shape[:3]).astype(np.float32)

    cards = [CARD.model_copy(update={"turns": turns}) for turns in (4, 12)]
    few, many = (Outliner(card, unsteady)(picture(200, ellipse((100, 100), 60))).doubt for card in cards)
    assert many == pytest.approx(few, rel=0.15)


def test_a_right_angle_changes_nothing_even_for_a_lopsided_network(ellipse, picture, by_colour):
    def lopsided(views):
        return by_colour(views) * np.linspace(0.55, 1, 96, dtype=np.float32) ** 0.1 * (np.arange(96) < 83)[:, None]

    crop, outliner = picture(200, ellipse((100, 100), 60, 40, 0.3)), Outliner(CARD, lopsided)
    upright, turned = (outliner(np.ascontiguousarray(np.rot90(crop, k))) for k in (0, 1))
    assert turned.doubt == pytest.approx(upright.doubt, rel=0.02)


@pytest.mark.parametrize(("unrest", "most_views"), [(0.0, 4), (0.1, 12), (0.4, 4)])
def test_only_a_close_call_gets_more_views(ellipse, picture, by_colour, unrest, most_views):
    rng, asked = np.random.default_rng(0), []

    def unsteady(views):
        asked.append(len(views))
        return by_colour(views) * rng.uniform(1 - unrest, 1, views.shape[:3]).astype(np.float32)

    Outliner(CARD, unsteady)(picture(200, ellipse((100, 100), 60)))
    assert max(asked) == most_views
