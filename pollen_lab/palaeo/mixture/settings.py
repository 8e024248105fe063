"""The choices of `pollen-lab unmix`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pollen_lab.core.errors import UserError, suggestion

METHODS = ("likelihood", "paper")
MEASURES = {"width": "Mean width (µm)", "area": "Area (µm²)"}
POWERS = {"width": 1, "area": 2}  # how each measure grows with the scale


@dataclass(frozen=True)
class UnmixSettings:
    medium: str  # what the samples are mounted in
    by: str | None = None  # one of `MEASURES`; None takes the first that the table has
    method: str = "likelihood"
    species: Sequence[str] = ()  # none means the paper's three, or all of `references`
    references: Path | None = None
    reference_medium: str | None = None  # where `references` does not say
    samples: Path | None = None  # a sample sheet with depths
    pool_cm: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise UserError(f"'{self.method}' is not a method. {suggestion(self.method, METHODS)}")
        if self.by is not None and self.by not in MEASURES:
            raise UserError(f"'{self.by}' is not a measure. {suggestion(self.by, MEASURES)}")
        if self.pool_cm is not None and not 0 < self.pool_cm < math.inf:
            raise UserError("--pool-cm must be above 0.")
        if self.reference_medium and not self.references:
            raise UserError("--reference-medium is for your own --references. The built-in ones are in silicone oil.")
