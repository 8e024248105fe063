"""The data sets that we make ourselves: their COCO files, and their place in the cache."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from filelock import FileLock
from PIL import Image

from pollen_lab.core.files import atomic, cache_folder, write_text

Entry = dict[str, Any]


@dataclass
class CocoSplit:
    """The labels of one split. Keyword arguments are written as further keys."""

    images: list[Entry] = field(default_factory=list)
    annotations: list[Entry] = field(default_factory=list)

    def add_image(self, number: int, path: Path, side: int, **more: Any) -> None:
        self.images.append({"id": number, "file_name": path.name, "width": side, "height": side, **more})

    def add_grain(self, label: int, outline: np.ndarray, **more: Any) -> None:
        """To the image added last."""
        polygon = outline.round(2)
        self.annotations.append(
            {
                "id": len(self.annotations) + 1,
                "image_id": self.images[-1]["id"],
                "category_id": int(label) + 1,
                "bbox": [*polygon.min(0).tolist(), *np.ptp(polygon, axis=0).round(2).tolist()],
                "area": round(cv2.contourArea(polygon.astype(np.float32)), 2),
                "segmentation": [polygon.ravel().tolist()],
                "iscrowd": 0,
                **more,
            }
        )


def write_labels(folder: Path, splits: Mapping[str, CocoSplit], taxa: Sequence[str], info: Entry) -> None:
    """Call this last, so that an interrupted folder does not pass for a data set."""
    categories = [{"id": label + 1, "name": name} for label, name in enumerate(taxa)]
    for name, split in splits.items():
        coco = {"info": info, "categories": categories, "images": split.images, "annotations": split.annotations}
        write_text(folder / name / "_annotations.coco.json", json.dumps(coco))


def write_jpeg(path: Path, image: np.ndarray) -> None:
    with atomic(path) as partial:
        Image.fromarray(image).save(partial, quality=92, subsampling=0)


def cached(kind: str, inputs: object, code: Iterable[Path], write: Callable[[Path], None]) -> Path:
    """A folder in the cache that `write` has filled, once for each `repr` of the inputs and version of the code."""
    key = hashlib.sha256(repr(inputs).encode())
    for source in (Path(__file__), *sorted(code)):
        key.update(source.read_bytes())
    folder = cache_folder() / "slides" / f"{kind}-{key.hexdigest()[:16]}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.is_dir():
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)  # left by a killed process
            write(partial)
            partial.rename(folder)
    return folder
