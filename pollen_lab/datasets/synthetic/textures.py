"""Seamless tiles of wall ornament, and smooth noise."""

from functools import cache

import cv2
import numpy as np
from scipy import ndimage, spatial

from pollen_lab.datasets.synthetic.morphology import Pattern

CELLS = 16  # elements along a tile's side
CELL_PX = 12


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], scale_px: float) -> np.ndarray:
    """Noise of about unit spread, with features `scale_px` wide."""
    knots = [int(side / max(scale_px, 1)) + 2 for side in shape]
    return cv2.resize(rng.standard_normal(knots, np.float32), shape[::-1], interpolation=cv2.INTER_CUBIC)


def sample_pattern(pattern: Pattern, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The relative thickness, around 0, at positions given in ornament spacings."""
    columns, rows = ((axis * CELL_PX).astype(np.float32) for axis in (x, y))
    return cv2.remap(_tiles()[pattern], columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


@cache
def _tiles() -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    side = CELLS * CELL_PX
    seeds = np.indices((CELLS, CELLS)).reshape(2, -1).T + rng.uniform(-0.24, 0.24, (CELLS**2, 2)) + 0.25
    seeds[:, 1] += np.arange(CELLS).repeat(CELLS) % 2 / 2  # staggered rows give a honeycomb
    warp = ndimage.gaussian_filter(rng.standard_normal((2, side, side)), (0, CELL_PX, CELL_PX), mode="wrap")
    pixels = (np.indices((side, side)) / CELL_PX + 0.22 * warp / warp.std()).transpose(1, 2, 0)
    nearest, second = spatial.KDTree(seeds, boxsize=CELLS).query(pixels, k=2)[0].transpose(2, 0, 1)

    def waves(*sigma: float) -> np.ndarray:
        noise = ndimage.gaussian_filter(rng.standard_normal((side, side)), sigma, mode="wrap")
        noise -= ndimage.gaussian_filter(noise, sigma, mode="wrap")
        return np.tanh(1.5 * noise / noise.std()) / 2

    tiles = {
        "grains": np.exp(-((nearest / 0.38) ** 2)) * 1.3,
        "net": np.exp(-(((second - nearest) / 0.24) ** 2)),
        "spines": np.exp(-((nearest / 0.24) ** 2)) * 1.5,
        "wrinkles": waves(2.6, 2.6),
        "stripes": waves(14, 2),
    }
    return {pattern: (tile - tile.mean()).astype(np.float32) for pattern, tile in tiles.items()}
