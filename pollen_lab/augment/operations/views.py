"""Warps that keep lines straight: flips, turns, scaling, crops and perspective."""

import numpy as np

from pollen_lab.augment.mappings import Movement, linear, rotation
from pollen_lab.augment.operations.base import Amount, Range, Warp, operation
from pollen_lab.augment.patch import Aim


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
class Scaling(Warp):
    scale: Range = (0.7, 1.3)

    def draw(self, aim: Aim, rng: np.random.Generator) -> list[Movement]:
        return [linear(np.eye(2) * rng.uniform(*self.scale), aim.middle)]
