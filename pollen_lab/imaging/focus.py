"""How sharp each plane of a focal stack is, and one picture from all of them."""

from collections.abc import Iterable

import cv2
import numpy as np

FUSION_CELL_PX = 4  # the weights are smooth, so they are computed on a coarser grid
FUSION_SIGMA_PX = 8


def _laplacian(plane: np.ndarray) -> np.ndarray:
    """After a slight blur against noise."""
    smooth = cv2.GaussianBlur(cv2.cvtColor(plane, cv2.COLOR_RGB2GRAY), (3, 3), 0)
    return cv2.Laplacian(smooth, cv2.CV_16S, ksize=3)


def sharpness(planes: Iterable[np.ndarray]) -> np.ndarray:
    """One figure per (h, w, 3) uint8 plane: its mean squared Laplacian."""
    return np.array([cv2.norm(edges, cv2.NORM_L2SQR) / edges.size for edges in map(_laplacian, planes)])


def sharpest_plane(planes: np.ndarray) -> np.ndarray:
    return planes[0] if len(planes) == 1 else planes[sharpness(planes).argmax()].copy()


def fused(planes: np.ndarray) -> np.ndarray:
    """The mean of (p, h, w, 3) uint8 planes, each pixel weighted by its smoothed squared Laplacian, as in TOFSI."""
    if len(planes) == 1:
        return planes[0]
    height, width = planes.shape[1:3]
    picture, total = planes[0], _local_sharpness(planes[0])
    for plane in planes[1:]:
        weight = _local_sharpness(plane)
        total += weight
        share = cv2.resize(weight / total, (width, height))
        picture = cv2.blendLinear(picture, plane, 1 - share, share)  # a running weighted mean
    return picture


def _local_sharpness(plane: np.ndarray) -> np.ndarray:
    energy = np.square(_laplacian(plane), dtype=np.float32)
    grid = [max(1, side // FUSION_CELL_PX) for side in energy.shape[::-1]]
    coarse = cv2.resize(energy, grid, interpolation=cv2.INTER_AREA)
    return cv2.GaussianBlur(coarse, (0, 0), FUSION_SIGMA_PX / FUSION_CELL_PX) + np.float32(1e-3)
