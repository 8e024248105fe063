"""Pascal VOC: an XML file for each image, and lists of names under ImageSets."""

from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

from pollen_lab.datasets.formats.folder import Folder, listed_images, path_key, split_named
from pollen_lab.datasets.formats.records import Labels, Record, Shape, label_text, number, stated_size


def read(folder: Folder) -> Labels:
    labels = Labels("voc")
    files = folder.with_suffix(".xml")
    listed = _listed_splits(folder, labels) if files else {}
    for file in files:
        with labels.reading(file, next(iter(folder.namesakes(file.stem)), None)):
            root = ElementTree.fromstring(label_text(file).strip())
            for element in root.iter():
                element.tag = element.tag.rpartition("}")[2].lower()
            if root.tag != "annotation":
                continue
            name = root.findtext("filename") or file.stem
            image = folder.image_of(file, name, labels)
            if image is None:
                continue
            shapes = [_shape(element) for element in root.findall("object")]
            size = stated_size(root.findtext("size/width"), root.findtext("size/height"))
            for split in listed.get(image) or [folder.split_of(image, file)]:
                labels.records.append(Record(image, file, shapes, split, size))
    return labels


def _listed_splits(folder: Folder, labels: Labels) -> dict[Path, list[str | None]]:
    lists = [file for file in folder.with_suffix(".txt") if split_named(file.stem) or path_key(file.stem) == "trainval"]
    lists = [file for file in lists if file.parent.name.lower() == "main"] or lists
    listed: dict[Path, list[str | None]] = defaultdict(list)
    # `trainval` comes last, and adds to train only what no other list has placed.
    for file in sorted(lists, key=lambda file: not split_named(file.stem)):
        split = split_named(file.stem)
        for image in listed_images(file, folder, labels):
            if split or image not in listed:
                listed[image].append(split or "train")
    return listed


def _shape(element: ElementTree.Element) -> Shape:
    taxon = element.findtext("name") or ""
    corners = {corner: element.findtext(f"bndbox/{corner}") for corner in ("xmin", "ymin", "xmax", "ymax")}
    if absent := [corner for corner, value in corners.items() if value is None]:
        raise ValueError(f"the bndbox of '{taxon}' lacks {', '.join(absent)}")
    x1, y1, x2, y2 = map(number, corners.values())
    # Roboflow adds a polygon as x1, y1, x2, y2, ...
    polygon = [number(value.text) for value in element.findall("polygon/*") if value.tag[1:].isdigit()]
    return Shape(taxon, (x1, y1, x2, y2), Shape.polygon(taxon, polygon).outline if polygon else None)
