"""Per-pixel arithmetic that several effects share."""

import cv2
import numpy as np

from pollen_lab.augment.patch import Aim


def luminance(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)


def smoothed(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma)


def as_colour(plane: np.ndarray) -> np.ndarray:
    """An (h, w) plane in all three channels."""
    return cv2.cvtColor(plane.astype(np.float32, copy=False), cv2.COLOR_GRAY2RGB)


def blended(image: np.ndarray, other: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """`other` where the (h, w) weight is 1, and `image` where it is 0."""
    weight = weight.astype(np.float32, copy=False)
    return cv2.blendLinear(other, image, weight, 1 - weight)


def mixed_channels(image: np.ndarray, matrix: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """matrix @ colour + offset at every pixel."""
    return cv2.transform(image, np.column_stack([matrix, offset]))


def spot(aim: Aim, centre: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian weight over the image, 1 at its centre."""
    across, down = (
        np.exp(-0.5 * ((np.arange(side) + 0.5 - at) / sigma) ** 2).astype(np.float32)
        for side, at in zip((aim.width, aim.height), centre, strict=True)
    )
    return np.outer(down + 1e-6, across + 1e-6)  # the floor avoids slow denormal numbers


def slopes(plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The change per pixel along x and along y."""
    return cv2.Sobel(plane, cv2.CV_32F, 1, 0, scale=1 / 8), cv2.Sobel(plane, cv2.CV_32F, 0, 1, scale=1 / 8)
