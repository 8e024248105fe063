"""Searches frames for grains, a frame to a thread, so that reading overlaps with inference."""

import itertools
import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from pollen_lab.counting.appearance import NOT_JUDGED, appearance
from pollen_lab.counting.findings import Findings, FindingsStore
from pollen_lab.counting.naming import INDETERMINATE, Naming
from pollen_lab.counting.pictures import CROP_MARGIN, Pictures, around
from pollen_lab.counting.scans import Frame, Scan
from pollen_lab.datasets.fields import usual_size
from pollen_lab.imaging.focus import fused, sharpness
from pollen_lab.imaging.reading import ImageError, read_shrunk
from pollen_lab.imaging.stacks import Stack
from pollen_lab.imaging.tiles import rescale
from pollen_lab.inference.card import ModelCard
from pollen_lab.inference.framing import Planes
from pollen_lab.inference.opening import open_predictor
from pollen_lab.inference.predictor import Predictor
from pollen_lab.inference.sightings import Sightings
from pollen_lab.inference.stages import Renamer, open_second_stage

PIXELS_IN_MEMORY = 200_000_000  # 600 MB, in all threads
MOST_THREADS = 8
BATCH_SECONDS = 1  # a thread stores its findings this often
SAMPLE_FRAMES = 64  # on which a faster runtime may be calibrated and checked
JUDGED_FRAMES = 32  # of each sample, on which its appearance is judged
THUMBNAIL_SCALE = 0.5  # of the model's scale


class _Loaded:
    """A frame's pixels. Those at full resolution are not decoded if the model alone looks at a JPEG."""

    def __init__(self, frame: Frame, root: Path, focus: Planes, scale: float) -> None:
        self._frame, self._root, self._focus = frame, root, focus
        self._stack: Stack | None = None
        self.sharpest = self.stack.sharpest() if frame.planes > 1 else 0
        shrunk = None if frame.planes > 1 or frame.region else read_shrunk(root / frame.scan.image, scale)
        self._picture: np.ndarray | None = None
        self.scaled = rescale(self.picture, scale) if shrunk is None else shrunk

    @property
    def stack(self) -> Stack:
        if self._stack is None:  # not `cached_property`, whose one lock all threads share in Python 3.11
            self._stack = self._frame.read(self._root)
        return self._stack

    @property
    def picture(self) -> np.ndarray:
        """The sharpest plane, or all of them fused."""
        if self._picture is None:
            self._picture = fused(self.stack.planes()) if self._focus == "fused" else self.stack.plane(self.sharpest)
        return self._picture

    @property
    def thumbnail(self) -> np.ndarray:
        return cv2.imencode(".jpg", rescale(cv2.cvtColor(self.scaled, cv2.COLOR_RGB2GRAY), THUMBNAIL_SCALE))[1]


