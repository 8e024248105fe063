"""Scans of any size. Those too large for memory are read a region at a time, at full resolution."""

import itertools
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from pollen_lab.imaging.header import MAX_SLIDE_PIXELS
from pollen_lab.imaging.intensity import to_rgb
from pollen_lab.imaging.reading import blamed_on, is_image, opened
from pollen_lab.imaging.resolution import microscopic, stated_um_per_px
from pollen_lab.imaging.tiff import TiffImage

WHOLE_PIXELS = 64_000_000  # in all planes; a larger TIFF is streamed
OPENSLIDE_SUFFIXES = {".svs", ".ndpi", ".mrxs", ".scn", ".bif", ".svslide", ".czi", ".avs"}
# Scans that we cannot read are still found, so that they are reported and never pass as an empty sample.
_UNREAD_SUFFIXES = {
    ".nd2",
    ".lif",
    ".vsi",
    ".zvi",
    ".oir",
    ".isyntax",
    ".dcm",
    ".vms",
    ".vmu",
    ".heic",
    ".dng",
    ".cr2",
    ".nef",
}
_TIFF_SUFFIXES = {".btf", ".tf2", ".tf8", ".qptiff"}
_PROBES, _PROBE_PX = 4, 64  # a slide's bit depth is told from this many patches along each side


@dataclass(frozen=True)
class Description:
    size: tuple[int, int]
    planes: int
    um_per_px: float | None
    streamed: bool  # to be read with `read_region`
    plain_jpeg: bool = False  # to be read with `read_plain_jpeg`

    def __post_init__(self) -> None:
        if self.size[0] * self.size[1] > MAX_SLIDE_PIXELS:
            raise ValueError(f"it is over the limit of {MAX_SLIDE_PIXELS:,} pixels for a slide; export it in parts")


def is_scan(path: Path) -> bool:
    return is_image(path) or path.suffix.lower() in OPENSLIDE_SUFFIXES | _UNREAD_SUFFIXES | _TIFF_SUFFIXES


def describe(path: Path) -> Description:
    if path.suffix.lower() in OPENSLIDE_SUFFIXES:
        with blamed_on(path), _open_slide(path) as slide:
            return Description(
                slide.dimensions, 1, microscopic(float(slide.properties.get("openslide.mpp-x", 0))), True
            )
    with opened(path) as image:
        if isinstance(image, TiffImage):
            _require_one_scene(image)
            if image.plane_count * image.stored_size[0] * image.stored_size[1] > WHOLE_PIXELS:
                return Description(image.stored_size, image.plane_count, stated_um_per_px(image), True)
        plain_jpeg = not isinstance(image, TiffImage) and image.is_plain_jpeg
        return Description(image.header.size, image.header.planes, stated_um_per_px(image), False, plain_jpeg)


def read_region(path: Path, x: int, y: int, width: int, height: int) -> np.ndarray:
    """(p, h, w, 3) uint8 RGB of a scan that is `streamed`."""
    if path.suffix.lower() in OPENSLIDE_SUFFIXES:
        with blamed_on(path), _open_slide(path) as slide:
            region = slide.read_region((x, y), 0, (width, height))
            glass = Image.new("RGB", region.size, "#" + slide.properties.get("openslide.background-color", "ffffff"))
            glass.paste(region, mask=region)
            return np.array(glass)[None]
    with opened(path) as image:
        assert isinstance(image, TiffImage)
        planes = image.region(x, y, width, height)
        return np.ascontiguousarray(to_rgb(planes, None if planes.dtype == np.uint8 else _probes(image)))


def _open_slide(path: Path) -> Any:
    try:
        import openslide
    except ImportError as error:
        raise ValueError('it needs OpenSlide; run pip install -e ".[openslide]"') from error
    return openslide.OpenSlide(path)


def _probes(image: TiffImage) -> np.ndarray:
    side = min(_PROBE_PX, *image.stored_size)
    starts = [np.linspace(0, length - side, _PROBES + 2).astype(int)[1:-1].tolist() for length in image.stored_size]
    return np.concatenate([image.region(x, y, side, side) for x, y in itertools.product(*starts)])


def _require_one_scene(image: TiffImage) -> None:
    """An OME file's scenes would be taken for focal planes, or passed over."""
    if image.file.is_ome:
        scenes = [s for s in image.file.series if not re.search("label|macro|thumb|overview|preview", s.name, re.I)]
        if len(scenes) > 1:
            raise ValueError(f"it holds {len(scenes)} scenes; export each as a file of its own")
