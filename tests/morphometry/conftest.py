import numpy as np
import pytest

from pollen_lab.datasets.contours import coverage

GLASS, GRAIN = np.array([220, 220, 220]), np.array([140, 100, 20])
CIRCLE = np.exp(2j * np.pi * np.arange(720) / 720)


@pytest.fixture(scope="session")
def ellipse():
    def points(centre, a, b=None, angle=0.0):
        places = complex(*centre) + (a * CIRCLE.real + 1j * (b or a) * CIRCLE.imag) * np.exp(1j * angle)
        return np.column_stack([places.real, places.imag])

    return points


@pytest.fixture(scope="session")
def picture():
    """Flat brown shapes on glass."""

    def draw(side, *outlines):
        cover = sum((coverage(outline, side) for outline in outlines), np.zeros((side, side))).clip(0, 1)
        return np.rint(GLASS + cover[..., None] * (GRAIN - GLASS)).astype(np.uint8)

    return draw


@pytest.fixture(scope="session")
def by_colour():
    """Stands in for an outline network on those pictures, so that all else can be tested exactly."""
    return lambda views: ((GLASS[2] - views[..., 2].astype(np.float32)) / 200).clip(0, 1).astype(np.float32)
