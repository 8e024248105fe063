"""Cuts grains from their images, each in the plane in which it is sharpest."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pollen_lab.counting.scans import Frame
from pollen_lab.imaging.focus import sharpness
from pollen_lab.imaging.reading import ImageError
from pollen_lab.imaging.slides import describe
from pollen_lab.morphometry.sources import Source

SURROUNDINGS = 0.6  # of a box's longer side, on each side: enough for any turned view
LARGEST_CROP_PX, LARGEST_CROP_UM = 1000, 250  # an image that is wider than both is a whole field


@dataclass(frozen=True, eq=False)
class Cutout:
    pixels: np.ndarray
    plane: int
    corner: np.ndarray  # of `pixels` in the image
    box: np.ndarray | None  # the grain's, in `pixels`; a crop has none


def cutouts(root: Path, source: Source) -> Iterator[Cutout]:
    """One for each of the image's grains. Raises ImageError."""
    if source.fault:
        raise ImageError(source.fault)
    first, *others = (describe(root / file) for file in source.scan.files)
    if any(other.size != first.size for other in others):
        raise ImageError(f"{root / source.scan.image} and the other planes of its stack differ in size.")
    whole = Frame(source.scan, first.size, first.planes, source.um_per_px)
    boxes = np.array([grain.box for grain in source.grains if grain.box is not None])
    if not len(boxes):
        _require_crop(root, whole)
        yield _sharpest(whole.read(root).planes(), np.zeros(2, int), None)
        return
    planes = None if first.streamed else whole.read(root).planes_near(boxes, SURROUNDINGS)
    for box in boxes:
        room = SURROUNDINGS * max(box[2:] - box[:2])
        corner = np.clip(box[:2] - room, 0, np.subtract(first.size, 1)).astype(int)
        (x, y), (width, height) = (
            corner.tolist(),
            (np.clip(box[2:] + room, corner + 1, first.size) - corner).astype(int),
        )
        if planes is None:
            near = replace(whole, region=(x, y, int(width), int(height))).read(root).planes()
        else:
            near = planes[:, y : y + height, x : x + width]
        yield _sharpest(near, corner, box - np.tile(corner, 2))


def _sharpest(planes: np.ndarray, corner: np.ndarray, box: np.ndarray | None) -> Cutout:
    """Judged on the grain, not on the debris beside it: within its box, or else the middle of its crop."""
    size = np.array(planes.shape[2:0:-1])
    judged = np.r_[size // 6, size - size // 6] if box is None else box.astype(int)
    left, top = judged[:2].clip(0, size - 1)
    right, bottom = np.maximum(judged[2:], (left + 1, top + 1))
    plane = int(sharpness(planes[:, top:bottom, left:right]).argmax()) if len(planes) > 1 else 0
    return Cutout(planes[plane].copy(), plane, corner, box)


def _require_crop(root: Path, frame: Frame) -> None:
    width_um = max(frame.size) * (frame.um_per_px or 0)
    if max(frame.size) > LARGEST_CROP_PX and width_um > LARGEST_CROP_UM:
        raise ImageError(
            f"{root / frame.scan.image} is {width_um:,.0f} µm wide: a whole field, not the crop of one grain. "
            "Run `pollen-lab count` on such scans, and measure the count."
        )
