"""The grains as labels, to be corrected in another program and trained on."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from pollen_lab.core.files import write_json, write_text
from pollen_lab.counting.naming import INDETERMINATE, Naming
from pollen_lab.counting.sample import Placed


@dataclass(frozen=True, eq=False)
class Labelled:
    file: str
    size: tuple[int, int]
    boxes: list[list[float]]
    labels: list[int]


def labelled_images(placed: Sequence[Placed], naming: Naming) -> list[Labelled]:
    """A field's labels include the grains that its neighbour counts, as they are in its picture too."""
    scans = defaultdict(list)
    for one in placed:
        scans[one.frame.scan].append(one)
    images = []
    for scan, frames in scans.items():
        first = frames[0]
        shown = np.concatenate([one.counted | (one.frame.region is None) for one in frames])
        boxes = np.concatenate([one.boxes for one in frames]).astype(float).round(1)
        labels = np.concatenate([naming.labels(one.findings.grains.taxon_scores) for one in frames])
        file = scan.files[first.findings.sharpest_plane * len(scan.files) // first.frame.planes]
        images.append(Labelled(file, first.frame.image_size, boxes[shown].tolist(), labels[shown].tolist()))
    return images


def write_labels(folder: Path, scans: Path, images: Sequence[Labelled], taxa: Sequence[str]) -> None:
    names = [*taxa, INDETERMINATE]
    stems = [str(PurePosixPath(image.file).with_suffix("")) for image in images]
    namesakes = Counter(map(str.casefold, stems))
    for image, stem in zip(images, stems, strict=True):
        stem = stem if namesakes[stem.casefold()] == 1 else image.file
        file = folder / "labelme" / f"{stem}.json"
        write_json(file, _labelme(image, names, _way_to(scans / image.file, file.parent)))
        write_text(folder / "yolo" / f"{stem}.txt", _yolo(image))
    write_text(folder / "yolo" / "classes.txt", "\n".join(names) + "\n")
    info = {"description": "Model-labelled by pollen-lab count"}
    write_text(folder / "coco.json", json.dumps(coco_labels(images, names, info)))


def _way_to(image: Path, start: Path) -> str:
    return (Path(os.path.relpath(image, start)) if image.anchor == start.anchor else image).as_posix()


def _labelme(image: Labelled, names: list[str], path: str) -> dict[str, Any]:
    shapes: list[dict[str, Any]] = [
        {"label": names[label], "points": [box[:2], box[2:]], "group_id": None, "shape_type": "rectangle", "flags": {}}
        for box, label in zip(image.boxes, image.labels, strict=True)
    ]
    picture = {"imagePath": path, "imageData": None, "imageWidth": image.size[0], "imageHeight": image.size[1]}
    return {"version": "5.0.1", "flags": {}, "shapes": shapes} | picture


def _yolo(image: Labelled) -> str:
    fractions = np.reshape(image.boxes, (-1, 2, 2)) / image.size
    rows = np.hstack([fractions.mean(1), np.ptp(fractions, axis=1)])
    return "".join(
        "{} {:.6f} {:.6f} {:.6f} {:.6f}\n".format(n, *row) for n, row in zip(image.labels, rows, strict=True)
    )


def coco_labels(images: Sequence[Labelled], names: list[str], info: dict[str, Any]) -> dict[str, Any]:
    grains = [
        (number, label, [x1, y1, round(x2 - x1, 1), round(y2 - y1, 1)])
        for number, image in enumerate(images, 1)
        for (x1, y1, x2, y2), label in zip(image.boxes, image.labels, strict=True)
    ]
    return {
        "info": info,
        "categories": [{"id": number, "name": name} for number, name in enumerate(names, 1)],
        "images": [
            {"id": number, "file_name": image.file, "width": image.size[0], "height": image.size[1]}
            for number, image in enumerate(images, 1)
        ],
        "annotations": [
            {
                "id": n,
                "image_id": image,
                "category_id": label + 1,
                "bbox": box,
                "area": round(box[2] * box[3]),
                "iscrowd": 0,
            }
            for n, (image, label, box) in enumerate(grains, 1)
        ],
    }
