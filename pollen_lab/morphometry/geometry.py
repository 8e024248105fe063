"""Sizes and shape indices of an outline."""

import math

import cv2
import numpy as np

from pollen_lab.datasets.contours import area


def perimeter(outline: np.ndarray) -> float:
    return float(np.linalg.norm(outline - np.roll(outline, 1, 0), axis=1).sum())


def measures(outline: np.ndarray, um_per_px: float = 1.0) -> dict[str, float]:
    """Of a (k, 2) polygon in pixels. The mean width over all directions is its convex hull's perimeter over π."""
    points = (outline - outline.mean(0)) * um_per_px
    hull = points[cv2.convexHull(points.astype(np.float32), returnPoints=False).ravel()]
    corners = hull @ [1, 1j]
    sides = corners - np.roll(corners, 1)
    sides = sides[sides != 0]
    narrowest = np.ptp((corners / (sides / abs(sides))[:, None]).imag, axis=1).min()  # always across a side
    widest = abs(corners - corners[:, None]).max()
    return {
        "area_um2": area(points),
        "mean_width_um": perimeter(hull) / math.pi,
        "min_feret_um": float(narrowest),
        "max_feret_um": float(widest),
        "perimeter_um": perimeter(points),
        "circularity": 4 * math.pi * area(points) / perimeter(points) ** 2,
        "solidity": area(points) / area(hull),
        "elongation": float(widest / narrowest),
    }
