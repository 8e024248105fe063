"""Lifting a grain off its own slide, and laying it on another.

In transmitted light a grain multiplies the light that reaches it. So a cut-out is the crop divided by the colour
of its slide. It brings no tint along, and the new field's lighting, noise and debris run on unbroken beneath it.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from pollen_lab.datasets.grain_outline import grain_outline, slide_colour

FADE = (0.03, 0.10)  # from and to, outside the outline, in grain widths: spines and the halo come along
DARK_LEVEL = 16  # added before dividing, which keeps a black slide finite
MAX_OVERLAP = 0.08  # of the smaller of two grains
MIN_VISIBLE = 0.5  # of a grain that the edge cuts
MIN_LIGHT = 0.8  # under a grain, against the field's median: thick debris would hide it
TOUCHING_SHARE = 0.15
ATTEMPTS = 30


@dataclass(frozen=True, eq=False)
class Cutout:
    change: np.ndarray  # (h, w, 3) float32: the factor on the light, less 1
    outline: np.ndarray  # (k, 2) in those pixels

    @classmethod
    def of(cls, crop: np.ndarray, scale: float) -> "Cutout":
        size = np.array(crop.shape[1::-1])
        scaled_size = np.maximum(size * scale, 1).round().astype(int)
        outline = grain_outline(crop) * (scaled_size / size)
        resampling = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
        return cls._lifted(cv2.resize(crop, scaled_size.tolist(), interpolation=resampling), outline)

    @classmethod
    def of_debris(cls, patch: np.ndarray, slide: np.ndarray) -> "Cutout":
        """Debris runs on past a square patch, so its outline is kept round, and the slide's colour is given."""
        middle = len(patch) / 2
        spokes = grain_outline(patch) - middle
        spokes /= np.maximum(np.linalg.norm(spokes, axis=1, keepdims=True) / (0.85 * middle), 1)
        return cls._lifted(patch, middle + spokes, slide)

    @classmethod
    def _lifted(cls, pixels: np.ndarray, outline: np.ndarray, slide: np.ndarray | None = None) -> "Cutout":
        outside = np.ones(pixels.shape[:2], np.uint8)
        cv2.fillPoly(outside, [((outline - 0.5) * 16).round().astype(np.int32)], (0,), shift=4)
        distance = cv2.distanceTransform(outside, cv2.DIST_L2, 5)
        start, end = np.multiply(FADE, np.ptp(outline, axis=0).mean())
        end += 1
        weight = ((end - distance) / (end - start)).clip(0, 1)
        # Where the crop ends sooner, so does the fade.
        to_edge = cv2.distanceTransform(np.pad(np.ones_like(outside), 1), cv2.DIST_C, 3)[1:-1, 1:-1] - 0.5
        weight = np.minimum(weight, to_edge / (to_edge + distance))

        if slide is None:
            around = pixels[(distance > start) & (distance < 2 * end)]
            slide = clear_colour(around) if len(around) >= 10 else slide_colour(pixels)
        change = (pixels - slide.astype(np.float32)) / (slide + DARK_LEVEL)
        return cls((weight[..., None] * change).astype(np.float32), outline)


def clear_colour(pixels: np.ndarray) -> np.ndarray:
    """The median of (..., 3) pixels without the darkest, which are debris."""
    light = pixels.sum(-1)
    return np.median(pixels[light >= 0.9 * np.percentile(light, 75)], axis=0)


class Canvas:
    """A square field on which cut-outs are laid one by one."""

    def __init__(self, ground: np.ndarray, random: np.random.Generator) -> None:
        self.image = ground.copy()
        self.side = len(ground)
        self._random = random
        self._light = cv2.cvtColor(ground, cv2.COLOR_RGB2GRAY)
        self._min_light = MIN_LIGHT * np.median(self._light[::8, ::8])
        self._laid: list[np.ndarray] = []  # convex hulls

    def lay(self, cutout: Cutout) -> np.ndarray | None:
        """Turns it, maybe flips it, and finds it a place. Returns its visible outline, or nothing without room."""
        angle = self._random.uniform(0, 2 * np.pi)
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        turn[0] *= self._random.choice([-1, 1])
        middle = cutout.outline.mean(0)
        shape = (cutout.outline - middle) @ turn.T
        for _ in range(ATTEMPTS):
            centre = self._spot(shape)
            outline = shape + centre
            visible = _clipped(outline, self.side)
            hull = cv2.convexHull(outline.astype(np.float32))[:, 0]
            if _area(visible) > MIN_VISIBLE * _area(outline) and self._is_lit(visible) and self._is_free(hull):
                self._multiply(cutout.change, turn, centre - turn @ middle)
                self._laid.append(hull)
                return visible
        return None

    def _spot(self, shape: np.ndarray) -> np.ndarray:
        if not self._laid or self._random.random() > TOUCHING_SHARE:
            return self._random.uniform(0, self.side, 2)
        neighbour = self._laid[self._random.integers(len(self._laid))]
        way = self._random.normal(size=2)
        contact = neighbour[(neighbour @ way).argmax()]
        return contact - self._random.uniform(0.85, 1) * shape[(shape @ way).argmin()]

    def _is_lit(self, outline: np.ndarray) -> bool:
        x, y, width, height = cv2.boundingRect(outline.astype(np.float32))
        return bool(self._light[y : y + height, x : x + width].mean() >= self._min_light)

    def _is_free(self, hull: np.ndarray) -> bool:
        return all(
            cv2.intersectConvexConvex(hull, other)[0] <= MAX_OVERLAP * min(_area(hull), _area(other))
            for other in self._laid
        )

    def _multiply(self, change: np.ndarray, turn: np.ndarray, shift: np.ndarray) -> None:
        corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * change.shape[1::-1] @ turn.T + shift
        (x1, y1), (x2, y2) = np.array([corners.min(0) - 1, corners.max(0) + 2]).clip(0, self.side).astype(int)
        # OpenCV counts from the centre of a pixel, and outlines from its corner.
        matrix = np.column_stack([turn, shift - (x1, y1) + turn @ (0.5, 0.5) - 0.5])
        turned = cv2.warpAffine(change, matrix, (x2 - x1, y2 - y1), flags=cv2.INTER_CUBIC)
        under = self.image[y1:y2, x1:x2]
        under[:] = (under + (under + np.float32(DARK_LEVEL)) * turned).clip(0, 255).round()


def _area(polygon: np.ndarray) -> float:
    return cv2.contourArea(polygon.astype(np.float32)) if len(polygon) > 2 else 0


def _clipped(polygon: np.ndarray, side: int) -> np.ndarray:
    """The part inside the field, by cutting along each edge in turn."""
    for axis, edge, inward in ((0, 0, 1), (1, 0, 1), (0, side, -1), (1, side, -1)):
        depth = (polygon[:, axis] - edge) * inward
        if (depth >= 0).all():
            continue
        points = []
        for index in range(len(polygon)):
            if depth[index - 1] * depth[index] < 0:
                share = depth[index] / (depth[index] - depth[index - 1])
                points.append(polygon[index] + share * (polygon[index - 1] - polygon[index]))
            if depth[index] >= 0:
                points.append(polygon[index])
        polygon = np.array(points).reshape(-1, 2)
    return polygon.clip(0, side)
