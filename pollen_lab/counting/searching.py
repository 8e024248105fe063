"""Searches frames for grains, a frame to a thread, so that reading overlaps with inference."""

import itertools
import math
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from pollen_lab.counting.appearance import NOT_JUDGED, appearance
from pollen_lab.counting.folder import Findings, FindingsStore
from pollen_lab.counting.naming import INDETERMINATE, Naming
from pollen_lab.counting.pictures import CROP_MARGIN, Pictures, around
from pollen_lab.counting.scans import Frame
from pollen_lab.imaging.focus import fused, sharpness
from pollen_lab.imaging.reading import ImageError
from pollen_lab.imaging.stacks import Stack
from pollen_lab.imaging.tiles import rescale
from pollen_lab.inference.card import ModelCard
from pollen_lab.inference.opening import open_predictor
from pollen_lab.inference.predictor import Predictor
from pollen_lab.inference.sightings import Sightings
from pollen_lab.inference.stages import Renamer, open_second_stage

PIXELS_IN_MEMORY = 200_000_000  # 600 MB, in all threads
MOST_THREADS = 8
SAMPLE_FRAMES = 64  # on which a faster runtime may be calibrated and checked
JUDGED_FRAMES = 32  # of each sample, on which its appearance is judged
THUMBNAIL_SCALE = 0.5  # of the model's scale


@dataclass(frozen=True, eq=False)
class _Loaded:
    stack: Stack
    sharpest: int
    picture: np.ndarray  # the sharpest plane, or all of them fused
    scaled: np.ndarray  # that at the model's scale


@dataclass(frozen=True)
class Search:
    """All that a process needs to search some of a count's frames. It pickles, to be sent to a cluster."""

    store: FindingsStore
    card: ModelCard
    naming: Naming
    sample_frames: Sequence[Frame]

    def predictor(self, frames: Sequence[Frame]) -> Predictor:
        """For these frames, once they are at the model's scale."""
        record = self.store.record
        pixels = sum(math.prod(frame.size) * self._scale(frame) ** 2 for frame in frames) / self.card.framing.scale**2
        opened = open_predictor(
            record.model,
            runtime=record.settings.runtime,
            sample_images=self._sample_images,
            megapixels=pixels / 1e6,
            callers=min(_threads(frames), _cores()),
        )
        return replace(opened, framing=opened.framing.model_copy(update={"scale": 1.0}))

    def faults(self, frames: Sequence[Frame]) -> dict[Frame, str]:
        """Searches all the frames, as one job."""
        return {frame: fault for frame, fault in self.run(self.predictor(frames), frames) if fault}

    def run(self, predictor: Predictor, frames: Sequence[Frame]) -> Iterator[tuple[Frame, str | None]]:
        """Stores each frame's findings, and yields it with the reason why it could not be read, if any."""
        second_stage = open_second_stage(self.store.record.model, self.store.record.classifier)
        search = partial(self._search, predictor, second_stage, _spread_over_samples(frames))
        threads, opencv_threads = ThreadPoolExecutor(_threads(frames)), cv2.getNumThreads()
        cv2.setNumThreads(max(1, _cores() // _threads(frames)))
        try:
            yield from zip(frames, threads.map(search, frames), strict=True)
        finally:
            threads.shutdown(cancel_futures=True)
            cv2.setNumThreads(opencv_threads)

    def _search(
        self, predictor: Predictor, second_stage: Renamer | None, judged: set[Frame], frame: Frame
    ) -> str | None:
        try:
            loaded = self._load(frame)
            seen = self._sightings(predictor, loaded)
            if second_stage:
                seen = second_stage(loaded.stack.planes(), seen, frame.um_per_px)
            self.store.save(frame, self._findings(frame, loaded, self.naming.grains(seen), frame in judged))
        except ImageError as error:
            return str(error)
        return None

    def _sightings(self, predictor: Predictor, loaded: _Loaded) -> Sightings:
        """In the frame's own pixels."""
        seen = predictor(loaded.scaled, self.naming.lowest_score)
        to_frame = np.tile(np.divide(loaded.picture.shape[1::-1], loaded.scaled.shape[1::-1]), 2)
        return Sightings((seen.boxes * to_frame).astype(np.float32), seen.taxon_scores)

    def _findings(self, frame: Frame, loaded: _Loaded, grains: Sightings, is_judged: bool) -> Findings:
        planes, sharpest = loaded.stack.planes_near(grains.boxes, CROP_MARGIN), np.zeros(len(grains), int)
        if len(planes) > 1:
            sharpest[:] = [sharpness(around(planes, box, 0)).argmax() for box in grains.boxes]
        if self.store.record.settings.pictures:
            taxa = [[*self.card.taxa, INDETERMINATE][label] for label in self.naming.labels(grains.taxon_scores)]
            pictures = Pictures(self.store.folder, frame)
            pictures.write_crops(planes, sharpest, grains.boxes, taxa)
            pictures.write_overview(loaded.picture, grains, taxa, self._scale(frame))
        thumbnail = rescale(cv2.cvtColor(loaded.scaled, cv2.COLOR_RGB2GRAY), THUMBNAIL_SCALE)
        encoded = np.empty(0, np.uint8) if frame.region else cv2.imencode(".jpg", thumbnail)[1]
        looks = appearance(loaded.scaled, grains.boxes * self._scale(frame)) if is_judged else NOT_JUDGED
        return Findings(grains, sharpest, loaded.sharpest, looks, encoded)

    def _load(self, frame: Frame) -> _Loaded:
        stack = frame.read(self.store.record.scans)
        sharpest = stack.sharpest()
        picture = fused(stack.planes()) if self.store.record.settings.focus == "fused" else stack.plane(sharpest)
        return _Loaded(stack, sharpest, picture, rescale(picture, self._scale(frame)))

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


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _threads(frames: Sequence[Frame]) -> int:
    """One more than the cores, so that none stands idle while a thread waits for Python's lock."""
    fitting = PIXELS_IN_MEMORY // max(frame.pixels for frame in frames)
    return max(1, min(_cores() + 1, MOST_THREADS, fitting, len(frames)))
