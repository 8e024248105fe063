"""Warps that keep lines straight: flips, turns, scaling, crops and perspective."""

from typing import Annotated, Literal

import cv2
import numpy as np
from pydantic import Field

from pollen_lab.augment.mappings import Movement, Projection, linear, rotation, translation
from pollen_lab.augment.operations.base import Amount, Positive, Range, Share, Warp, operation
from pollen_lab.augment.patch import Aim

Tilt = Annotated[float, Field(ge=0, le=45)]


def zoom(aim: Aim, factor: float, pivot: np.ndarray, clearance: float = 0) -> Projection:
    """Scales around `pivot`, but enlarges only while the grain, with a share of `clearance` around it, fits."""
    fitting = min(aim.width, aim.height) / (2 * aim.radius * (1 + clearance))
    return linear(np.eye(2) * min(factor, max(1, fitting)), pivot)


def tilted(aim: Aim, degrees: float, direction: float) -> list[Movement]:
    """The slide tipped towards `direction` (radians), seen from two window sides away."""
    angle, turn = np.radians(degrees), rotation(direction)
    matrix = np.eye(3)
    matrix[:2, :2] = turn @ np.diag([np.cos(angle), 1]) @ turn.T
    matrix[2, :2] = turn[:, 0] * np.sin(angle) / (2 * max(aim.width, aim.height))
    return [translation(*-aim.middle), Projection(matrix), translation(*aim.middle)]


def mirrored(aim: Aim, direction: str, rng: np.random.Generator) -> Projection:
    """`any` is horizontal, vertical or both."""
    x, y = [(-1, 1), (1, -1), (-1, -1)][{"horizontal": 0, "vertical": 1, "any": int(rng.integers(3))}[direction]]
    return linear([[x, 0], [0, y]], aim.middle)


@operation
class Mirror(Warp):
    direction: Literal["horizontal", "vertical", "any"] = "any"

    def draw(self, aim: Aim, rng: np.random.Generator) -> list[Movement]:
        return [mirrored(aim, self.direction, rng)]


class SquareSymmetry(Warp):
    """One of the eight flips and quarter turns."""

    def draw(self, aim: Aim, rng: np.random.Generator) -> list[Movement]:
        x, y, swap = np.sign(rng.random(3) - 0.5).tolist()
        return [linear([[0, x], [y, 0]] if swap > 0 else [[x, 0], [0, y]], aim.middle)]


@operation
class Rotation(Warp):
    degrees: Amount = 180

    def draw(self, aim: Aim, rng: np.random.Generator) -> list[Movement]:
        return [linear(rotation(np.radians(rng.uniform(-self.degrees, self.degrees))), aim.middle)]


@operation
class Translation(Warp):
    share: Share = 0.1  # of the window's side

    def draw(self, aim: Aim, rng: np.random.Generator) -> list[Movement]:
        return [translation(*rng.uniform(-self.share, self.share, 2) * (aim.width, aim.height))]


@operation
class Scaling(Warp):
    scale: Range = (0.7, 1.3)

    def draw(self, aim: Aim, rng: np.random.Generator) -> list[Movement]:
        return [zoom(aim, rng.uniform(*self.scale), aim.middle)]


@operation
class MultiScale(Warp):
    """One of several magnifications."""

    scales: Annotated[tuple[Positive, ...], Field(min_length=1)] = (0.5, 0.71, 1.41, 2.0)

    def draw(self, aim: Aim, rng: np.random.Generator) -> list[Movement]:
        return [zoom(aim, rng.choice(self.scales), aim.middle)]


@operation
class GrainCrop(Warp):
    """A part of the window that holds the grain, enlarged to fill the window."""

    area: Range = (0.8, 1.0)
    place: Literal["random", "middle", "grain"] = "random"
    clearance: Amount = 0  # room kept around the grain, as a share of its size

    def draw(self, aim: Aim, rng: np.random.Generator) -> list[Movement]:
        sides = 2 * aim.middle
        factor = zoom(aim, rng.uniform(*self.area) ** -0.5, aim.middle, self.clearance).matrix[0, 0]
        kept, room = sides / factor, aim.radius * (1 + self.clearance)
        corner = {
            "random": rng.random(2) * (sides - kept),
            "middle": (sides - kept) / 2,
            "grain": aim.centre - kept / 2,
        }[self.place]
        corner = np.clip(np.clip(corner, aim.centre + room - kept, aim.centre - room), 0, sides - kept)
        return [translation(*-corner), linear(np.eye(2) * factor, np.zeros(2))]


class FlipCrop(GrainCrop):
    """A crop, mirrored either way or both."""

    def draw(self, aim: Aim, rng: np.random.Generator) -> list[Movement]:
        return [*super().draw(aim, rng), mirrored(aim, "any", rng)]


@operation
class TiltedSlide(Warp):
    """Perspective from a slide tipped in any direction, also turned and scaled if asked."""

    tilt: Tilt = 15
    degrees: Amount = 0
    scale: Range = (1.0, 1.0)

    def draw(self, aim: Aim, rng: np.random.Generator) -> list[Movement]:
        return [
            zoom(aim, rng.uniform(*self.scale), aim.middle),
            linear(rotation(np.radians(rng.uniform(-self.degrees, self.degrees))), aim.middle),
            *tilted(aim, rng.uniform(-self.tilt, self.tilt), rng.uniform(0, np.pi)),
        ]


@operation
class MultiView(Warp):
    """Perspective from one of several viewpoints on a ring around the optical axis."""

    views: Annotated[int, Field(ge=1)] = 8
    tilt: Tilt = 25

    def draw(self, aim: Aim, rng: np.random.Generator) -> list[Movement]:
        return tilted(aim, self.tilt, 2 * np.pi * rng.integers(self.views) / self.views)


@operation
class CornerPerspective(Warp):
    """The perspective that moves each corner of the window on its own."""

    share: Annotated[float, Field(ge=0, le=0.15)] = 0.08  # of the window's side

    def draw(self, aim: Aim, rng: np.random.Generator) -> list[Movement]:
        square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
        moved = square + rng.uniform(-self.share, self.share, (4, 2))
        before, after = ((corners * 2 * aim.middle).astype(np.float32) for corners in (square, moved))
        return [Projection(cv2.getPerspectiveTransform(before, after))]
