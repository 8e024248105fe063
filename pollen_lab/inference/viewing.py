"""How a classifier sees a grain: cut from the full-resolution planes, the sharpest first."""

import math
from typing import Literal

import cv2
import numpy as np
from pydantic import BaseModel, Field

from pollen_lab.imaging.focus import sharpness
from pollen_lab.imaging.tiles import cut

CONTEXT = 1.25  # a view is at least this many times as wide as the grain


class Viewing(BaseModel, frozen=True):
    side: int = Field(ge=32, le=1024)  # of one plane's view
    planes: Literal[1, 4]  # four are laid out two by two
    large_grain_px: float | None = Field(gt=0)  # in the training images; None where their scale is unrelated to scans

    def span(self, box: np.ndarray) -> float:
        """The view's width in the image. A small grain is enlarged half-way: it gains detail, yet still looks small."""
        size = max(box[2] - box[0], box[3] - box[1], 1.0)
        return CONTEXT * max(size, math.sqrt(size * (self.large_grain_px or 0)))

    def views(self, planes: np.ndarray, box: np.ndarray, margin: int = 0) -> np.ndarray:
        """The grain in its sharpest planes, as (planes, side + 2 margin, side + 2 margin, 3). Too few are repeated."""
        x1, y1, x2, y2 = np.r_[np.floor(box[:2]), np.ceil(box[2:])].astype(int).clip(min=0).tolist()
        order = np.argsort(-sharpness(planes[:, y1:y2, x1:x2])) if len(planes) > 1 else np.zeros(1, int)
        side = self.side + 2 * margin
        span = max(2, round(self.span(box) * side / self.side))
        x, y = round((box[0] + box[2] - span) / 2), round((box[1] + box[3] - span) / 2)
        smoothing = cv2.INTER_AREA if span > side else cv2.INTER_CUBIC
        crops = (cut(planes[index], x, y, span, span) for index in np.resize(order, self.planes))
        return np.stack([cv2.resize(crop, (side, side), interpolation=smoothing) for crop in crops])


def mosaic(views: np.ndarray) -> np.ndarray:
    return views[0] if len(views) == 1 else np.vstack([np.hstack([*views[:2]]), np.hstack([*views[2:]])])
