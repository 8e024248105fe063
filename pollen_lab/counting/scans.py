"""What a folder of scans holds: samples, their images, and the frames in which those are read."""

import hashlib
import logging
import math
import os
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from pollen_lab.core.errors import UserError
from pollen_lab.imaging.header import Header
from pollen_lab.imaging.reading import ImageError, blamed_on, find_files, read_plain_jpeg, read_planes
from pollen_lab.imaging.slides import WHOLE_PIXELS, describe, is_scan, read_region
from pollen_lab.imaging.stacks import Stack
from pollen_lab.imaging.tiles import tile_grid
from pollen_lab.inference.card import ModelCard

log = logging.getLogger(__name__)

RECORD_FILE = "count.json"  # marks a count's folder, whose pictures are no scans
REGION_PIXELS = WHOLE_PIXELS // 3  # of a slide, read at a time, in all planes
MOST_RESCALING = 4  # a stated resolution further than this from the model's is more likely the camera's own
MOST_ENLARGING = 8
_PLANE = re.compile(r"(.*(?<![^\W\d_]))(?:z|plane|focus)[ _=]?(-?\d+(?:\.\d+)?)(.*)", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Scan:
    """A field, a focal stack or a slide. Paths are from the scans' folder, with forward slashes."""

    sample: str
    files: tuple[str, ...]  # one, or one for each plane

    @property
    def image(self) -> str:
        return self.files[0]


@dataclass(frozen=True)
class Frame:
    """What is read at a time: a whole field, or a region of a slide."""

    scan: Scan
    image_size: tuple[int, int]
    planes: int
    um_per_px: float | None
    region: tuple[int, int, int, int] | None = None  # x, y, width, height
    plain_jpeg: bool = False

    @property
    def corner(self) -> tuple[int, int]:
        return self.region[:2] if self.region else (0, 0)

    @property
    def size(self) -> tuple[int, int]:
        return self.region[2:] if self.region else self.image_size

    @property
    def pixels(self) -> int:
        return self.planes * math.prod(self.size)

    @property
    def name(self) -> str:
        return self.scan.image + (" x{} y{}".format(*self.corner) if self.region else "")

    @cached_property
    def _hashed_name(self) -> str:
        return hashlib.sha256(self.name.encode()).hexdigest()[:12]

    def grain_id(self, index: int) -> str:
        return f"g{self._hashed_name}-{index}"

    def read(self, root: Path) -> Stack:
        """At full resolution."""
        paths = [root / file for file in self.scan.files]
        if len(paths) == 1 and not self.region:
            return Stack(read_plain_jpeg(paths[0])) if self.plain_jpeg else Stack.read(paths[0])
        parts = [read_region(path, *self.region) if self.region else read_planes(path) for path in paths]
        return Stack(parts[0] if len(parts) == 1 else np.concatenate(parts))


def find_scans(location: Path) -> tuple[Path, list[Scan]]:
    """The scans' folder and its scans. Each subfolder is a sample, and so are the loose images together."""
    if location.is_file():
        return location.parent, [Scan(location.stem, (location.name,))]
    if not location.is_dir():
        raise UserError(f"{location} does not exist. Give a folder of scans, or one image.")
    files = find_files(location)
    earlier_counts = [path.parent for path in files if path.name == RECORD_FILE]
    files = [path for path in files if is_scan(path) and not any(map(path.is_relative_to, earlier_counts))]
    if not files:
        raise UserError(f"{location} holds no images. Give a folder with a subfolder of scans for each sample.")
    loose = f"{location.name} (loose images)" if (location / location.name).is_dir() else location.name
    stacks = defaultdict(list)
    for path in files:
        name = "/".join(path.parts[len(location.parts) :])
        folder, _, inside = name.partition("/")
        sample, inside = (folder, inside) if inside else (loose, name)
        plane = _PLANE.fullmatch(inside)
        stacks[sample, plane.group(1, 3) if plane else inside].append((float(plane[2]) if plane else 0, name))
    samples = {sample for sample, _ in stacks}
    for path in sorted(location / name for name in next(os.walk(location))[1] if name[0] not in "._"):
        if path.name not in samples and path not in earlier_counts:
            log.warning("%s holds no images, and is not counted as a sample.", path)
    scans = [Scan(sample, tuple(name for _, name in sorted(planes))) for (sample, _), planes in stacks.items()]
    return location, sorted(scans, key=lambda scan: (_natural(scan.sample), scan.sample, _natural(scan.image)))


def frames_of(root: Path, scan: Scan, card: ModelCard, um_per_px: float | None) -> list[Frame]:
    """A slide's regions overlap as the model's tiles do, by the largest grain."""
    first, *others = (describe(root / file) for file in scan.files)
    if any(other.size != first.size for other in others):
        raise ImageError(f"{root / scan.image} and the other planes of its stack differ in size.")
    planes = first.planes + sum(other.planes for other in others)
    stated_ratio = first.um_per_px / card.um_per_px if first.um_per_px and card.um_per_px else 1
    if not um_per_px and not 1 / MOST_RESCALING <= stated_ratio <= MOST_RESCALING:
        raise UserError(
            f"{root / scan.image} states {first.um_per_px} µm/px, far from the model's {card.um_per_px}. "
            "Give the true figure with --um-per-px."
        )
    um_per_px = um_per_px or first.um_per_px
    framing = card.framing_for(um_per_px)
    if framing.scale > MOST_ENLARGING:
        raise UserError(
            f"At {um_per_px} µm/px grains are too small for a model of {card.um_per_px}. Check --um-per-px."
        )
    if not first.streamed:
        with blamed_on(root / scan.image):
            Header(first.size, planes=planes)  # refuses a stack that is too large
        return [Frame(scan, first.size, planes, um_per_px, plain_jpeg=first.plain_jpeg)]
    overlap, step = framing.overlap / framing.scale, (framing.tile - framing.overlap) / framing.scale
    tiles_across = max(1, (math.sqrt(REGION_PIXELS / max(planes, framing.scale**2)) - overlap) // step)
    regions = tile_grid(*first.size, int(tiles_across * step + overlap), int(overlap), 1)
    return [Frame(scan, first.size, planes, um_per_px, (r.x, r.y, r.width, r.height)) for r in regions]


def as_cell(name: str) -> str:
    """The name of a file or folder as `read_table` gives it back, with single plain spaces."""
    return " ".join(name.split())


def _natural(name: str) -> list[str | int]:
    """Puts `2 cm` before `10 cm`."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name.casefold()))]
