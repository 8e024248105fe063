"""The files of a data set: which image a label means, and which split a path names."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Any

from pollen_lab.core.files import read_json
from pollen_lab.imaging.reading import IMAGE_SUFFIXES, find_files, is_image

SPLITS = ("train", "val", "test")
_SPLIT_WORD = r"(train|val|test)(?:ing|id|idation)?"
_FILLER = r"(?:images?|imgs?|labels?|annotations?|data|set|split)"
_SPLIT_NAME = re.compile(rf"(?:{_FILLER}[ _-]?)?{_SPLIT_WORD}(?:[ _-]?(?:{_FILLER}|\d{{4}}))?", re.IGNORECASE)


def split_named(name: str) -> str | None:
    """`val` for `Valid`, `val2017` or `validation_images`; nothing for a sample called `test pit 3`."""
    match = _SPLIT_NAME.fullmatch(name.strip())
    return match[1].lower() if match else None


def path_key(name: str) -> str:
    """Equal for names that differ as they do between Windows, macOS and Linux."""
    return unicodedata.normalize("NFC", name.strip().replace("\\", "/")).casefold()


class Folder:
    def __init__(self, location: Path) -> None:
        """`location` is a folder, or the one YAML or COCO file in it that is to be followed."""
        self.chosen = location if location.is_file() else None
        self.root = location.parent if self.chosen else location
        if self.chosen and self.root.name.lower() == "annotations":
            self.root = self.root.parent
        self.files = find_files(self.root)
        self.images = [path for path in self.files if is_image(path)]
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for image in self.images:
            self._by_stem[path_key(image.stem)].append(image)
        self._json: dict[Path, Any] = {}

    def with_suffix(self, *suffixes: str) -> list[Path]:
        files = [self.chosen] if self.chosen and self.chosen.suffix.lower() in suffixes else self.files
        return [path for path in files if path.suffix.lower() in suffixes]

    def json(self, path: Path) -> Any:
        if path not in self._json:
            self._json[path] = read_json(path)
        return self._json[path]

    def name(self, path: Path) -> str:
        """The path as users see it: from the root, with forward slashes."""
        depth = len(self.root.parts)
        return "/".join(path.parts[depth:]) if path.parts[:depth] == self.root.parts else path.as_posix()

    def split_of(self, *paths: Path) -> str | None:
        """The split that a folder under the root names, for the first path that has one."""
        names = (name for path in paths if path.is_relative_to(self.root) for name in self.name(path).split("/")[:-1])
        return next(filter(None, map(split_named, names)), None)

    def namesakes(self, name: str) -> list[Path]:
        """Images with this name, whatever their folder and extension."""
        written = PurePosixPath(path_key(name))
        return self._by_stem.get(written.stem if written.suffix in IMAGE_SUFFIXES else written.name, [])

    def image_for(self, label: Path, name: str, split: str | None = None) -> Path | None:
        """The image that a label file calls `name`. Paths go stale, so of its namesakes the best placed is taken."""
        split = split or self.split_of(label)
        images = self.namesakes(name)
        if split:
            images = [image for image in images if self.split_of(image) in (split, None)] or images
        if len(images) < 2:
            return images[0] if images else None
        written = PurePosixPath(path_key(name))
        label_folders = path_key(self.name(label)).split("/")[:-1]

        def fit(image: Path) -> tuple[int, ...]:
            *folders, file_name = path_key(self.name(image)).split("/")
            return (
                _shared_start(reversed(folders), reversed(written.parent.parts)),
                folders == label_folders,
                bool(split) and self.split_of(image) == split,
                len(set(folders) & set(label_folders)),
                file_name == written.name,
                image.stem == label.stem,
                bool({"images", "jpegimages"} & set(folders)),
                -len(folders),
            )

        best, second = sorted(images, key=fit, reverse=True)[:2]
        if fit(best) == fit(second):
            raise ValueError(f"'{name}' may be {self.name(best)} or {self.name(second)}; rename or remove one")
        return best


def _shared_start(first: Iterable[str], second: Iterable[str]) -> int:
    count = 0
    for one, other in zip(first, second, strict=False):
        if one != other:
            break
        count += 1
    return count
