"""The choices of an age model. The priors' names and defaults are rbacon's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from pollen_lab.core.errors import UserError


@dataclass(frozen=True)
class AgeSettings:
    thick: float = 5.0  # cm in a section
    acc_mean: Sequence[
        float
    ] = ()  # years per cm: one value, one for each stretch between hiatuses, or none to suggest it
    acc_shape: float = 1.5
    mem_mean: float = 0.5
    mem_strength: float = 10.0
    hiatuses: Sequence[float] = ()  # depths
    hiatus_max: float = 10_000.0  # years
    slumps: Sequence[tuple[float, float]] = ()  # top and bottom
    top: float | None = None  # the model reaches from the top date to the bottom one, or further to these depths
    bottom: float | None = None
    step: float = 1.0  # cm between the rows of the result
    min_ess: int = 1000
    max_seconds: float = 120.0
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("thick", "acc_shape", "mem_strength", "hiatus_max", "step", "min_ess", "max_seconds"):
            if not 0 < getattr(self, name) < math.inf:
                raise UserError(f"--{name.replace('_', '-')} must be above 0.")
        if not 0 < self.mem_mean < 1:
            raise UserError("--mem-mean must lie between 0 and 1.")
        if self.min_ess > 20_000 or self.seed < 0:
            raise UserError("--min-ess can be 20000 at most, and --seed cannot be negative.")
        if len(self.acc_mean) not in {0, 1, len(self.hiatuses) + 1} or not all(mean > 0 for mean in self.acc_mean):
            raise UserError("Give --acc-mean above 0: once, or once for each stretch between hiatuses.")
