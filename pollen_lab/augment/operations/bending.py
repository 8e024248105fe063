"""Warps that bend: elastic, grid, spline, sphere and volume."""

from collections.abc import Callable
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field
from scipy.interpolate import RBFInterpolator

from pollen_lab.augment.mappings import Displacement, Movement, linear, pixel_centres, rotation
from pollen_lab.augment.operations.base import Amount, Positive, Warp, operation
from pollen_lab.augment.operations.views import Tilt, tilted
from pollen_lab.augment.patch import Aim

Gentle = Annotated[float, Field(ge=0, le=0.2)]  # more would fold the image over itself


def _coarse_shape(aim: Aim, spacing: float) -> tuple[int, int]:
    """The rows and columns of a grid over the image with about this many pixels between its nodes."""
    return max(2, round(aim.height / max(spacing, 1))), max(2, round(aim.width / max(spacing, 1)))


def _stretched(offsets: np.ndarray, aim: Aim) -> Displacement:
    return Displacement(cv2.resize(offsets.astype(np.float32), (aim.width, aim.height)))


def _sampled(offsets_at: Callable[[np.ndarray], np.ndarray], aim: Aim, spacing: float) -> Displacement:
    """A smooth field, computed on a coarse grid."""
    rows, columns = _coarse_shape(aim, spacing)
    return _stretched(offsets_at(pixel_centres(columns, rows) * (aim.width / columns, aim.height / rows)), aim)


@operation
class Elastic(Warp):
    """Uniform noise in ±1, smoothed over `sigma` pixels and multiplied by `alpha`, as offsets in pixels."""

    alpha: Amount = 50
    sigma: Positive = 5

    def draw(self, aim: Aim, rng: np.random.Generator) -> list[Movement]:
        spacing = max(1, self.sigma / 2.5)
        noise = rng.uniform(-1, 1, (*_coarse_shape(aim, spacing), 2)).astype(np.float32)
        smooth = cv2.GaussianBlur(noise, (0, 0), self.sigma / spacing, borderType=cv2.BORDER_CONSTANT)
        return [_stretched(smooth * (self.alpha / spacing), aim)]  # a coarse node stands for spacing² pixels


@operation
class GridWarp(Warp):
    """Moves the nodes of a grid whose cells are half a grain wide, on a slide that may also be tilted."""

    share: Gentle = 0.12  # of a cell
    tilt: Tilt = 0

    def draw(self, aim: Aim, rng: np.random.Generator) -> list[Movement]:
        cell = min(aim.radius, aim.middle.min())
        nodes = rng.uniform(-self.share, self.share, (*_coarse_shape(aim, cell), 2)) * cell
        return [_stretched(nodes, aim), *tilted(aim, rng.uniform(-self.tilt, self.tilt), rng.uniform(0, np.pi))]


@operation
class SplineWarp(Warp):
    """The thin-plate spline through 3 × 3 moved points on the grain and fixed points around the window."""

    share: Gentle = 0.15  # of the grain's radius

    def draw(self, aim: Aim, rng: np.random.Generator) -> list[Movement]:
        lattice = pixel_centres(3, 3).reshape(9, 2) - 1.5
        fixed = aim.middle + np.delete(lattice, 4, axis=0) * (aim.middle + 2 * aim.radius + aim.overhang)
        spline = RBFInterpolator(
            np.concatenate([aim.centre + lattice * aim.radius, fixed]),
            np.concatenate([rng.uniform(-self.share, self.share, (9, 2)) * aim.radius, np.zeros((8, 2))]),
            kernel="thin_plate_spline",
        )
        return [_sampled(lambda grid: spline(grid.reshape(-1, 2)).reshape(grid.shape), aim, max(4, aim.radius / 4))]


@operation
class SphericalProjection(Warp):
    """Wraps a disc of 1.5 grain radii onto a spherical cap and views it from above: the centre swells."""

    degrees: Annotated[float, Field(gt=0, le=65)] = 60  # the most that the cap's rim is from its pole

    def draw(self, aim: Aim, rng: np.random.Generator) -> list[Movement]:
        cap = np.radians(self.degrees) * rng.uniform(0.6, 1)

        def offsets_at(grid: np.ndarray) -> np.ndarray:
            rays = grid - aim.centre
            seen = np.clip(np.hypot(rays[..., :1], rays[..., 1:]) / (1.5 * aim.radius), 1e-6, 1)
            return rays * (np.arcsin(seen * np.sin(cap)) / cap / seen - 1)

        return [_sampled(offsets_at, aim, max(2, aim.radius / 10))]


@operation
class VolumeView(Warp):
    """Turns the grain as a dome in space: its top slides sideways by parallax, and the view is foreshortened."""

    degrees: Annotated[float, Field(ge=0, le=25)] = 20

    def draw(self, aim: Aim, rng: np.random.Generator) -> list[Movement]:
        angle, turn = np.radians(self.degrees) * rng.uniform(0.5, 1), rotation(rng.uniform(0, 2 * np.pi))
        thickness = max(np.ptp(aim.outline @ rotation(aim.long_axis)[:, 1]) / 2, 1)

        def offsets_at(grid: np.ndarray) -> np.ndarray:
            along, across = aim.grain_coordinates(grid)
            height = thickness * np.maximum(1 - along**2 - across**2, 0)
            return height[..., None] * (np.sin(angle) * turn[:, 0])

        foreshortening = linear(turn @ np.diag([np.cos(angle), 1]) @ turn.T, aim.centre)
        return [_sampled(offsets_at, aim, max(2, aim.radius / 10)), foreshortening]
