"""Micrometres per pixel, as an image file states them."""

import re

from pollen_lab.imaging.reading import PlainImage
from pollen_lab.imaging.tiff import TiffImage

MICROSCOPIC_UM_PER_PX = (0.01, 10)  # outside this lie the 72 or 300 dpi that programs write by default
_UM_PER_INCH = 25_400
_UM_PER_TIFF_UNIT = {2: _UM_PER_INCH, 3: 1e4, 4: 1e3, 5: 1}
_UM_PER_UNIT = {"nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6} | dict.fromkeys(
    ["µm", "μm", "um", "micron", "microns", r"\u00B5m", "&#181;m", "&#xB5;m"], 1.0
)


def stated_um_per_px(image: PlainImage | TiffImage) -> float | None:
    if isinstance(image, TiffImage):
        return microscopic(_of_tiff(image))
    dpi = float(image.image.info.get("dpi", [0])[0])
    return microscopic(dpi and _UM_PER_INCH / dpi)


def microscopic(um_per_px: float) -> float | None:
    finest, coarsest = MICROSCOPIC_UM_PER_PX
    return float(f"{um_per_px:.5g}") if finest <= um_per_px <= coarsest else None


def _of_tiff(image: TiffImage) -> float:
    """From OME's or Aperio's description, or from the resolution tags in ImageJ's unit or their own. Else 0."""
    description = image.file.pages.first.description
    if size := re.search(r'(?:PhysicalSizeX="|\|MPP = )(\d*\.?\d+(?:[eE][+-]?\d+)?)', description):
        unit = re.search(r'PhysicalSizeXUnit="([^"]*)"', description)
        return float(size[1]) * (_UM_PER_UNIT.get(unit[1], 0) if unit else 1)
    pixels, length = image.first.tags.valueof("XResolution", (0, 0))[:2]
    named_unit = (image.file.imagej_metadata or {}).get("unit", "")
    um = _UM_PER_UNIT.get(named_unit) or _UM_PER_TIFF_UNIT.get(image.first.resolutionunit, 0)
    return pixels and um * length / pixels
