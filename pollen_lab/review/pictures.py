"""Pictures for the page, cut from the scans when they are asked for."""

import threading
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache

import imagecodecs
import numpy as np

from pollen_lab.counting.pictures import CROP_MARGIN
from pollen_lab.counting.reviewed.decisions import Box
from pollen_lab.counting.reviewed.grains import Grain
from pollen_lab.counting.reviewed.origin import Origin
from pollen_lab.counting.scans import Frame
from pollen_lab.imaging.reading import ImageError
from pollen_lab.imaging.slides import describe
from pollen_lab.imaging.stacks import Stack
from pollen_lab.review.fields import Region

PIXELS_KEPT = 200_000_000  # 600 MB
QUALITY = 92


@dataclass
class _Kept:
    stack: Stack | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)


class Pictures:
    def __init__(self, origin: Origin) -> None:
        self._origin, self._lock = origin, threading.Lock()
        self._kept: OrderedDict[Frame, _Kept] = OrderedDict()
        self._described = cache(describe)

    def region(self, image: str, region: Region, plane: int | None) -> tuple[np.ndarray, int]:
        """Its pixels in one plane, and that plane's number. None asks for the sharpest."""
        frame, (x1, y1, x2, y2) = self._origin.images[image], region
        description = self._described(self._origin.scans / image)
        if description.size != frame.size:
            raise ImageError(f"{self._origin.scans / image} has changed its size since it was counted.")
        if description.streamed:
            frame = replace(frame, region=(x1, y1, x2 - x1, y2 - y1))
        kept, (left, top) = self._keep(frame), frame.corner
        with kept.lock:
            kept.stack = kept.stack or frame.read(self._origin.scans)
            plane = kept.stack.sharpest() if plane is None else min(plane, len(kept.stack) - 1)
            return kept.stack.plane(plane)[y1 - top : y2 - top, x1 - left : x2 - left], plane

    def planes(self, image: str, region: Region) -> np.ndarray:
        return np.stack([self.region(image, region, plane)[0] for plane in range(self._origin.images[image].planes)])

    def around(self, image: str, box: Box, margin: float = CROP_MARGIN) -> Region:
        """The margin is a share of the box's longer side."""
        corners, extra = np.reshape(box, (2, 2)), margin * max(box[2] - box[0], box[3] - box[1])
        size = np.array(self._origin.images[image].size)
        low = np.floor(corners[0] - extra).clip(0, size - 1)
        x1, y1, x2, y2 = np.r_[low, np.ceil(corners[1] + extra).clip(low + 1, size)].astype(int).tolist()
        return x1, y1, x2, y2

    def crop(self, grain: Grain, plane: int | None) -> bytes:
        """The count's own crop spares reading the scan. It is decoded, so that nothing but a picture can get out."""
        folder = self._origin.folder.path
        stored = (folder / grain.crop).resolve()
        if plane in (None, grain.plane) and stored.is_relative_to(folder / "crops"):
            with suppress(OSError, imagecodecs.Jpeg8Error):
                return jpeg(imagecodecs.jpeg8_decode(stored.read_bytes()))
        region = self.around(grain.image, grain.box)
        return jpeg(self.region(grain.image, region, grain.plane if plane is None else plane)[0])

    def _keep(self, frame: Frame) -> _Kept:
        with self._lock:
            kept = self._kept.setdefault(frame, _Kept())
            self._kept.move_to_end(frame)
            while len(self._kept) > 1 and sum(one.pixels for one in self._kept) > PIXELS_KEPT:
                self._kept.popitem(last=False)
            return kept


def jpeg(pixels: np.ndarray) -> bytes:
    return bytes(imagecodecs.jpeg8_encode(np.ascontiguousarray(pixels), level=QUALITY, subsampling="444"))
