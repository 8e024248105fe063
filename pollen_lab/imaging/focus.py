"""How sharp each plane of a focal stack is."""

from collections.abc import Iterable

import cv2
import numpy as np


def sharpness(planes: Iterable[np.ndarray]) -> np.ndarray:
    """One figure per (h, w, 3) uint8 plane: its mean squared Laplacian, after a slight blur against noise."""
    scores = []
    for plane in planes:
        smooth = cv2.GaussianBlur(cv2.cvtColor(plane, cv2.COLOR_RGB2GRAY), (3, 3), 0)
        scores.append(cv2.norm(cv2.Laplacian(smooth, cv2.CV_16S, ksize=3), cv2.NORM_L2SQR) / smooth.size)
    return np.array(scores)


def sharpest_plane(planes: np.ndarray) -> np.ndarray:
    return planes[0] if len(planes) == 1 else planes[sharpness(planes).argmax()].copy()
