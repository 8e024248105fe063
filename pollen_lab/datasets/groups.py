"""Which fields belong together: by their names, and by their pixels."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath
from typing import TypeVar

import numpy as np

from pollen_lab.core.errors import UserError
from pollen_lab.imaging.copies import Thumbnail, find_copies
from pollen_lab.imaging.reading import ImageError, read_image

Kept = TypeVar("Kept")

_READERS = 4  # threads; each holds one decoded stack


def source_image(name: str) -> str:
    """Roboflow calls its augmented copies `<source>.rf.<hash>`. Any other image is its own source."""
    source, marker, _ = PurePosixPath(name).name.partition(".rf.")
    return source if marker else name


def group_namer(group: str | None) -> Callable[[str], str]:
    """A function from an image's path under the root to the name of its group."""
    if not group:
        return source_image
    if group == "folder":
        return lambda name: str(PurePosixPath(name).parent)
    remedy = "Give `folder`, or a regular expression whose first (group) is the sample, such as '([^/_]+)_[^/]*$'."
    try:
        pattern = re.compile(group)
    except re.error as error:
        raise UserError(f"The group '{group}' is no regular expression: {error}. {remedy}") from error

    def sample(name: str) -> str:
        match = pattern.search(name)
        if not match or not (found := match[min(1, pattern.groups)]):
            raise UserError(f"The group '{group}' finds no name in {name}. {remedy}")
        return found

    return sample


def read_each(
    paths: Sequence[Path], keep: Callable[[np.ndarray], Kept]
) -> tuple[dict[int, Kept], dict[Path, ImageError]]:
    """What `keep` makes of each image, by index, and the images that failed to decode."""
    kept, damaged = {}, {}

    def read(index: int) -> None:
        try:
            kept[index] = keep(read_image(paths[index]))
        except ImageError as error:
            damaged[paths[index]] = error

    with ThreadPoolExecutor(_READERS) as pool:
        list(pool.map(read, range(len(paths))))
    return dict(sorted(kept.items())), damaged


def compare_pixels(paths: Sequence[Path]) -> tuple[list[tuple[int, int]], dict[Path, ImageError]]:
    """Index pairs of images that are copies of each other, and the images that failed to decode."""
    read, damaged = read_each(paths, Thumbnail.of)
    indices = list(read)
    return [(indices[first], indices[second]) for first, second in find_copies(list(read.values()))], damaged


def clusters(count: int, pairs: Sequence[tuple[int, int]]) -> np.ndarray:
    """A number from 0 for each of `count` items, shared by all that a chain of pairs connects."""
    from scipy.sparse import coo_array, csgraph  # slow to import, and loading a data set does without

    links = coo_array((np.ones(len(pairs)), np.array(pairs, int).reshape(-1, 2).T), shape=(count, count))
    return csgraph.connected_components(links, directed=False)[1]


def namesake_pairs(names: Sequence[str]) -> list[tuple[int, int]]:
    first_with: dict[str, int] = {}
    return [(first_with.setdefault(name, index), index) for index, name in enumerate(names)]
