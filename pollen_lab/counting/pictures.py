"""A crop of each grain, and an annotated overview of each frame."""

import colorsys
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from pollen_lab.core.files import atomic
from pollen_lab.counting.naming import INDETERMINATE
from pollen_lab.counting.scans import Frame
from pollen_lab.imaging.tiles import rescale
from pollen_lab.inference.sightings import Sightings

CROP_MARGIN = 0.15  # of the box's longer side
OVERVIEW_ZOOM = 2  # against the model's scale
_CROP_QUALITY, _OVERVIEW_QUALITY = 95, 80
_FONT = ImageFont.load_default(13)


def around(pixels: np.ndarray, box: np.ndarray, margin: float) -> np.ndarray:
    """The part of a picture, or of each plane, that holds a box."""
    extra = margin * (box[2:] - box[:2]).max()
    (left, top), (right, bottom) = (
        np.floor(box[:2] - extra).clip(min=0).astype(int),
        np.ceil(box[2:] + extra).astype(int),
    )
    return pixels[..., top:bottom, left:right, :]


def crop_name(frame: Frame, index: int, taxon: str) -> str:
    folder = re.sub(r"[^\w()-]+", " ", taxon).strip() or "_"
    return f"crops/{frame.scan.sample}/{folder}/{frame.grain_id(index)}.jpg"


def overview_name(frame: Frame) -> str:
    return f"overviews/{frame.name}.jpg"


@dataclass(frozen=True)
class Pictures:
    folder: Path
    frame: Frame

    def write_crops(self, planes: np.ndarray, sharpest: np.ndarray, boxes: np.ndarray, taxa: Sequence[str]) -> None:
        for index, (plane, box, taxon) in enumerate(zip(sharpest, boxes, taxa, strict=True)):
            self._save(crop_name(self.frame, index, taxon), around(planes[plane], box, CROP_MARGIN), _CROP_QUALITY)

    def write_overview(self, picture: np.ndarray, grains: Sightings, taxa: Sequence[str], model_scale: float) -> None:
        scale = 1 / max(1, round(1 / (OVERVIEW_ZOOM * model_scale)))  # shrinking by a whole number is much faster
        overview = Image.fromarray(rescale(picture, scale))
        draw = ImageDraw.Draw(overview)
        for box, score, taxon in zip((grains.boxes * scale).tolist(), grains.scores, taxa, strict=True):
            text, colour = f"{taxon} {score:.2f}", _colour(taxon)
            corner = min(box[0], overview.width - _FONT.getlength(text)), box[1] - 16 if box[1] > 16 else box[3]
            draw.rectangle(box, outline=colour, width=2)
            draw.rectangle(draw.textbbox(corner, text, _FONT, stroke_width=2), fill=colour)
            draw.text(corner, text, "white", _FONT)
        self._save(overview_name(self.frame), np.asarray(overview), _OVERVIEW_QUALITY)

    def _save(self, name: str, picture: np.ndarray, quality: int) -> None:
        with atomic(self.folder / name) as partial:
            partial.write_bytes(imagecodecs.jpeg8_encode(np.ascontiguousarray(picture), level=quality))


def _colour(taxon: str) -> tuple[int, ...]:
    saturation = 0 if taxon == INDETERMINATE else 0.95
    return tuple(int(255 * part) for part in colorsys.hsv_to_rgb(zlib.crc32(taxon.encode()) / 2**32, saturation, 0.55))
