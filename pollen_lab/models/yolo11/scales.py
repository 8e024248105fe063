"""The five sizes of YOLO11."""

import math
from typing import NamedTuple

from pollen_lab.core.errors import UserError


class Scale(NamedTuple):
    units: int  # inner units of each block
    width: float
    channel_cap: int
    always_nested: bool  # C3k units in every block, not only in the deepest

    def channels(self, nominal: int) -> int:
        return 8 * math.ceil(min(nominal, self.channel_cap) * self.width / 8)

    @property
    def neck_inputs(self) -> tuple[int, ...]:
        return tuple(self.channels(nominal) for nominal in (512, 512, 1024))


SCALES = {
    "n": Scale(1, 0.25, 1024, False),
    "s": Scale(1, 0.5, 1024, False),
    "m": Scale(1, 1.0, 512, True),
    "l": Scale(2, 1.0, 512, True),
    "x": Scale(2, 1.5, 512, True),
}


def scale_named(name: str) -> Scale:
    if name not in SCALES:
        raise UserError(f"model.scale={name} is no size of YOLO11. Choose from: {', '.join(SCALES)}.")
    return SCALES[name]
