"""The one image reader. The format is told by content, and every image comes out as upright 8-bit RGB."""

import math
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import imagecodecs
import numpy as np
import tifffile
from PIL import ExifTags, Image, UnidentifiedImageError

from pollen_lab.core.errors import UserError
from pollen_lab.imaging import jpeg, tiff
from pollen_lab.imaging.focus import sharpest_plane
from pollen_lab.imaging.header import MAX_PIXELS, Header
from pollen_lab.imaging.intensity import INTENSITY_RULE as INTENSITY_RULE
from pollen_lab.imaging.intensity import to_rgb
from pollen_lab.imaging.tiles import resize, scaled_size

_JPEG_SUFFIXES = {".jpg", ".jpeg", ".jfif"}
IMAGE_SUFFIXES = {*_JPEG_SUFFIXES, ".png", ".tif", ".tiff", ".bmp", ".webp", ".jp2", ".gif"}
_PILLOW_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "JPEG2000", "GIF")
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}
_PNG_BIT_DEPTH_AT = 24


class ImageError(UserError):
    """An image that is damaged, or past a limit."""


def read_image(path: Path) -> np.ndarray:
    """(h, w, 3) uint8 RGB. Of a focal stack, the sharpest plane."""
    return sharpest_plane(read_planes(path))


def read_planes(path: Path) -> np.ndarray:
    """(p, h, w, 3) uint8 RGB in page order. A plain image is one plane."""
    with opened(path) as image:
        return decoded(image)


def read_plain_jpeg(path: Path) -> np.ndarray:
    """As `read_planes`, for a file whose header said `is_plain_jpeg`. It saves reading that header again."""
    with blamed_on(path):
        data = path.read_bytes()
        jpeg.require_intact(data)
        return imagecodecs.jpeg8_decode(data, outcolorspace="RGB")[None]


def read_shrunk(path: Path, scale: float) -> np.ndarray | None:
    """A JPEG at this scale, if its decoder can do some of the shrinking, which saves up to half the time.

    The decoder averages as `rescale` does. The two differ by rounding, and at sharp changes of hue.
    """
    if scale > 0.5 or path.suffix.lower() not in _JPEG_SUFFIXES:
        return None
    with opened(path) as image:
        if not (isinstance(image, PlainImage) and image.shrink(scale)):
            return None
        return resize(decoded(image)[0], *scaled_size(*image.header.size, scale))


def decoded(image: "PlainImage | tiff.TiffImage") -> np.ndarray:
    return image.header.upright_planes(to_rgb(image.planes()))


def image_size(path: Path) -> tuple[int, int]:
    """Width and height of what `read_image` would give, from the header."""
    with opened(path) as image:
        return image.header.size


def verified_header(path: Path) -> Header:
    """The header of a file that is all there. JPEG, PNG and TIFF need no decoding for that."""
    with opened(path) as image:
        if isinstance(image, PlainImage):
            image.verify()
        return image.header


def find_images(folder: Path) -> list[Path]:
    return [path for path in find_files(folder) if is_image(path)]


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def find_files(folder: Path) -> list[Path]:
    """Every file at any depth, sorted, without hidden ones and those in hidden or system folders."""
    found: list[Path] = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent)
        if here.is_symlink() and any(here.samefile(above) for above in here.absolute().parents) and here != folder:
            folders.clear()  # a link back up the tree
            continue
        folders[:] = [name for name in folders if not name.startswith(".") and name not in _SYSTEM_FOLDERS]
        found += [here / name for name in names if not name.startswith(".")]
    return sorted(found, key=lambda path: path.parts)


class PlainImage:
    """Any format but TIFF. Pillow reads the header, and the pixels unless another decoder is faster or deeper."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        with warnings.catch_warnings(action="ignore"):  # about size, which Header judges, and about odd EXIF
            self.image = Image.open(file, formats=_PILLOW_FORMATS)
            exif = self.image.getexif() if "exif" in self.image.info else {}
            self.header = Header(self.image.size, exif.get(ExifTags.Base.Orientation, 1))

    @property
    def is_plain_jpeg(self) -> bool:
        return self.image.format == "JPEG" and self.image.mode != "CMYK" and self.header.orientation == 1

    def _bytes(self, start: int = 0, count: int = -1) -> bytes:
        self.file.seek(start)
        return self.file.read(count)

    def _intact_jpeg(self) -> bytes | None:
        if self.image.format not in ("JPEG", "MPO"):
            return None
        data = self._bytes()
        jpeg.require_intact(data)
        return data

    def verify(self) -> None:
        if self.image.format == "PNG":
            self.image.verify()
        elif not self._intact_jpeg():
            self.planes()

    def shrink(self, scale: float) -> bool:
        """Whether `planes` will now be smaller by a factor that divides both sides, but no smaller than `scale`."""
        width, height = self.header.stored_size
        factor = math.gcd(width, height, 2 ** min(3, int(-math.log2(scale))))
        if getattr(self.image, "quantization", None):  # a lossless JPEG has none, and can't be shrunk so
            self.image.draft(None, (width // factor, height // factor))
        return self._is_shrunk

    @property
    def _is_shrunk(self) -> bool:
        return self.image.size != self.header.stored_size

    def planes(self) -> np.ndarray:
        if (data := self._intact_jpeg()) and self.image.mode != "CMYK" and not self._is_shrunk:
            pixels = imagecodecs.jpeg8_decode(data, outcolorspace="RGB")
        elif self.image.format == "PNG" and self._bytes(_PNG_BIT_DEPTH_AT, 1) == b"\x10":
            pixels = imagecodecs.png_decode(self._bytes())
        elif self.image.format == "JPEG2000":
            pixels = imagecodecs.jpeg2k_decode(self._bytes())
        else:
            self.image.info.pop("transparency", None)
            pixels = np.array(self.image if self.image.mode in ("RGB", "L") else self.image.convert("RGB"))
        return np.atleast_3d(pixels)[None]


@contextmanager
def opened(path: Path) -> Iterator[PlainImage | tiff.TiffImage]:
    with blamed_on(path), Path(path).open("rb") as file:
        signature = file.read(4)
        file.seek(0)
        if not signature:
            raise ValueError("the file is empty")
        if signature in tiff.SIGNATURES:
            with tifffile.TiffFile(file) as pages:
                yield tiff.TiffImage(pages)
        else:
            yield PlainImage(file)


@contextmanager
def blamed_on(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # on damaged bytes, decoders raise anything from IndexError to their own types
        raise ImageError(f"{path} cannot be read as an image: {_cause(error)}.") from error


def _cause(error: Exception) -> str:
    if isinstance(error, UnidentifiedImageError):
        return f"it is damaged, or none of TIFF, {', '.join(_PILLOW_FORMATS)}"
    if isinstance(error, Image.DecompressionBombError):
        return f"it is over the limit of {MAX_PIXELS:,} pixels; export it as tiles"
    return str(getattr(error, "strerror", None) or error).rstrip(".")
