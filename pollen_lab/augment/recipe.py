"""A recipe, and how it turns a window into a training picture."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import albumentations as A
import numpy as np

from pollen_lab.augment.mappings import Movement, Resampling, translation
from pollen_lab.augment.operations.base import Warp
from pollen_lab.augment.operations.catalogue import build_operation
from pollen_lab.augment.patch import Aim, Cut, Patch, bounds
from pollen_lab.augment.settings import StepSettings


@dataclass(frozen=True)
class Step:
    label: str
    probability: float
    transform: A.BasicTransform


@dataclass(frozen=True, eq=False)
class Recipe:
    name: str
    steps: list[Step]

    def apply(self, cut: Cut, size: int, grain: int | None, rng: np.random.Generator) -> Patch:
        """Runs each step with its probability."""
        return run_steps([step for step in self.steps if rng.random() < step.probability], cut, size, grain, rng)


def build_recipe(name: str, steps: Mapping[str, StepSettings], strength: float, where: str) -> Recipe:
    return Recipe(
        name,
        [
            Step(step.paper or key, min(1, step.p * strength), build_operation(key, step.model_extra or {}, where))
            for key, step in steps.items()
        ],
    )


def run_steps(steps: Sequence[Step], cut: Cut, size: int, grain: int | None, rng: np.random.Generator) -> Patch:
    """Moves the specimen by all the warps at once, then applies the effects in their order."""
    patch = cut(0)
    if not steps:
        return patch
    aim = Aim.anywhere(size, size, rng) if grain is None else Aim(patch.outlines[grain], size, size)
    warps = [step.transform for step in steps if isinstance(step.transform, Warp)]
    effects = [step.transform for step in steps if not isinstance(step.transform, Warp)]
    image, outlines = patch.image, patch.outlines
    if warps:
        movements, aim = _draw_movements(warps, aim, rng)
        resampling = Resampling(movements, size, size)
        margin = resampling.margin
        image = resampling.move_image(cut(margin).image if margin else image, margin)
        outlines = resampling.move_outlines(outlines)
    if effects:
        py_random = random.Random(rng.random())
        for effect in effects:
            effect.set_random_state(rng, py_random)
            image = effect(image=image, aim=aim, outlines=outlines)["image"]
    return Patch(image, outlines)


def _draw_movements(warps: Sequence[Warp], aim: Aim, rng: np.random.Generator) -> tuple[list[Movement], Aim]:
    """The movements, with the window following the grain wherever it would leave, and where the grain ends up."""
    movements: list[Movement] = []
    overhang = aim.overhang
    for warp in warps:
        outline = aim.outline
        for movement in warp.draw(aim, rng):
            movements.append(movement)
            outline = movement.forward(outline)
        left, top, right, bottom = bounds(outline)
        shift = _way_back(left, right, aim.width, overhang), _way_back(top, bottom, aim.height, overhang)
        if any(shift):
            movements.append(translation(*shift))
            outline = outline + shift
        aim = replace(aim, outline=outline)
    return movements, aim


def _way_back(low: float, high: float, side: int, overhang: float) -> float:
    """The least shift that leaves a grain no further outside than `overhang`, or centres one that is too large."""
    least, most = -overhang - low - 1e-6, side + overhang - high + 1e-6
    return (least + most) / 2 if least > most else min(max(0.0, least), most)
