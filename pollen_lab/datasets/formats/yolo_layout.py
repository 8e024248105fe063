"""What a YOLO data set says beside its labels: class names and splits, in a YAML file or in plain lists."""

import os
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from pollen_lab.core.errors import UserError
from pollen_lab.core.yaml_files import read_yaml
from pollen_lab.datasets.formats.folder import Folder, listed_images, path_key, split_named
from pollen_lab.datasets.formats.records import Labels, label_text

_NAME_LISTS = ("classes.txt", "_classes.txt", "labels.txt", "names.txt", "_darknet.labels")


@dataclass(frozen=True)
class Layout:
    names: dict[int, str]
    splits: dict[Path, list[str | None]]  # by image; empty where only folder names tell


def read_layout(folder: Folder, labels: Labels) -> Layout:
    # One split's folder may be given alone, and its names then lie above it.
    above = sorted(folder.root.parent.glob("[!.]*.*")) if split_named(folder.root.name) else []
    file, config = _config(folder.with_suffix(".yaml", ".yml"))
    names = _names(config or _config([path for path in above if path.suffix.lower() in (".yaml", ".yml")])[1])
    if file:
        sources = [(key, entry) for key, value in config.items() if split_named(key) for entry in _as_list(value)]
    else:
        sources = [(path.stem, str(path)) for path in folder.with_suffix(".txt") if split_named(path.stem)]
    splits: dict[Path, list[str | None]] = defaultdict(list)
    for key, entry in sources:
        place = _locate(entry, str(config.get("path") or ""), file.parent if file else folder.root, folder)
        if place is None:
            labels.report("missing_split", file or folder.root, f"`{key}: {entry}` is not there.")
            continue
        for image in _images_at(place, folder, labels):
            splits[image].append(split_named(key))
    if file:  # a split that the YAML forgets or misplaces still goes by its folder's name
        placed = {split for listed in splits.values() for split in listed}
        for image in folder.images:
            if image not in splits and (split := folder.split_of(image)) and split not in placed:
                splits[image].append(split)
    return Layout(names or _listed_names(folder.files + above), dict(splits))


def _config(files: list[Path]) -> tuple[Path | None, dict[str, Any]]:
    """The YAML file that names classes. Every value stays text, so that a taxon `no` or `007` survives."""
    found, broken = [], []
    for file in sorted(files, key=lambda file: len(file.parts)):
        try:
            content = read_yaml(file, yaml.BaseLoader)
        except UserError as error:
            broken.append(str(error))
            continue
        if isinstance(content, dict):
            content = {path_key(key): value for key, value in content.items()}
            if "names" in content or ("train" in content and "nc" in content):
                found.append((file, content))
    if not found:
        if broken:
            raise UserError(broken[0])
        return None, {}
    file, config = found[0]
    for other, content in found:
        if _names(content) != _names(config):
            raise UserError(f"{file} and {other} name different classes. Give one of the two in place of the folder")
    return file, config


def _as_list(value: Any) -> list[str]:
    return [entry for entry in (value if isinstance(value, list) else [value]) if entry not in ("", "null", "~")]


def _names(config: dict[str, Any]) -> dict[int, str]:
    names = config.get("names") or []
    if isinstance(names, str):  # the name of a file that lists them
        return {}
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    return dict(sorted((int(index), str(name)) for index, name in pairs))


def _listed_names(files: list[Path]) -> dict[int, str]:
    lists = {
        file: [line.strip() for line in label_text(file).splitlines() if line.strip()]
        for file in files
        if file.name.lower() in _NAME_LISTS or file.suffix.lower() == ".names"
    }
    if not lists:
        return {}
    longest = max(lists, key=lambda file: len(lists[file]))
    for file, names in lists.items():
        if list(map(path_key, names)) != list(map(path_key, lists[longest][: len(names)])):
            raise UserError(f"{longest} and {file} number the classes differently. Use one list for all labels")
    return dict(enumerate(lists[longest]))


def _locate(entry: str, prefix: str, base: Path, folder: Folder) -> Path | None:
    """Exports begin their paths with `../` or another machine's folders, so leading parts go until one is found."""
    written = PurePosixPath(path_key(entry)).parts
    parts = PurePosixPath(path_key(prefix), *written).parts
    # The part that names the split stays: a missing `test/images` is not `images`.
    shortest = next((count for count, part in enumerate(reversed(written), 1) if split_named(part)), len(written) > 0)
    known = {path_key(str(path)): path for path in (*folder.with_suffix(".txt"), *folder.image_folders)}
    tails = [parts[start:] for start in range(len(parts) - shortest + 1)]
    keys = (path_key(os.path.normpath(start.joinpath(*tail))) for tail in tails for start in (base, folder.root))
    return next((known[key] for key in keys if key in known), None)


def _images_at(place: Path, folder: Folder, labels: Labels) -> list[Path]:
    if place.is_dir():
        return [image for image in folder.images if image.parts[: len(place.parts)] == place.parts]
    return listed_images(place, folder, labels)
