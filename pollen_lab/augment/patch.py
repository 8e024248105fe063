"""A piece of an image with its grains' outlines. Pixel (i, j) covers x from j to j + 1 and y from i to i + 1."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

_ANGLES = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_SHARES = (1 + np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1).round(12)) / 2


@dataclass(frozen=True, eq=False)
class Patch:
    image: np.ndarray  # (h, w, 3) uint8
    outlines: list[np.ndarray]  # a (k, 2) polygon of x, y per grain, which may reach outside the image

    @property
    def boxes(self) -> np.ndarray:
        """(n, 4) float32: the bounds of each outline."""
        points = np.concatenate([np.empty((0, 2)), *self.outlines])
        starts = np.cumsum([0, *map(len, self.outlines)])[:-1]
        return np.hstack([np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)], dtype=np.float32)


Cut = Callable[[int], Patch]  # margin -> the window with that many more pixels of its surroundings on every side


def ellipse_outline(box: Sequence[float] | np.ndarray) -> np.ndarray:
    """The ellipse inscribed in an xyxy box. Its bounds are exactly the box."""
    corners = np.asarray(box, dtype=np.float64)
    return corners[:2] * (1 - _SHARES) + corners[2:] * _SHARES


def bounds(outline: np.ndarray) -> tuple[float, float, float, float]:
    """The xyxy box of a polygon."""
    xs, ys = outline.T.tolist()
    return min(xs), min(ys), max(xs), max(ys)


@dataclass(frozen=True, eq=False)
class Aim:
    """The grain that an operation works on, in an image of the given size."""

    outline: np.ndarray
    width: int
    height: int

    @classmethod
    def anywhere(cls, width: int, height: int, rng: np.random.Generator) -> "Aim":
        """A grain-shaped place, so that local effects also appear where there is no grain."""
        sides = min(width, height) * rng.uniform(0.2, 0.6) * rng.uniform(0.7, 1, 2)
        corner = rng.random(2) * ((width, height) - sides)
        return cls(ellipse_outline([*corner, *(corner + sides)]), width, height)

    @property
    def middle(self) -> np.ndarray:
        """The centre of the image."""
        return np.array([self.width / 2, self.height / 2])

    @property
    def centre(self) -> np.ndarray:
        """The centre of the grain."""
        left, top, right, bottom = bounds(self.outline)
        return np.array([(left + right) / 2, (top + bottom) / 2])

    @property
    def radius(self) -> float:
        """Half the longer side of the grain's box."""
        left, top, right, bottom = bounds(self.outline)
        return max(right - left, bottom - top, 2) / 2

    @property
    def long_axis(self) -> float:
        """The direction in which the grain is longest, in radians from the x axis towards the y axis."""
        moments = cv2.moments(self.outline.astype(np.float32))
        return float(np.arctan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2)

    @property
    def overhang(self) -> float:
        """How far the grain reaches outside the image."""
        left, top, right, bottom = bounds(self.outline)
        return max(0, -left, -top, right - self.width, bottom - self.height)

    def grain_coordinates(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Places along and across the long axis, each from -1 to 1 within the grain."""
        cos, sin = np.cos(self.long_axis), np.sin(self.long_axis)

        def measured(x: float, y: float) -> np.ndarray:
            reach = self.outline @ (x, y)
            low, high = float(reach.min()), float(reach.max())
            return (points[..., 0] * x + points[..., 1] * y - (low + high) / 2) / max((high - low) / 2, 1)

        return measured(float(cos), float(sin)), measured(float(-sin), float(cos))

    def somewhere_inside(self, rng: np.random.Generator) -> np.ndarray:
        """A point between the grain's centre and its outline."""
        return self.centre + (rng.choice(self.outline) - self.centre) * 0.8 * np.sqrt(rng.random())

    def as_seen_in(self, image: np.ndarray) -> "Aim":
        """An ellipse made from a box cannot tell that its grain lies aslant, so the pixels are asked.

        Gives the hull of what differs from the glass within the box, unless that is clearly not the grain.
        """
        moments = cv2.moments(self.outline.astype(np.float32))
        spread = moments["mu20"] * moments["mu02"] - moments["mu11"] ** 2
        is_ellipse = 16 * np.pi**2 * spread < 1.004 * moments["m00"] ** 4  # any other shape spreads more
        box = np.reshape(bounds(self.outline), (2, 2)).round().clip(0, (self.width, self.height)).astype(int)
        sides = box[1] - box[0]
        if not is_ellipse or sides.min() < 8:
            return self
        glass = np.median(image[::4, ::4].reshape(-1, 3), axis=0)
        contrast = np.abs(image[box[0, 1] : box[1, 1], box[0, 0] : box[1, 0]] - glass).mean(axis=2).astype(np.uint8)
        _, solid = cv2.threshold(cv2.blur(contrast, (3, 3)), 0, 1, cv2.THRESH_OTSU)
        parts, _ = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        hull = max((cv2.convexHull(part) for part in parts), key=cv2.contourArea, default=None)
        if hull is None or (np.ptp(hull[:, 0], axis=0) < 0.7 * sides).any():
            return self
        return Aim(hull[:, 0] + box[0] + 0.5, self.width, self.height)

    def mask(self) -> np.ndarray:
        """1 inside the grain and 0 outside, as (h, w) uint8."""
        sixteenths = np.round((self.outline - 0.5) * 16).astype(np.int32)
        return cv2.fillPoly(np.zeros((self.height, self.width), np.uint8), [sixteenths], (1,), shift=4)
