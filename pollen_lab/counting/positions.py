"""Where the stage stood for each field, from the field's name or from a table."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from pollen_lab.core.errors import UserError
from pollen_lab.core.tables import Table, column_key, read_table
from pollen_lab.counting.scans import Scan
from pollen_lab.datasets.formats.folder import path_key
from pollen_lab.imaging.slides import is_scan

_NUMBER = r"[ _=]?(-?\d+(?:\.\d+)?)"
_IN_NAME = re.compile(rf"(.*(?<![^\W\d_]))([xy]){_NUMBER}(?:[uµ]m|px)?[ _,;/-]*(?!\2)[xy]{_NUMBER}", re.IGNORECASE)
_IMAGE_COLUMNS = ("image", "file", "filename", "file name", "image name", "name", "frame", "field")
_UM_PER_UNIT = {"mm": 1000.0, "nm": 0.001}


@dataclass(frozen=True)
class Position:
    x: float
    y: float
    slide: str  # positions compare only on one slide
    in_pixels: bool = False  # else taken to be µm, until the pictures show otherwise


def find_positions(scans: Sequence[Scan], tables: Sequence[Path], root: Path) -> dict[Scan, Position]:
    """A table counts for more than a name. Scans whose position is unknown are left out."""
    positions = _from_names(scans)
    for table in tables:
        inside = [scan for scan in scans if (root / scan.image).is_relative_to(table.parent)]
        positions |= _from_table(table, inside if table.parent.is_relative_to(root) and inside else scans)
    return positions


def _from_names(scans: Sequence[Scan]) -> dict[Scan, Position]:
    folders: dict[str, dict[Scan, Position]] = defaultdict(dict)
    for scan in scans:
        if found := _IN_NAME.match(scan.image):
            x, y = found.group(3, 4) if found[2] in "xX" else found.group(4, 3)
            folders[found[1].rpartition("/")[0]][scan] = Position(float(x), float(y), found[1])
    return {scan: place for folder in folders.values() for scan, place in _on_slides(folder).items()}


def _on_slides(folder: dict[Scan, Position]) -> dict[Scan, Position]:
    """A folder is one slide, unless positions recur. Then the text before them tells slides apart, less any serial."""
    for ignored in (r"[^/]*$", r"\d+(?=[^\d/]*$)"):
        merged = {scan: replace(place, slide=re.sub(ignored, "", place.slide)) for scan, place in folder.items()}
        if len(set(merged.values())) == len(merged):
            return merged
    return folder


def _from_table(path: Path, scans: Sequence[Scan]) -> dict[Scan, Position]:
    table = read_table(path, expected=[*_IMAGE_COLUMNS, "sample", "x", "y"]).without_totals()
    names = table.text(table.require(*_IMAGE_COLUMNS))
    samples = table.text(column) if (column := table.find("sample")) else [""] * len(names)
    (xs, in_pixels), (ys, _) = _axis(table, "x"), _axis(table, "y")
    listed: dict[tuple[str, str], tuple[float, float]] = {}
    for line, sample, name, x, y in zip(table.cells.index, samples, names, xs, ys, strict=True):
        if not name:
            raise UserError(f"{path}, line {line} names no image. Fill it in.")
        if listed.setdefault((path_key(sample), _without_suffix(name)), (x, y)) != (x, y):
            raise UserError(f"{path}, line {line}: '{name}' has two positions. Add a column 'sample', or remove one.")
    positions = {}
    for scan in scans:
        tails = [
            _without_suffix(file).split("/", cut)[-1] for cut in range(scan.image.count("/") + 1) for file in scan.files
        ]
        keys = [(sample, tail) for tail in tails for sample in (path_key(scan.sample), "")]
        if place := next((listed[key] for key in keys if key in listed), None):
            positions[scan] = Position(*place, str(PurePosixPath(scan.image).parent), in_pixels)
    if not positions:
        raise UserError(f"{path} names none of the images. Write them as in '{scans[0].image}'.")
    return positions


def _without_suffix(name: str) -> str:
    key = " ".join(path_key(name).split()).removeprefix("./")
    return key.rpartition(".")[0] if is_scan(Path(key)) else key


def _axis(table: Table, letter: str) -> tuple[list[float], bool]:
    """A column such as `x`, `Stage X (mm)` or `x_px`, and whether it is in pixels."""
    name = next((name for name in table.names if letter in column_key(name).split()), None) or table.require(letter)
    words = column_key(name).split()
    values = table.numbers(name) * next((_UM_PER_UNIT[word] for word in words if word in _UM_PER_UNIT), 1)
    return values.tolist(), bool({"px", "pixel", "pixels"} & set(words))
