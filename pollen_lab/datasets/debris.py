"""The debris-only images that fields are composed on, shared out so that no split sees another's."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pollen_lab.core.errors import UserError
from pollen_lab.core.taxa import NONPOLLEN
from pollen_lab.datasets.fields import Dataset, Field
from pollen_lab.datasets.groups import clusters, compare_pixels
from pollen_lab.imaging.reading import find_images, image_size, read_image

log = logging.getLogger(__name__)

MIN_GROUND_PX = 200  # a smaller image is no field, and is laid in as a piece of debris
CROP_LIKE = 1.5  # a Nonpollen image up to this many times the largest crop was cut as the crops were
_REMEDY = (
    "Set data.backgrounds to a folder of images of your slides that show debris and no pollen, "
    f"or put such images in a folder called {NONPOLLEN} beside the taxa."
)


@dataclass(frozen=True)
class Debris:
    path: Path
    is_ground: bool  # grains are laid on it; otherwise it is laid in among them
    scale: float = 1  # field pixels per pixel
    part: tuple[float, float] = (0, 1)  # of its longer side

    def pixels(self) -> np.ndarray:
        image = read_image(self.path)
        start, end = (round(share * max(image.shape[:2])) for share in self.part)
        return image[start:end] if image.shape[0] > image.shape[1] else image[:, start:end]


def is_debris(crop: Field, crops: Dataset) -> bool:
    return crops.taxa[crop.grains.labels[0]] == NONPOLLEN


def background_images(folder: Path | None, crops: Dataset) -> list[Path]:
    """The images in the folder. Refuses where there is nothing to compose on."""
    if folder is None:
        if NONPOLLEN not in crops.taxa:
            raise UserError(f"{crops.root} holds only crops, and a detector must also see debris. {_REMEDY}")
        return []
    folder = Path(folder).expanduser().absolute()
    images = [folder] if folder.is_file() else find_images(folder)
    if not images:
        raise UserError(f"{folder} {'holds no images' if folder.exists() else 'does not exist'}. {_REMEDY}")
    resolved = {image.resolve() for image in images}
    for crop in crops.fields:
        if not is_debris(crop, crops) and crop.path.resolve() in resolved:
            raise UserError(
                f"{crop.path} is both a background and a crop of '{crops.taxa[crop.grains.labels[0]]}'. "
                f"Keep the backgrounds outside {crops.root}, or in a folder called {NONPOLLEN}."
            )
    return images


def share_debris(
    crops: Dataset,
    backgrounds: Sequence[Path],
    crop_scale: float,
    shares: Mapping[str, float],
    random: np.random.Generator,
) -> dict[str, list[Debris]]:
    """Some for every split. Nonpollen images stay in their splits, unless that leaves a split without any."""
    own = {crop.path: name for name, split in crops.splits.items() for crop in split if is_debris(crop, crops)}
    paths = list(dict.fromkeys([*backgrounds, *own]))
    copies, damaged = compare_pixels(paths)
    for error in damaged.values():
        log.warning("%s Left out.", error)
    originals = np.unique(clusters(len(paths), copies), return_index=True)[1]
    largest_crop = max(max(crop.width, crop.height) for crop in crops.fields if not is_debris(crop, crops))

    given, nonpollen = [], []
    for index in originals:
        if (path := paths[index]) not in damaged:
            size = image_size(path)
            if index < len(backgrounds):
                given.append(Debris(path, min(size) >= MIN_GROUND_PX))
            elif max(size) > CROP_LIKE * largest_crop:
                nonpollen.append(Debris(path, min(size) >= MIN_GROUND_PX))
            else:
                nonpollen.append(Debris(path, False, crop_scale))
    if not (given if backgrounds else nonpollen):
        raise UserError(f"No debris-only image can be read. {_REMEDY}")

    shared: dict[str, list[Debris]] = {name: [] for name in shares}
    for is_ground in (True, False):
        free = [debris for debris in given if debris.is_ground == is_ground]
        placed = [debris for debris in nonpollen if debris.is_ground == is_ground]
        if not free and {own[debris.path] for debris in placed} != shares.keys():
            free, placed = placed, []
        for debris in placed:
            shared[own[debris.path]].append(debris)
        for name, dealt in _dealt(free, shares, random).items():
            shared[name] += dealt
    return shared


def apportion(total: int, shares: Mapping[str, float]) -> dict[str, int]:
    """Whole numbers in about those shares, none below 1."""
    counts = dict.fromkeys(shares, 1)
    for _ in range(total - len(counts)):
        counts[max(shares, key=lambda name: shares[name] * total - counts[name])] += 1
    return counts


def _dealt(debris: list[Debris], shares: Mapping[str, float], random: np.random.Generator) -> dict[str, list[Debris]]:
    """Whole images if there are enough to go round, else a strip of each."""
    if len(debris) >= len(shares):
        shuffled = iter(random.permutation(len(debris)))
        return {name: [debris[next(shuffled)] for _ in range(n)] for name, n in apportion(len(debris), shares).items()}
    widths = [(share + 1 / len(shares)) / 2 for share in shares.values()]  # evened, so that none is a sliver
    cuts = np.cumsum([0, *widths]).tolist()
    return {
        name: [replace(whole, part=(cuts[index], cuts[index + 1])) for whole in debris]
        for index, name in enumerate(shares)
    }
