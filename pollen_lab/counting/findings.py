"""What was found in each frame so far, kept in the count's folder so that no frame is searched twice."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import safetensors.numpy

from pollen_lab.core.files import atomic
from pollen_lab.counting.folder import Record
from pollen_lab.counting.scans import Frame
from pollen_lab.inference.sightings import Sightings

BATCH_SUFFIX = ".batch1"  # with the version of its layout


@dataclass(frozen=True, eq=False)
class Findings:
    """What one frame showed."""

    grains: Sightings  # in the frame's pixels
    planes: np.ndarray  # in which each grain is sharpest
    sharpest_plane: int
    appearance: np.ndarray
    thumbnail: np.ndarray  # JPEG bytes, for placing the frame against its neighbours, if its position was known

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray]) -> "Findings":
        grains, sharpest = Sightings(arrays["boxes"], arrays["taxon_scores"]), arrays["sharpest_plane"].item()
        return cls(grains, arrays["planes"], sharpest, arrays["appearance"], arrays["thumbnail"])

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        whole = {"appearance": self.appearance, "thumbnail": self.thumbnail.ravel(), "planes": self.planes}
        return vars(self.grains) | whole | {"sharpest_plane": np.array([self.sharpest_plane])}


@dataclass(frozen=True)
class FindingsStore:
    """A frame's key follows from the model, the settings and the image, so nothing stale is ever read.

    A batch is a safetensors file of its frames' arrays, joined end to end. Its metadata lists their keys and lengths.
    Earlier releases stored each frame in a safetensors or npz file named after its key.
    """

    folder: Path
    record: Record

    def files(self, frames: Sequence[Frame]) -> dict[Frame, Path]:
        """Where the findings lie, for those frames that have any."""
        stored: dict[str, Path] = {}
        for file in self.folder.glob(".frames/[!.]*"):
            stored |= dict.fromkeys(_lengths(file) if file.suffix == BATCH_SUFFIX else [file.stem], file)
        return {frame: stored[key] for frame in frames if (key := self._key(frame)) in stored} if stored else {}

    def load(self, files: Mapping[Frame, Path]) -> dict[Frame, Findings]:
        """Takes all or part of what `files` gave."""
        wanted: dict[Path, dict[str, Frame]] = defaultdict(dict)
        for frame, file in files.items():
            wanted[file][self._key(frame)] = frame
        found = {
            frames[key]: Findings.of(arrays)
            for file, frames in wanted.items()
            for key, arrays in _arrays_by_key(file)
            if key in frames
        }
        return {frame: found[frame] for frame in files}

    def save(self, found: Mapping[Frame, Findings]) -> None:
        if not found:
            return
        by_key = {self._key(frame): findings.arrays for frame, findings in found.items()}
        first = next(iter(by_key))
        names = sorted(by_key[first])
        joined = {name: np.concatenate([arrays[name] for arrays in by_key.values()]).copy("C") for name in names}
        lengths = {key: [len(arrays[name]) for name in names] for key, arrays in by_key.items()}
        with atomic(self.folder / ".frames" / f"{first}{BATCH_SUFFIX}") as partial:
            partial.write_bytes(safetensors.numpy.save(joined, {"lengths": json.dumps(lengths)}))

    @cached_property
    def _settings(self) -> dict[str, object]:
        return self.record.settings.model_dump()

    def _key(self, frame: Frame) -> str:
        stamps = [self.record.files[file] for file in frame.scan.files]
        source = (self.record.model_digest, self._settings, frame.name, frame.region, stamps)
        return hashlib.sha256(repr(source).encode()).hexdigest()[:24]


def _lengths(batch: Path) -> dict[str, list[int]]:
    """For each key, the length of each array, in the order of their names."""
    try:
        with safetensors.safe_open(batch, "numpy") as opened:
            return json.loads(opened.metadata()["lengths"])
    except safetensors.SafetensorError:  # cut short by a loss of power; its frames are searched again
        return {}


def _arrays_by_key(file: Path) -> Iterator[tuple[str, dict[str, np.ndarray]]]:
    arrays = dict(np.load(file)) if file.suffix == ".npz" else safetensors.numpy.load(file.read_bytes())
    if file.suffix != BATCH_SUFFIX:
        yield file.stem, arrays
        return
    lengths = _lengths(file)
    ends = np.cumsum(list(lengths.values()), axis=0).tolist()
    for (key, sizes), own_ends in zip(lengths.items(), ends, strict=True):
        parts = zip(sorted(arrays), sizes, own_ends, strict=True)
        yield key, {name: arrays[name][end - size : end] for name, size, end in parts}
