"""Movements of the image plane. Pixels and outlines go through the same ones, so they cannot drift apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise

import cv2
import numpy as np


@dataclass(frozen=True, eq=False)
class Projection:
    """A movement that keeps lines straight."""

    matrix: np.ndarray  # 3 × 3, from source to result

    def forward(self, points: np.ndarray) -> np.ndarray:
        moved = points @ self.matrix[:, :2].T + self.matrix[:, 2]
        return moved[:, :2] / np.maximum(moved[:, 2:], 1e-3)  # a grain beyond the horizon stays far away

    def backward(self, grid: np.ndarray) -> np.ndarray:
        return cv2.perspectiveTransform(grid, cv2.invert(self.matrix)[1])


@dataclass(frozen=True, eq=False)
class Displacement:
    """A smooth bending."""

    offsets: np.ndarray  # (h, w, 2) float32: from each pixel of the result to the place that it shows

    def forward(self, points: np.ndarray) -> np.ndarray:
        """Solves backward(moved) = points, in damped steps so that steep fields converge too."""
        wanted = np.resize(points.astype(np.float32), (-(-len(points) // 64), 64, 2))  # OpenCV limits a row's length
        moved = wanted.copy()
        for _ in range(30):
            error = wanted - self.backward(moved)
            if cv2.norm(error, cv2.NORM_INF) < 0.1:
                break
            moved += 0.8 * error
        return moved.reshape(-1, 2)[: len(points)].astype(np.float64)

    def backward(self, grid: np.ndarray) -> np.ndarray:
        return grid + _sample(self.offsets, grid, cv2.BORDER_REPLICATE)


Movement = Projection | Displacement


def linear(matrix: np.ndarray | Sequence[Sequence[float]], pivot: np.ndarray) -> Projection:
    """A 2 × 2 matrix acting around a point that stays in place."""
    (a, b), (c, d) = matrix
    x, y = pivot.tolist()
    return Projection(np.array([[a, b, x - a * x - b * y], [c, d, y - c * x - d * y], [0, 0, 1]]))


def translation(x: float, y: float) -> Projection:
    return Projection(np.array([[1.0, 0, x], [0, 1, y], [0, 0, 1]]))


def rotation(radians: float) -> np.ndarray:
    cos, sin = np.cos(radians), np.sin(radians)
    return np.array([[cos, -sin], [sin, cos]])


@lru_cache(maxsize=4)
def pixel_centres(width: int, height: int) -> np.ndarray:
    """The x and y of every pixel, as read-only (h, w, 2) float32."""
    grid = np.stack(np.meshgrid(np.arange(width), np.arange(height)), axis=-1).astype(np.float32) + 0.5
    grid.flags.writeable = False
    return grid


def _sample(image: np.ndarray, grid: np.ndarray, border: int, interpolation: int = cv2.INTER_LINEAR) -> np.ndarray:
    return cv2.remap(image, grid[..., 0] - 0.5, grid[..., 1] - 0.5, interpolation, borderMode=border)


def _subdivided(outline: np.ndarray, longest: float = 2.0) -> np.ndarray:
    """The same polygon with its edges split, so that they can bend."""
    edges = np.concatenate([outline[1:], outline[:1]]) - outline
    parts = max(1, min(int(np.abs(edges).max() / longest) + 1, 256 // len(outline)))
    return (outline[:, None] + edges[:, None] * (np.arange(parts) / parts)[:, None]).reshape(-1, 2)


class Resampling:
    """Several movements joined, so that the image is interpolated only once."""

    def __init__(self, movements: Sequence[Movement], width: int, height: int) -> None:
        self.size = (width, height)
        self.movements: list[Movement] = []
        for movement in movements:
            if self.movements and isinstance(movement, Projection) and isinstance(self.movements[-1], Projection):
                self.movements[-1] = Projection(movement.matrix @ self.movements[-1].matrix)
            else:
                self.movements.append(movement)
        first = self.movements[0]
        self.matrix = first.matrix if len(self.movements) == 1 and isinstance(first, Projection) else None
        # The places that the result shows: without bending, its corner pixels tell enough.
        corners = [[[0.5, 0.5], [width - 0.5, 0.5]], [[0.5, height - 0.5], [width - 0.5, height - 0.5]]]
        self.sources = pixel_centres(width, height) if self.matrix is None else np.array(corners)
        for movement in reversed(self.movements):
            self.sources = movement.backward(self.sources)

    @property
    def margin(self) -> int:
        """How many pixels beyond the window the result shows."""
        reach = max(0.5 - self.sources.min(), self.sources.max() + 0.5 - min(self.size))
        return max(0, int(np.ceil(reach - 1e-3)))

    def move_image(self, image: np.ndarray, margin: int = 0, interpolation: int = cv2.INTER_LINEAR) -> np.ndarray:
        """The result, from an image that holds `margin` pixels around the window."""
        if self.matrix is None:
            return _sample(image, self.sources + margin, cv2.BORDER_REFLECT, interpolation)
        matrix = translation(-0.5, -0.5).matrix @ self.matrix @ translation(0.5 - margin, 0.5 - margin).matrix
        if matrix[2, 0] == matrix[2, 1] == 0:
            affine = matrix[:2] / matrix[2, 2]
            return cv2.warpAffine(image, affine, self.size, flags=interpolation, borderMode=cv2.BORDER_REFLECT)
        return cv2.warpPerspective(image, matrix, self.size, flags=interpolation, borderMode=cv2.BORDER_REFLECT)

    def move_points(self, points: np.ndarray) -> np.ndarray:
        for movement in self.movements:
            points = movement.forward(points)
        return points

    def move_outlines(self, outlines: Sequence[np.ndarray]) -> list[np.ndarray]:
        if not outlines:
            return []
        if self.matrix is None:
            outlines = [_subdivided(outline) for outline in outlines]
        moved = self.move_points(np.concatenate(outlines))
        return [moved[start:end] for start, end in pairwise(accumulate(map(len, outlines), initial=0))]
