"""LabelMe: a JSON file of shapes for each image."""

import math
from typing import Any

from pollen_lab.datasets.formats.folder import Folder
from pollen_lab.datasets.formats.records import Labels, Record, Shape, number, stated_size

UNKNOWN_SHAPE = "unknown_shape"
_OUTLINED = ("polygon", "linestrip")
_BOXED = ("rectangle", "circle", "mask", "rotation", "oriented_rectangle")


def read(folder: Folder) -> Labels:
    labels = Labels("labelme")
    for file in folder.with_suffix(".json"):
        with labels.reading(file, next(iter(folder.namesakes(file.stem)), None)):
            content = folder.json(file)
            if not isinstance(content, dict) or not {"shapes", "imagePath"} & content.keys():
                continue
            name = content.get("imagePath") or file.stem
            image = folder.image_of(file, name, labels)
            if image is None:
                continue
            shapes = [_shape(shape) for shape in content["shapes"]]
            for kind in sorted({_kind(shape) for shape in content["shapes"]}.difference(_OUTLINED, _BOXED)):
                labels.report(UNKNOWN_SHAPE, file, f"The shape_type '{kind}' is unknown, so only its box is taken.")
            size = stated_size(content.get("imageWidth"), content.get("imageHeight"))
            labels.records.append(Record(image, file, shapes, folder.split_of(image, file), size))
    return labels


def _kind(shape: dict[str, Any]) -> str:
    return str(shape.get("shape_type") or "polygon").strip().lower()


def _shape(shape: dict[str, Any]) -> Shape:
    taxon, kind = str(shape["label"] or ""), _kind(shape)
    points = [(number(x), number(y)) for x, y in shape["points"]]
    if kind == "circle":
        (x, y), radius = points[0], math.dist(*points)
        return Shape(taxon, (x - radius, y - radius, x + radius, y + radius))
    if kind in ("point", "points", "line") or len(points) < 2:
        raise ValueError(f"'{taxon}' is marked by a {kind}, which gives no box; draw a rectangle, circle or polygon")
    polygon = Shape.polygon(taxon, points)
    # A rectangle has two corners or four, in the order of the drag; neither is an outline.
    return polygon if kind in _OUTLINED else Shape(taxon, polygon.box)
