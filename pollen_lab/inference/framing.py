"""How a model sees an image: at what scale, and in what pieces. All of it follows from the size of the grains."""

from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from pollen_lab.core.detections import Detections
from pollen_lab.imaging.focus import fused, sharpest_plane
from pollen_lab.imaging.tiles import round_up

SMALLEST_GRAIN_PX = 12  # below this a grain falls between the cells of a stride-8 feature map
SMALL_GRAIN_PX = 15
SMALLEST_WINDOW = 96
GRAIN_PX_BY_TAXA = ((2, 8), (20, 32))  # from 20 px for two taxa to 32 px for eight

Planes = Literal["sharpest", "fused"]


class Framing(BaseModel, frozen=True):
    scale: float = Field(gt=0, le=16)  # model pixels per image pixel; the sizes below are in model pixels
    window: int = Field(gt=0, le=8192)  # side of a training window
    tile: int = Field(gt=0, le=8192)  # largest side of a tile in prediction
    overlap: int = Field(ge=0, le=4096)  # of neighbouring tiles
    planes: Planes = "sharpest"
    voting: bool = False  # whether a grain's box is the mean of the candidates that agree on it

    def picture(self, planes: np.ndarray) -> np.ndarray:
        """The one picture that the model sees of a focal stack."""
        return fused(planes) if self.planes == "fused" else sharpest_plane(planes)


def suitable_scale(grains: Detections, grain_px: float | None) -> float:
    """Shrinks the median grain to `grain_px`, but enlarges only to keep the small grains from vanishing.

    Without `grain_px`, it follows the number of taxa, as finding a grain takes fewer pixels than telling it from many.
    Small grains then get a few pixels more.
    """
    small, median = np.percentile(np.sqrt(grains.sizes.prod(1)), [5, 50])
    median_px = grain_px or np.interp(len(np.unique(grains.labels)), *GRAIN_PX_BY_TAXA)
    small_px = SMALLEST_GRAIN_PX if grain_px else SMALL_GRAIN_PX
    return round(float(min(4.0, max(min(1.0, median_px / median), small_px / small))), 3)


def frame_grains(
    grains: Detections, scale: float, window: int | None, tile: int | None, multiple: int, planes: Planes
) -> Framing:
    """A window holds the largest grains with some surroundings, and tiles overlap by the largest grain."""
    median, large, largest = np.percentile(grains.sizes.max(1) * scale, [50, 99, 99.8])
    window = round_up(window or max(3 * median, 1.25 * large, SMALLEST_WINDOW), multiple)
    overlap = round_up(1.1 * largest, 8)
    tile = round_up(max(tile or max(3 * window, 4 * overlap), window, 2 * overlap), multiple)
    return Framing(scale=scale, window=window, tile=tile, overlap=overlap, planes=planes)


def with_tiles_as_windows(framing: Framing, window: int | None, multiple: int) -> Framing:
    """One size for both. Unless `window` fixes it, it leaves room for the overlap."""
    side = round_up(window or max(framing.window, 2 * framing.overlap), multiple)
    return framing.model_copy(update={"window": side, "tile": side, "overlap": min(framing.overlap, side // 2)})
