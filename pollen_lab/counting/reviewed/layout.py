"""Which fields overlap. A grain in an overlap is counted in one of them, but is in the picture of both."""

import threading
from collections import defaultdict
from functools import cached_property, lru_cache

import cv2
import numpy as np

from pollen_lab.core.detections import box_intersection
from pollen_lab.counting.positions import Position, find_positions
from pollen_lab.counting.reviewed.origin import Origin
from pollen_lab.counting.stage import AGREEMENT, place_fields
from pollen_lab.imaging.reading import ImageError
from pollen_lab.imaging.registration import offset_of_neighbour
from pollen_lab.imaging.slides import WHOLE_PIXELS
from pollen_lab.imaging.tiles import rescale

COMPARED_PX = 640  # the longer side at which pictures are compared


class Layout:
    """A slide is placed when it is first asked for, which takes reading about a dozen of its fields."""

    def __init__(self, origin: Origin) -> None:
        self._origin, self._lock = origin, threading.Lock()
        self._rows = origin.image_table.set_index("image")
        self._bounds: dict[str, tuple[list[str], np.ndarray]] = {}
        self._grey = lru_cache(64)(self._read_grey)

    def neighbours(self, image: str) -> dict[str, np.ndarray]:
        """The fields that overlap this one, each with the shift that brings its boxes into this one's pixels."""
        if image not in self._positions:
            return {}
        slide = self._positions[image].slide
        with self._lock:
            if slide not in self._bounds:
                self._bounds[slide] = self._placed(self._slides[slide])
        names, bounds = self._bounds[slide]
        own = bounds[names.index(image)]
        touching = np.flatnonzero(box_intersection(bounds, own) > 0)
        return {names[n]: np.tile(bounds[n, :2] - own[:2], 2) for n in touching if names[n] != image}

    def measured_neighbours(self, image: str) -> dict[str, np.ndarray]:
        """Without the stage's error, wherever the two pictures match."""
        shifts, tolerance = self.neighbours(image), AGREEMENT * max(self._origin.images[image].size)
        for other, shift in shifts.items():
            if (found := self._offset(image, other)) is not None and abs(found - shift[:2]).max() <= tolerance:
                shifts[other] = np.tile(found, 2)
        return shifts

    @cached_property
    def _positions(self) -> dict[str, Position]:
        origin = self._origin
        found = find_positions([frame.scan for frame in origin.images.values()], origin.positions_files(), origin.scans)
        return {
            scan.image: position
            for scan, position in found.items()
            if self._rows["position"][scan.image] not in ("unknown", "exact")
            and origin.images[scan.image].pixels <= WHOLE_PIXELS * 2
        }

    @cached_property
    def _slides(self) -> dict[str, list[str]]:
        slides = defaultdict(list)
        for image, position in self._positions.items():
            slides[position.slide].append(image)
        return slides

    def _placed(self, names: list[str]) -> tuple[list[str], np.ndarray]:
        frames, positions = [self._origin.images[name] for name in names], [self._positions[name] for name in names]
        sizes, rows = np.array([frame.size for frame in frames]), self._rows.loc[names]
        um_per_px = 1 if positions[0].in_pixels else frames[0].um_per_px
        nothing_matched = (rows["position"] == "stated").all()  # when they were counted
        corners = place_fields(
            np.array([(position.x, position.y) for position in positions]),
            sizes.max(0),
            um_per_px and 1 / um_per_px,
            lambda first, second: None if nothing_matched else self._offset(names[first], names[second]),
            promise=rows["grains"].to_numpy(float),
        ).corners
        return names, np.hstack([corners, corners + sizes])

    def _offset(self, first: str, second: str) -> np.ndarray | None:
        scale = min(1, COMPARED_PX / max(self._origin.images[first].size))
        try:
            found = offset_of_neighbour(self._grey(first, scale), self._grey(second, scale))
        except ImageError:
            return None
        return None if found is None else found / scale

    def _read_grey(self, image: str, scale: float) -> np.ndarray:
        stack = self._origin.images[image].read(self._origin.scans)
        return rescale(cv2.cvtColor(stack.plane(stack.sharpest()), cv2.COLOR_RGB2GRAY), scale)
