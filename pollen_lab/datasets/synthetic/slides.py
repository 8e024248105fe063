"""A whole synthetic data set, in COCO format."""

import hashlib
import json
import logging
import shutil
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tifffile
from filelock import FileLock
from PIL import Image

from pollen_lab.core.errors import UserError
from pollen_lab.core.files import atomic, cache_folder, require_unused, write_text
from pollen_lab.datasets.synthetic.field import DrawnField, check_field, draw_field
from pollen_lab.datasets.synthetic.morphology import ABUNDANCE, MARKER, MORPHOLOGY, TAXA

log = logging.getLogger(__name__)

GRAINS_PER_MM2 = 98
HELD_OUT_SHARE = 0.15  # for each of val and test
MARKER_SHARE = 0.15
ROOM = 1.4  # a field this many times a taxon's typical length holds its largest grain


def write_slides(
    folder: Path, fields: int, size: int, um_per_px: float, seed: int, planes: int = 1, marker: bool = False
) -> None:
    """Writes `fields` square fields of `size` px to `folder`/{train,val,test}, each split with its COCO file."""
    check_field(size, size, um_per_px, planes)
    if fields < 3 or seed < 0:
        raise UserError(f"Ask for 3 fields or more (one a split) and a seed of 0 or more, not {fields} and {seed}.")
    require_unused(folder)
    abundance = _abundance(size * um_per_px, marker)
    per_field = max(GRAINS_PER_MM2 * (size * um_per_px / 1000) ** 2, 1)
    held_out = max(round(fields * HELD_OUT_SHARE), 1)
    info = {
        "description": "Synthetic pollen slides drawn by pollen-lab",
        "synthetic": True,
        "um_per_px": um_per_px,
        "seed": seed,
    }
    categories = [{"id": label + 1, "name": name} for label, name in enumerate([*TAXA, MARKER] if marker else TAXA)]
    log.info("Drawing %d synthetic fields of %d px at %g µm/px", fields, size, um_per_px)
    number, labels = 0, {}
    for split, count in {"train": fields - 2 * held_out, "val": held_out, "test": held_out}.items():
        images: list[dict[str, Any]] = []
        annotations: list[dict[str, Any]] = []
        for taxa in _deal(np.random.default_rng([seed, number, 1]), abundance, count, round(count * per_field)):
            number += 1
            field = draw_field(np.random.default_rng([seed, number]), taxa, size, size, um_per_px, planes)
            path = folder / split / f"synthetic_{number:04d}.{'jpg' if planes == 1 else 'tif'}"
            _save(path, field.planes)
            images.append({"id": number, "file_name": path.name, "width": size, "height": size})
            annotations += _annotations(field, number, first_id=len(annotations) + 1)
        labels[split] = {"info": info, "categories": categories, "images": images, "annotations": annotations}
    for split, coco in labels.items():  # last, so that an interrupted folder does not pass for a data set
        write_text(folder / split / "_annotations.coco.json", json.dumps(coco))


def cached_slides(fields: int, size: int, um_per_px: float, seed: int, planes: int = 1, marker: bool = False) -> Path:
    """The folder of `write_slides` in the user's cache, drawn on first use."""
    key = hashlib.sha256(repr((fields, size, float(um_per_px), seed, planes, marker)).encode())
    for source in sorted(Path(__file__).parent.glob("*.py")):
        key.update(source.read_bytes())
    folder = cache_folder() / "slides" / f"synthetic-{key.hexdigest()[:16]}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.is_dir():
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)  # left by a killed process
            write_slides(partial, fields, size, um_per_px, seed, planes, marker)
            partial.rename(folder)
    return folder


def _abundance(side_um: float, marker: bool) -> dict[str, float]:
    """Relative frequencies of the taxa that fit in a field."""
    wanted: dict[str, float] = dict(ABUNDANCE)
    if marker:
        wanted[MARKER] = sum(ABUNDANCE.values()) * MARKER_SHARE / (1 - MARKER_SHARE)
    too_large = [taxon for taxon in wanted if MORPHOLOGY[taxon].length * ROOM > side_um]
    if len(too_large) == len(wanted):
        raise UserError(f"No grain fits in a field of {side_um:g} µm. Ask for more pixels, or more µm/px.")
    if too_large:
        log.warning("Left out, as too large for fields of %g µm: %s", side_um, ", ".join(too_large))
    return {taxon: count for taxon, count in wanted.items() if taxon not in too_large}


def _deal(rng: np.random.Generator, abundance: dict[str, float], fields: int, grains: int) -> list[list[str]]:
    """The taxa of each field of a split: in proportion, and each at least once if there are grains enough."""
    quotas = np.array(list(abundance.values())) * grains / sum(abundance.values())
    counts = np.full(len(quotas), int(grains >= len(quotas)))
    for _ in range(grains - counts.sum()):
        counts[(quotas - counts).argmax()] += 1
    taxa = rng.permutation(np.repeat(list(abundance), counts)).tolist()
    dealt: list[list[str]] = [[] for _ in range(fields)]
    richness, cover = rng.uniform(0.5, 1.5, fields), np.zeros(fields)
    # Large grains go first, each to the emptiest field, so that small fields are never overfilled.
    for taxon in sorted(taxa, key=lambda taxon: MORPHOLOGY[taxon].length < 50):
        emptiest = (cover / richness).argmin()
        dealt[emptiest].append(taxon)
        cover[emptiest] += MORPHOLOGY[taxon].length
    return [dealt[index] for index in rng.permutation(fields)]


def _save(path: Path, planes: np.ndarray) -> None:
    with atomic(path) as partial:
        if len(planes) == 1:
            Image.fromarray(planes[0]).save(partial, quality=92, subsampling=0)
        else:
            tifffile.imwrite(partial, planes, photometric="rgb", compression="jpeg", compressionargs={"level": 92})


def _annotations(field: DrawnField, image_id: int, first_id: int) -> list[dict[str, Any]]:
    polygons = [outline.round(2) for outline in field.outlines]
    return [
        {
            "id": first_id + index,
            "image_id": image_id,
            "category_id": int(label) + 1,
            "bbox": [*polygon.min(0).tolist(), *np.ptp(polygon, axis=0).round(2).tolist()],
            "area": round(cv2.contourArea(polygon.astype(np.float32)), 2),
            "segmentation": [polygon.ravel().tolist()],
            "iscrowd": 0,
        }
        for index, (label, polygon) in enumerate(zip(field.grains.labels, polygons, strict=True))
    ]
