"""What takes the place of `mmcv._ext`, for which PyPI has no wheel."""

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import NoReturn

import torchvision
from torch import Tensor

from pollen_lab.core.errors import UserError

NAME = "mmcv._ext"


class StandIn(ModuleType):
    """Has every operator, because mmcv checks for them all on import. Only `nms` can be called."""

    @staticmethod
    def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
        boxes = boxes.float()
        return torchvision.ops.nms(boxes + boxes.new_tensor([0, 0, offset, offset]), scores.float(), iou_threshold)

    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        if name.startswith("_"):
            raise AttributeError(name)

        def refuse(*args: object, **kwargs: object) -> NoReturn:
            raise UserError(
                f"This mmdetection model needs the compiled operator '{name}', which mmcv-lite lacks. "
                "Choose another model.config, or build the full mmcv."
            )

        return refuse


def stand_in_for_compiled_operators() -> None:
    """Does nothing where the full mmcv is installed."""
    if find_spec(NAME) is None:
        sys.modules[NAME] = StandIn(NAME)
        sys.modules[NAME].__spec__ = ModuleSpec(NAME, None)
