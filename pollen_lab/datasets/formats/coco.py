"""COCO: JSON files that each list images, categories and annotations."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from pollen_lab.datasets.formats.folder import Folder, split_named
from pollen_lab.datasets.formats.records import Labels, Record, Shape, number, stated_size

_OTHER_TASKS = ("captions_", "person_keypoints_", "panoptic_", "stuff_", "image_info_")


def read(folder: Folder) -> Labels:
    labels = Labels("coco")
    for file in folder.with_suffix(".json"):
        if file.name.startswith(_OTHER_TASKS) or (folder.namesakes(file.stem) and not _is_coco(folder, file)):
            continue
        with labels.reading(file):
            content = folder.json(file)
            if isinstance(content, dict) and "images" in content:
                _read_file(folder, file, content, labels)
    used = {shape.taxon for record in labels.records for shape in record.shapes}
    labels.taxa = [taxon for taxon in labels.taxa if taxon in used]
    return labels


def _is_coco(folder: Folder, file: Path) -> bool:
    """For a file named like an image, whose faults are otherwise LabelMe's to report."""
    with Labels("").reading(file):
        return "annotations" in folder.json(file)
    return False


def _read_file(folder: Folder, file: Path, content: dict[str, Any], labels: Labels) -> None:
    taxa = {_identity(category["id"]): str(category["name"] or "") for category in content["categories"]}
    images = {_identity(entry["id"]): entry for entry in content["images"]}
    if len(images) < len(content["images"]) or len(taxa) < len(content["categories"]):
        raise ValueError("two images or two categories share an id")
    annotations = defaultdict(list)
    for annotation in content["annotations"]:
        annotations[_identity(annotation["image_id"])].append(annotation)
    for unknown in sorted(annotations.keys() - images.keys()):
        labels.report("missing_image", file, f"Annotations refer to image id {unknown}, which is not listed.")
    labels.taxa += [taxa[identity] for identity in sorted(taxa, key=lambda identity: (len(identity), identity))]
    info = content.get("info")
    if isinstance(info, dict):
        labels.synthetic |= info.get("synthetic") is True
        labels.composited |= info.get("composited") is True
        if info.get("um_per_px"):
            labels.um_per_px = number(info["um_per_px"])

    named = next(filter(None, map(split_named, re.split(r"[\W_]+", file.stem))), None)
    split = folder.split_of(file) or named
    for identity, entry in images.items():
        name = str(entry["file_name"])
        with labels.reading(file, Path(name)):
            image = folder.named_image(file, name, split, labels)
            if image is None:
                continue
            with labels.reading(file, image):
                shapes = [_shape(annotation, taxa) for annotation in annotations[identity]]
                size = stated_size(entry.get("width"), entry.get("height"))
                labels.records.append(Record(image, file, shapes, split or folder.split_of(image), size))
                if any(annotation.get("iscrowd") in (1, "1") for annotation in annotations[identity]):
                    labels.report("crowd", image, "A region marked `iscrowd` is kept as one box.")


def _identity(value: Any) -> str:
    """Equal for 7, 7.0 and "7"."""
    return str(int(value) if isinstance(value, float) else value).strip()


def _shape(annotation: dict[str, Any], taxa: dict[str, str]) -> Shape:
    category = _identity(annotation["category_id"])
    if category not in taxa:
        raise ValueError(f"category id {category} is not among the categories")
    parts = annotation.get("segmentation")
    parts = parts if isinstance(parts, list) else []  # a run-length mask gives only its box
    if parts and not isinstance(parts[0], list):
        parts = [parts]
    parts = [part for part in parts if part]
    polygon = Shape.polygon(taxa[category], [value for part in parts for value in part]) if parts else None
    outline = polygon.outline if polygon and len(parts) == 1 else None
    if polygon and not annotation.get("bbox"):
        return Shape(polygon.taxon, polygon.box, outline)
    if len(annotation["bbox"]) != 4:
        raise ValueError(f"the bbox {annotation['bbox']} is not x, y, width, height")
    x, y, width, height = map(number, annotation["bbox"])
    return Shape(taxa[category], (x, y, x + width, y + height), outline)
