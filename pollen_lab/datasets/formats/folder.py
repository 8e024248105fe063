"""The files of a data set: which image a label means, and which split a path names."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Any

from pollen_lab.core.files import read_json, require_within
from pollen_lab.datasets.formats.records import MAX_JSON_BYTES, Labels, label_text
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
        self.image_folders = {
            above
            for parent in {image.parent for image in self.images}
            for above in (parent, *parent.parents)
            if above.is_relative_to(self.root)
        }
        self._by_path = {str(image): image for image in self.images}
        self._folder_names = {path_key(path.name) for path in self.image_folders if path != self.root}
        self._json: dict[Path, Any] = {}

    def with_suffix(self, *suffixes: str) -> list[Path]:
        files = [self.chosen] if self.chosen and self.chosen.suffix.lower() in suffixes else self.files
        return [path for path in files if path.suffix.lower() in suffixes]

    def json(self, path: Path) -> Any:
        if path not in self._json:
            require_within(path, MAX_JSON_BYTES, "a JSON label file")
            self._json[path] = content = read_json(path)
            if isinstance(content, dict):
                content.pop("imageData", None)  # LabelMe's copy of the picture would fill the memory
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

    def image_of(self, label: Path, name: str, labels: Labels) -> Path | None:
        """For formats with a label file per image: the file's own name counts for more than the name inside it."""
        suffix = PurePosixPath(name.strip()).suffix
        own_name = label.stem + (suffix if suffix.lower() in IMAGE_SUFFIXES else "")
        return self._best_image(label, own_name) or self.named_image(label, name, None, labels)

    def named_image(self, label: Path, name: str, split: str | None, labels: Labels) -> Path | None:
        """Reports an image that is not there."""
        image = self._best_image(label, name, split)
        if image is None:
            labels.report("missing_image", label, f"The image {name} is not there.")
        return image

    def _best_image(self, label: Path, name: str, split: str | None = None) -> Path | None:
        """The image that a label file calls `name`. Paths go stale, so of its namesakes the best placed is taken."""
        if exact := self._by_path.get(os.path.normpath(label.parent / name.replace("\\", "/"))):
            return exact
        written = PurePosixPath(path_key(name))
        label_folders = path_key(self.name(label)).split("/")[:-1]
        images = self._within_reach(label, written)
        if len(images) < 2:
            return images[0] if images else None
        split = split or self.split_of(label)

        def fit(image: Path) -> tuple[int, ...]:
            *folders, file_name = path_key(self.name(image)).split("/")
            return (
                _shared_start(reversed(folders), reversed(written.parent.parts)),
                bool(split) and self.split_of(image) == split,
                file_name == written.name,
                folders == label_folders,
                len(set(folders) & set(label_folders)),
                image.stem == label.stem,
                bool({"images", "jpegimages"} & set(folders)),
                -len(folders),
            )

        best, second = sorted(images, key=fit, reverse=True)[:2]
        if fit(best) == fit(second):
            raise ValueError(f"'{name}' may be {self.name(best)} or {self.name(second)}; rename or remove one")
        return best

    def _within_reach(self, label: Path, written: PurePosixPath) -> list[Path]:
        """Cameras number each sample's images alike, so a deleted image must not be replaced by another sample's."""
        home = next((above for above in label.parents if above in self.image_folders), self.root).parts
        images = [image for image in self.namesakes(written.name) if image.parts[: len(home)] == home]
        sample = written.parent.name or path_key(label.parent.name if len(label.parts) > len(home) + 1 else "")
        if sample in self._folder_names:
            return [i for i in images if i.parent == label.parent or sample in path_key(self.name(i)).split("/")]
        return images


def listed_images(file: Path, folder: Folder, labels: Labels) -> list[Path]:
    """The images of a list such as `train.txt`, which holds a name or a path on each line."""
    images = []
    for name in filter(None, map(str.strip, label_text(file).splitlines())):
        with labels.reading(file):
            if image := folder.named_image(file, name, split_named(file.stem), labels):
                images.append(image)
    return images


def _shared_start(first: Iterable[str], second: Iterable[str]) -> int:
    count = 0
    for one, other in zip(first, second, strict=False):
        if one != other:
            break
        count += 1
    return count
