"""YOLO: a text file for each image, with a class number and fractional coordinates on each line."""

from collections import defaultdict
from pathlib import Path

from pollen_lab.datasets.formats.folder import Folder, path_key
from pollen_lab.datasets.formats.records import Labels, Record, Shape, label_text, number, require_few_boxes
from pollen_lab.datasets.formats.yolo_layout import read_layout

MAX_FRACTION = 1.5  # a coordinate past this is in pixels or per cent, not slightly over the edge
_IMAGE_FOLDERS = ("images", "image", "imgs", "img", "jpegimages")


def read(folder: Folder) -> Labels:
    labels = Labels("yolo")
    with labels.reading(folder.root):
        _read(folder, labels)
    return labels


def _read(folder: Folder, labels: Labels) -> None:
    layout = read_layout(folder, labels)
    pairs = _label_files(folder)
    for image, file in pairs.items():
        with labels.reading(file, image):
            shapes = _shapes(file, layout.names)
            for split in layout.splits.get(image) or [None if layout.splits else folder.split_of(image)]:
                labels.records.append(Record(image, file, shapes, split, fractions=True))
    taken = set(pairs.values())
    label_folders = {file.parent for file in taken}
    for file in folder.with_suffix(".txt"):
        if file not in taken and file.parent in label_folders and _starts_like_labels(file):
            labels.report("missing_image", file, "No one image goes with this label file.")
    used = {shape.taxon for record in labels.records for shape in record.shapes}
    labels.taxa = list(layout.names.values()) or sorted(used, key=lambda name: (len(name), name))
    if used and not layout.names:
        labels.report("no_class_names", folder.root, "Classes go by number. List their names in classes.txt.")


def _label_files(folder: Folder) -> dict[Path, Path]:
    """By image. A file that would suit images in two folders goes to the one it is the usual place for."""
    files = defaultdict(list)
    for file in folder.with_suffix(".txt"):
        files[path_key(str(file))].append(file)
    claims: dict[Path, list[tuple[int, Path]]] = defaultdict(list)
    for image in folder.images:
        for rank, key in enumerate(_label_places(image)):
            if key in files:
                claims[max(files[key], key=lambda file: file.stem == image.stem)].append((rank, image))
                break
    pairs = {}
    for file, claimants in claims.items():
        best = [image for rank, image in claimants if rank == min(claimants)[0]]
        if len({image.parent for image in best}) == 1:
            pairs[max(best, key=lambda image: image.stem == file.stem)] = file
    return pairs


def _label_places(image: Path) -> list[str]:
    """With `labels` for a folder of images, beside the image, or in a `labels` folder inside or above its own."""
    folders = path_key(str(image.parent)).split("/")
    index = max((index for index, name in enumerate(folders) if name in _IMAGE_FOLDERS), default=None)
    mirrored = [] if index is None else [*folders[:index], "labels", *folders[index + 1 :]]
    places = [mirrored, folders, [*folders, "labels"], [*folders[:-1], "labels"], [*folders[:-2], "labels"]]
    return ["/".join([*place, path_key(f"{image.stem}.txt")]) for place in places]


def _starts_like_labels(file: Path) -> bool:
    with file.open("rb") as stream:
        start = stream.read(80).split()
    return len(start) >= 5 and start[0].isdigit()


def _shapes(file: Path, names: dict[int, str]) -> list[Shape]:
    shapes, text = [], label_text(file).rstrip()
    require_few_boxes(text.count("\n") + 1)
    for row, line in enumerate(text.splitlines(), 1):
        words = line.partition("#")[0].replace(", ", " ").replace(";", " ").split()
        if len(words) == 1:
            words = [word for word in words[0].split(",") if word]
        try:
            shapes += [_shape(words, names)] if words else []
        except ValueError as error:
            raise ValueError(f"Line {row}: {error}") from error
    return shapes


def _shape(words: list[str], names: dict[int, str]) -> Shape:
    index, *values = map(number, words)
    if index < 0 or not index.is_integer() or (names and index not in names):
        raise ValueError(f"class {words[0]} is not among the {len(names)} named classes, counted from 0")
    taxon = names.get(int(index), f"class {index:.0f}")
    if len(values) == 5:
        values.pop()  # the confidence of a saved prediction
    if len(values) < 4 or len(values) % 2:
        raise ValueError(f"{len(words)} values are neither `class x y width height` nor a class and a polygon")
    if max(map(abs, values)) > MAX_FRACTION:
        raise ValueError("coordinates must be fractions of the image, from 0 to 1")
    if len(values) > 4:
        return Shape.polygon(taxon, values)
    x, y, width, height = values
    return Shape(taxon, (x - width / 2, y - height / 2, x + width / 2, y + height / 2))
