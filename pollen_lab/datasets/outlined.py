"""Images whose grains have outlines: as polygons in any of the label formats, or as mask images."""

import logging
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from pollen_lab.core.errors import UserError
from pollen_lab.core.taxa import ANY_POLLEN
from pollen_lab.datasets.cleaning import clean_fields
from pollen_lab.datasets.contours import area, largest_outline
from pollen_lab.datasets.fields import Dataset, Field, Problem
from pollen_lab.datasets.formats.folder import SPLITS, Folder, path_key
from pollen_lab.datasets.formats.labelme import UNKNOWN_SHAPE
from pollen_lab.datasets.formats.records import Labels, Record, Shape
from pollen_lab.datasets.groups import group_namer
from pollen_lab.datasets.loading import load_dataset
from pollen_lab.datasets.relabelling import as_one_taxon
from pollen_lab.imaging.reading import image_size, read_image

log = logging.getLogger(__name__)

SMALLEST_PX = 50  # a smaller patch of a mask is a slip of the brush
_MASK = r"(?:masks?|labels?|seg(?:mentations?)?|annotations?|targets?)"
_MASK_FOLDER, _IMAGE_FOLDER = re.compile(_MASK), re.compile(r"images?|imgs?|crops?|inputs?")
_MASK_SUFFIX = re.compile(rf"(?:\.(?:jpe?g|png|tiff?))?(?:[ ._-]{_MASK})?$")
_REMEDY = "Draw polygons in LabelMe or COCO form, or give a mask for each image: masks/NAME.png or NAME_mask.png."


def load_outlines(root: Path, group: str | None = None) -> Dataset:
    """Every grain is of one class and has an outline."""
    dataset = _from_masks(Folder(root.expanduser().absolute()), group) or load_dataset(root, group, crops=False)
    dataset = as_one_taxon(dataset)
    splits = {name: list(map(_outlined, fields)) for name, fields in dataset.splits.items()}
    kept = {field.path: len(field.grains) for fields in splits.values() for field in fields}
    if not any(kept.values()):
        causes = [f"\n  {p.file}: {p.message}" for p in dataset.problems if p.kind in (UNKNOWN_SHAPE, "bad_label")]
        raise UserError(f"No grain in {root} has an outline. {_REMEDY}{''.join(causes[:5])}")
    problems = [
        Problem("no_outline", dataset.name(field.path), f"{lost} grain(s) have a box but no polygon. Left out.")
        for field in dataset.fields
        if (lost := len(field.grains) - kept[field.path])
    ]
    if problems:
        log.warning("Grains without a polygon are left out, in %d image(s).", len(problems))
    splits = {name: used for name, fields in splits.items() if (used := [f for f in fields if f.outlines])}
    return replace(dataset, splits=splits, problems=dataset.problems + problems)


def _outlined(field: Field) -> Field:
    kept = [index for index, outline in sorted(field.outlines.items()) if area(outline) > 0]
    outlines = {new: field.outlines[old] for new, old in enumerate(kept)}
    return replace(field, grains=field.grains[np.array(kept, int)], outlines=outlines)


def _from_masks(folder: Folder, group: str | None) -> Dataset | None:
    """An image and its mask have one path, apart from the words that say which is which."""
    images, masks = defaultdict(list), {}
    for path in folder.images:
        *folders, stem = path_key(folder.name(path.with_suffix(""))).split("/")
        place = [name for name in folders if not (_MASK_FOLDER.fullmatch(name) or _IMAGE_FOLDER.fullmatch(name))]
        key = (*place, _MASK_SUFFIX.sub("", stem, count=1))
        if any(map(_MASK_FOLDER.fullmatch, folders)) or re.search(rf"[ ._-]{_MASK}$", stem):
            masks[key] = path
        else:
            images[key].append(path)
    if not masks.keys() & images.keys():
        return None
    labels, name_group = Labels("masks"), group_namer(group)
    for key, (image, *others) in images.items():
        for path in others if key in masks else [image, *others]:
            labels.report("unlabelled", path, "It has no mask of its own. Left out.")
        if key in masks:
            with labels.reading(masks[key], image):
                shapes = [Shape.polygon(ANY_POLLEN, outline) for outline in mask_outlines(read_image(masks[key]))]
                labels.records.append(Record(image, masks[key], shapes, folder.split_of(image), image_size(masks[key])))
    by_split = defaultdict(list)
    unplaced = "train" if any(record.split for record in labels.records) else "all"
    for record in labels.records:
        by_split[record.split or unplaced].append(record)
    splits = {
        name: list(clean_fields(by_split[name], [ANY_POLLEN], lambda r: name_group(folder.name(r.image)), labels))
        for name in (*SPLITS, "all")
    }
    problems = [Problem(kind, folder.name(file), message) for kind, file, message in labels.faults]
    for problem in problems[:5]:
        log.warning("%s: %s", problem.file, problem.message)
    return Dataset(folder.root, labels.format, [ANY_POLLEN], splits, problems)


def mask_outlines(mask: np.ndarray) -> list[np.ndarray]:
    """Of an RGB mask, whose background has the commonest colour of its rim. Touching grains need different colours."""
    codes = mask.astype(np.int32) @ [1 << 16, 1 << 8, 1]
    rim, counts = np.unique(np.concatenate([codes[0], codes[-1], codes[:, 0], codes[:, -1]]), return_counts=True)
    background = rim[counts.argmax()]
    flat = np.unique(codes[cv2.erode(mask, np.ones((5, 5))).sum(2) == cv2.dilate(mask, np.ones((5, 5))).sum(2)])
    regions = [codes == code for code in flat if code != background]
    contrast = abs(mask.astype(np.int16) - mask[codes == background][0]).max(2)
    if sum(map(np.count_nonzero, regions)) < np.count_nonzero(contrast):  # soft edges, or saved as JPEG
        regions = [contrast > contrast.max() / 2]
    outlines = []
    for region in regions:
        count, patches, boxes, _ = cv2.connectedComponentsWithStats(region.astype(np.uint8))
        for number in range(1, count):
            x, y, width, height, pixels = boxes[number]
            patch = np.pad(patches[y : y + height, x : x + width] == number, 3).astype(np.float32)
            outline = largest_outline(cv2.GaussianBlur(patch, (0, 0), 0.8) - 0.5)  # without the pixels' steps
            if pixels >= SMALLEST_PX and outline is not None:
                outlines.append(outline + np.array([x - 3, y - 3]))
    return outlines