@dataclass(frozen=True)
class Search:
    """All that a process needs to search some of a count's frames. It pickles, to be sent to a cluster."""

    store: FindingsStore
    card: ModelCard
    naming: Naming
    sample_frames: Sequence[Frame]
    positioned: frozenset[Scan]  # whose fields will be compared with their neighbours

    def predictor(self, frames: Sequence[Frame]) -> Predictor:
        """For these frames, once they are at the model's scale."""
        record = self.store.record
        pixels = sum(math.prod(frame.size) * self._scale(frame) ** 2 for frame in frames) / self.card.framing.scale**2
        # Not of `frames`, so that a resumed count computes the same.
        usual = usual_size((*frame.size, self._scale(frame)) for frame in self.sample_frames)
        opened = open_predictor(
            record.model,
            runtime=record.settings.runtime,
            sample_images=self._sample_images,
            megapixels=pixels / 1e6,
            callers=_threads(frames),
            usual_size=usual,
        )
        return replace(opened, framing=opened.framing.model_copy(update={"scale": 1.0}))

    def faults(self, frames: Sequence[Frame]) -> dict[Frame, str]:
        """Searches all the frames, as one job."""
        return {frame: fault for frame, fault in self.run(self.predictor(frames), frames) if fault}

    def run(self, predictor: Predictor, frames: Sequence[Frame]) -> Iterator[tuple[Frame, str | None]]:
        """Stores each frame's findings, and yields it with the reason why it could not be read, if any."""
        second_stage = open_second_stage(self.store.record.model, self.store.record.classifier)
        search = partial(self._search, predictor, second_stage, _spread_over_samples(frames))
        next_batch, callers = partial(self._search_batch, search, iter(frames)), _threads(frames)
        threads, opencv_threads = ThreadPoolExecutor(callers), cv2.getNumThreads()
        cv2.setNumThreads(max(1, cv2.getNumberOfCPUs() // callers))
        try:
            batches = deque(threads.submit(next_batch) for _ in range(3 * callers))
            while batches:
                if searched := batches.popleft().result():
                    batches.append(threads.submit(next_batch))
                    yield from searched.items()
        finally:
            threads.shutdown(cancel_futures=True)
            cv2.setNumThreads(opencv_threads)

    def thumbnail(self, frame: Frame, findings: Findings) -> np.ndarray:
        """JPEG bytes. A field whose position was given only after its search is read again."""
        return findings.thumbnail if findings.thumbnail.size else self._load(frame).thumbnail

    def _search_batch(self, search: Callable[[Frame], Findings], waiting: Iterator[Frame]) -> dict[Frame, str | None]:
        """Takes frames for a while from those that all threads share."""
        found, faults, until = {}, {}, time.monotonic() + BATCH_SECONDS
        try:
            for frame in waiting:
                try:
                    found[frame] = search(frame)
                except ImageError as error:
                    faults[frame] = str(error)
                if time.monotonic() > until:
                    break
        finally:
            self.store.save(found)
        return {frame: faults.get(frame) for frame in [*found, *faults]}

    def _search(self, predictor: Predictor, second_stage: Renamer | None, judged: set[Frame], frame: Frame) -> Findings:
        loaded = self._load(frame)
        seen = predictor(loaded.scaled, self.naming.lowest_score).resized(loaded.scaled, frame.size)
        if second_stage:
            seen = second_stage(loaded.stack.planes(), seen, frame.um_per_px)
        return self._findings(frame, loaded, self.naming.grains(seen), frame in judged)

    def _findings(self, frame: Frame, loaded: _Loaded, grains: Sightings, is_judged: bool) -> Findings:
        sharpest = np.zeros(len(grains), int)
        if frame.planes > 1:
            planes = loaded.stack.planes_near(grains.boxes, CROP_MARGIN)
            sharpest[:] = [sharpness(around(planes, box, 0)).argmax() for box in grains.boxes]
        if self.store.record.settings.pictures:
            taxa = [[*self.card.taxa, INDETERMINATE][label] for label in self.naming.labels(grains.taxon_scores)]
            pictures = Pictures(self.store.folder, frame)
            pictures.write_crops(loaded.stack.planes_near(grains.boxes, CROP_MARGIN), sharpest, grains.boxes, taxa)
            pictures.write_overview(loaded.picture, grains, taxa, self._scale(frame))
        thumbnail = loaded.thumbnail if frame.scan in self.positioned and not frame.region else np.empty(0, np.uint8)
        looks = appearance(loaded.scaled, grains.boxes * self._scale(frame)) if is_judged else NOT_JUDGED
        return Findings(grains, sharpest, loaded.sharpest, looks, thumbnail)

    def _load(self, frame: Frame) -> _Loaded:
        return _Loaded(frame, self.store.record.scans, self.store.record.settings.focus, self._scale(frame))

    def _scale(self, frame: Frame) -> float:
        return self.card.framing_for(frame.um_per_px).scale

    def _sample_images(self) -> Iterator[np.ndarray]:
        """At the resolution of the training images."""
        for frame in self.sample_frames:
            with suppress(ImageError):
                yield rescale(self._load(frame).picture, self._scale(frame) / self.card.framing.scale)


def _spread_over_samples(frames: Sequence[Frame]) -> set[Frame]:
    samples = (list(group) for _, group in itertools.groupby(frames, lambda frame: frame.scan.sample))
    return {frame for sample in samples for frame in sample[:: math.ceil(len(sample) / JUDGED_FRAMES)]}


def _threads(frames: Sequence[Frame]) -> int:
    fitting = PIXELS_IN_MEMORY // max(frame.pixels for frame in frames)
    return max(1, min(cv2.getNumberOfCPUs(), MOST_THREADS, fitting, len(frames)))
