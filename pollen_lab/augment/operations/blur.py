"""Effects of focus and motion."""

from typing import Annotated

import cv2
import numpy as np
from pydantic import Field

from pollen_lab.augment.mappings import pixel_centres
from pollen_lab.augment.operations.base import Effect, Positive, Range, operation
from pollen_lab.augment.operations.layers import blended, luminance, slopes, smoothed, spot
from pollen_lab.augment.patch import Aim


def _smeared(image: np.ndarray, length: float, headings: np.ndarray) -> np.ndarray:
    """The mean of the image along a path of equal steps with these headings. The path is centred: nothing moves."""
    path = np.cumsum(np.stack([np.cos(headings), np.sin(headings)], axis=1), axis=0) * length / len(headings)
    path -= path.mean(axis=0)
    reach = np.ceil(np.abs(path).max())
    across, down = np.maximum(1 - np.abs(path.T[:, :, None] - np.arange(-reach, reach + 1)), 0)
    return cv2.filter2D(image, -1, (down.T @ across / len(path)).astype(np.float32))


@operation
class LongAxisBlur(Effect):
    """Smears along the grain's long axis."""

    length: Range = (3, 7)

    def render(self, image: np.ndarray, aim: Aim, rng: np.random.Generator) -> np.ndarray:
        return _smeared(image, rng.uniform(*self.length), np.full(32, aim.as_seen_in(image).long_axis))


@operation
class ShakeBlur(Effect):
    """Smears along a random curved path, as a shaken stage does."""

    length: Range = (4, 9)

    def render(self, image: np.ndarray, aim: Aim, rng: np.random.Generator) -> np.ndarray:
        return _smeared(image, rng.uniform(*self.length), rng.uniform(0, 2 * np.pi) + rng.normal(0, 0.3, 32).cumsum())


@operation
class LocalBlur(Effect):
    """Defocuses a soft spot on the grain."""

    sigma: Range = (1.0, 2.5)
    radius: Positive = 0.5  # of the grain's radius

    def render(self, image: np.ndarray, aim: Aim, rng: np.random.Generator) -> np.ndarray:
        weight = np.minimum(1.5 * spot(aim, aim.somewhere_inside(rng), self.radius * aim.radius), 1)
        return blended(image, smoothed(image, rng.uniform(*self.sigma)), weight)


@operation
class SelectiveBlur(Effect):
    """Blurs faint texture and spares strong edges, such as walls and apertures."""

    sigma: Range = (1.0, 2.0)
    edge: Positive = 8  # the slope, in grey levels a pixel, from which nothing is blurred

    def render(self, image: np.ndarray, aim: Aim, rng: np.random.Generator) -> np.ndarray:
        soft = smoothed(image, rng.uniform(*self.sigma))
        steepness = cv2.dilate(cv2.magnitude(*slopes(luminance(soft))), np.ones((3, 3), np.uint8))
        return blended(soft, image, np.minimum(steepness / self.edge, 1) ** 2)


@operation
class FocusStack(Effect):
    """Takes the grain for a dome, and blends ever more defocused planes by each pixel's distance from the focus."""

    planes: Annotated[int, Field(ge=2, le=16)] = 3
    sigma: Positive = 2.0  # of the plane furthest from the focus

    def render(self, image: np.ndarray, aim: Aim, rng: np.random.Generator) -> np.ndarray:
        along, across = aim.grain_coordinates(pixel_centres(aim.width, aim.height))
        height = np.sqrt(np.maximum(1 - along**2 - across**2, 0))
        place = np.abs(height - rng.random()) * (self.planes - 1)
        result = image
        for plane in range(1, self.planes):
            defocused = smoothed(image, self.sigma * plane / (self.planes - 1))
            result = blended(result, defocused, np.clip(place - plane + 1, 0, 1))
        return result


@operation
class PyramidFusion(Effect):
    """A random weighted mean of the levels of a Gaussian pyramid, in which the finest keeps half or more."""

    levels: Annotated[int, Field(ge=2, le=6)] = 3

    def render(self, image: np.ndarray, aim: Aim, rng: np.random.Generator) -> np.ndarray:
        pyramid = [image]
        for _ in range(self.levels - 1):
            pyramid.append(cv2.pyrDown(pyramid[-1]))
        fused = pyramid.pop()
        for finer in reversed(pyramid):
            weight = rng.uniform(0.5, 0.8)
            fused = cv2.addWeighted(finer, weight, cv2.pyrUp(fused, dstsize=finer.shape[1::-1]), 1 - weight, 0)
        return fused
