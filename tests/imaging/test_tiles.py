import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pollen_lab.imaging.tiles import cut, rescale, scaled_size, tile_grid


@settings(derandomize=True, deadline=None)
@given(st.integers(70, 3000), st.integers(70, 3000), st.floats(0, 1), st.floats(0, 1), st.integers(1, 64))
def test_a_grain_is_whole_in_the_one_tile_that_owns_it(width, height, across, down, size):
    corner = np.array([across * (width - size), down * (height - size)])
    (owner,) = [tile for tile in tile_grid(width, height, 256, 64, 32) if tile.owns(corner + size / 2)]
    assert owner.width % 32 == owner.height % 32 == 0 and max(owner.width, owner.height) <= 256
    assert (corner >= (owner.x - 1, owner.y - 1)).all()
    assert (corner + size <= (owner.x + owner.width + 1, owner.y + owner.height + 1)).all()


def test_what_lies_outside_is_filled_like_empty_slide():
    image = np.full((40, 40, 3), (200, 190, 180), np.uint8)
    image[:3, :3] = 0
    part = cut(image, -10, -5, 64, 64)
    assert (part[5:45, 10:50] == image).all()
    assert (part[:5] == (200, 190, 180)).all() and (part[:, 50:] == (200, 190, 180)).all()


@pytest.mark.parametrize("scale", [0.6, 0.512, 0.31, 0.07])
def test_shrinking_averages_fine_detail_where_plain_interpolation_would_skip_it(scale):
    noise, size = np.random.default_rng(0).integers(0, 256, (301, 450, 3), np.uint8), scaled_size(450, 301, scale)
    exact = cv2.resize(noise, size, interpolation=cv2.INTER_AREA)
    ours, plain = (cv2.absdiff(shrunk, exact).mean() for shrunk in (rescale(noise, scale), cv2.resize(noise, size)))
    assert ours < 0.75 * plain
