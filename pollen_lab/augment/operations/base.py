"""The two kinds of our own operations: warps move pixels and outlines, effects change only pixel values."""

from abc import abstractmethod
from typing import Annotated, Any, TypeVar, dataclass_transform

import albumentations as A
import cv2
import numpy as np
import pydantic

from pollen_lab.augment.mappings import Movement, Resampling
from pollen_lab.augment.patch import Aim, bounds, ellipse_outline

Positive = Annotated[float, pydantic.Field(gt=0)]
Amount = Annotated[float, pydantic.Field(ge=0)]
Share = Annotated[float, pydantic.Field(ge=0, le=1)]
Range = Annotated[tuple[Positive, Positive], pydantic.AfterValidator(lambda ends: tuple(sorted(ends)))]

T = TypeVar("T")


@dataclass_transform(kw_only_default=True, eq_default=False)
def operation(cls: type[T]) -> type[T]:
    """Makes the annotated attributes of a class its validated parameters."""
    config = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)
    pydantic.dataclasses.dataclass(cls, config=config, kw_only=True, eq=False, repr=False)
    return cls


@operation
class Operation(A.BasicTransform):
    """Takes the grain to work on as `aim=`, beside `image=`. Without one it picks a place itself."""

    p: Share = 0.5

    def __post_init__(self) -> None:
        A.BasicTransform.__init__(self, p=self.p)

    def aim_in(self, data: dict[str, Any]) -> Aim:
        height, width = data["image"].shape[:2]
        return data.get("aim") or Aim.anywhere(width, height, self.random_generator)


class Effect(Operation, A.ImageOnlyTransform):
    @abstractmethod
    def render(self, image: np.ndarray, aim: Aim, rng: np.random.Generator) -> np.ndarray:
        """The changed image, as uint8 or as floats on the same scale. `image` itself stays as it is."""

    def get_params_dependent_on_data(self, params: dict[str, Any], data: dict[str, Any]) -> dict[str, Any]:
        return {"aim": self.aim_in(data)}

    def apply(self, img: np.ndarray, aim: Aim, **params: Any) -> np.ndarray:
        result = self.render(img, aim, self.random_generator)
        return result if result.dtype == np.uint8 else cv2.convertScaleAbs(np.maximum(result, 0))


class Warp(Operation, A.DualTransform):
    @abstractmethod
    def draw(self, aim: Aim, rng: np.random.Generator) -> list[Movement]:
        """Random movements, in the order in which they act."""

    def get_params_dependent_on_data(self, params: dict[str, Any], data: dict[str, Any]) -> dict[str, Any]:
        aim = self.aim_in(data)
        return {"resampling": Resampling(self.draw(aim, self.random_generator), aim.width, aim.height)}

    def apply(self, img: np.ndarray, resampling: Resampling, **params: Any) -> np.ndarray:
        return resampling.move_image(img)

    def apply_to_mask(self, mask: np.ndarray, resampling: Resampling, **params: Any) -> np.ndarray:
        return resampling.move_image(mask, interpolation=cv2.INTER_NEAREST)

    def apply_to_keypoints(self, keypoints: np.ndarray, resampling: Resampling, **params: Any) -> np.ndarray:
        moved = keypoints.copy()
        if len(moved):
            moved[:, :2] = resampling.move_points(keypoints[:, :2] + 0.5) - 0.5
        return moved

    def apply_to_bboxes(self, bboxes: np.ndarray, resampling: Resampling, **params: Any) -> np.ndarray:
        """Moves the ellipse in each box, so that turning a round grain does not inflate its box."""
        moved, scale = bboxes.copy(), np.tile(resampling.size, 2)
        for box in moved:
            box[:4] = bounds(resampling.move_outlines([ellipse_outline(box[:4] * scale)])[0]) / scale
        return moved
