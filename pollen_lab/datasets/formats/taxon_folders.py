"""Reference crops: one grain in each image, and a folder for each taxon."""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np

from pollen_lab.core.taxa import NONPOLLEN, taxon_key
from pollen_lab.datasets.formats.folder import Folder, split_named
from pollen_lab.datasets.formats.records import Labels, Record, Shape
from pollen_lab.imaging.reading import ImageError, image_size

FORMAT = "crops"
TINY_PX = 200  # no camera frame or scanner tile is this small
SMALL_PX = 800
MAX_ALIKE = 1 / 3  # the share of images with one width or one height; frames and tiles are mostly alike
_MEASURED = 200  # images whose size is read
_DEBRIS = re.compile(r"non[ _-]?pollen|debris|backgrounds?")


def read(folder: Folder) -> Labels:
    labels = Labels(FORMAT)
    for image, taxon in image_taxa(folder).items():
        with labels.reading(image, image):
            whole = Shape(taxon, (0, 0, 1, 1))
            labels.records.append(Record(image, image.parent, [whole], folder.split_of(image), fractions=True))
    return labels


def image_taxa(folder: Folder) -> dict[Path, str]:
    """Each image's outermost folder, apart from splits and from wrappers that hold all the rest."""
    paths = {
        image: names
        for image in folder.images
        if (names := [name for name in folder.name(image).split("/")[:-1] if not split_named(name)])
    }
    while len({names[0] for names in paths.values()}) == 1 and all(len(names) > 1 for names in paths.values()):
        paths = {image: names[1:] for image, names in paths.items()}
    return {image: NONPOLLEN if _DEBRIS.fullmatch(taxon_key(name)) else name for image, (name, *_) in paths.items()}


def clearly_crops(folder: Folder) -> bool:
    """Unlabelled scans in a folder per sample are laid out alike, so the images' sizes decide."""
    taxa = image_taxa(folder)
    if len(set(taxa.values())) < 2:
        return False
    grains = [image for image, taxon in taxa.items() if taxon != NONPOLLEN]  # debris may come as whole fields
    sizes = []
    for image in grains[:: len(grains) // _MEASURED + 1]:
        with suppress(ImageError):
            sizes.append(image_size(image))
    if not sizes:
        return False
    longer = np.max(sizes, axis=1)
    alike = max(max(Counter(sides).values()) for sides in zip(*sizes, strict=True)) / len(sizes)
    return bool(longer.max() <= TINY_PX or (np.median(longer) <= SMALL_PX and alike < MAX_ALIKE))
