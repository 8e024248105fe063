"""Opens a labelled data set, whatever its format."""

import logging
import os
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from pollen_lab.core.errors import UserError
from pollen_lab.datasets.cleaning import clean_fields, merge_taxa
from pollen_lab.datasets.fields import Dataset, Problem
from pollen_lab.datasets.formats import coco, labelme, taxon_folders, voc, yolo
from pollen_lab.datasets.formats.folder import SPLITS, Folder
from pollen_lab.datasets.formats.records import Labels, Record
from pollen_lab.datasets.groups import group_namer, read_each

log = logging.getLogger(__name__)

_FORMATS = (coco, voc, labelme, yolo)
_FILE_FORMATS = {".json": coco, ".yaml": yolo, ".yml": yolo}  # files that may be given in place of the folder
_LOOKED_FOR = (
    "YOLO (a .txt for each image, beside it or under labels/), COCO (a .json with images and annotations), "
    "Pascal VOC (an .xml for each image) and LabelMe (a .json for each image)"
)
_IF_CROPS = "If each image is one grain and each folder a taxon, say so: `data.crops=true`, or `--crops` for `check`."


def load_dataset(root: Path, group: str | None = None, *, warn: bool = True, crops: bool | None = None) -> Dataset:
    """`group` is `folder`, or a regular expression on each image's path that names its sample or slide.

    `crops` says whether the data is a folder of crops per taxon. Left unsaid, only a clear case is taken as one.
    """
    name_group = group_namer(group)
    location = Path(os.path.normpath(Path(root).expanduser().absolute()))
    if not location.exists():
        raise UserError(f"{root} does not exist. Name the folder that holds the images and their labels.")
    if location.is_file() and location.suffix.lower() not in _FILE_FORMATS:
        raise UserError(f"{root} is a file. Name the folder that holds the images and their labels, unpacked.")
    folder = Folder(location)
    labels = read_labels(folder, crops)
    taxa = merge_taxa(labels)
    splits = {
        split: fields
        for split, records in _by_split(labels).items()
        if (fields := list(clean_fields(records, taxa, lambda record: name_group(folder.name(record.image)), labels)))
    }
    if not splits:
        raise UserError(_nothing_usable(folder, labels))
    if not (folder.chosen and labels.format == "coco"):  # the other images are for the other files
        known = labels.spoilt | {record.image for record in labels.records}
        for image in folder.images:
            if image not in known:
                labels.report("unlabelled", image, "It has no labels. Left out, not taken as an empty field.")
    problems = [Problem(kind, folder.name(file) or ".", message) for kind, file, message in labels.faults]
    if problems and warn:
        counts = ", ".join(f"{count} {kind}" for kind, count in Counter(problem.kind for problem in problems).items())
        log.warning("Problems in %s: %s. `pollen-lab check` lists them.", root, counts)
    dataset = Dataset(
        folder.root, labels.format, taxa, splits, problems, labels.synthetic, labels.um_per_px, labels.composited
    )
    if labels.format == taxon_folders.FORMAT and group:
        _require_shared_taxa(dataset, group)
    return dataset


def without_undecodable(dataset: Dataset) -> Dataset:
    """Decodes every image once, for damage that its header does not show, so that none stops a run at its end."""
    _, damaged = read_each([field.path for field in dataset.fields], len)
    for error in damaged.values():
        log.warning("%s", error)
    return dataset.without(damaged)


def read_labels(folder: Folder, crops: bool | None = None) -> Labels:
    """The format that labels the most images. Converted data sets often keep their older labels too."""
    if crops:
        return taxon_folders.read(folder)
    formats = (_FILE_FORMATS[folder.chosen.suffix.lower()],) if folder.chosen else _FORMATS
    found = [module.read(folder) for module in formats]
    best = max(found, key=lambda labels: len({record.image for record in labels.records}))
    if not best.records:
        best = max(reversed(found), key=lambda labels: len(labels.faults))
        if crops is None and not best.faults and not folder.chosen and taxon_folders.clearly_crops(folder):
            return taxon_folders.read(folder)
    for other in found:
        if other is not best and other.records:
            message = f"Labels in {other.format} format are passed over for those in {best.format} format."
            best.report("other_format", other.records[0].source, message)
    return best


def _by_split(labels: Labels) -> dict[str, list[Record]]:
    """Each image once. One that is listed for training and for scoring is only scored."""
    train, val = ({record.image for record in labels.records if record.split == name} for name in ("train", "val"))
    records = labels.records
    if train and val and train <= val:
        labels.report("shared_image", min(train), "train and val name the same images, which is taken as no split.")
        records = [replace(record, split=None) if record.split != "test" else record for record in records]
    by_image: dict[Path, list[Record]] = defaultdict(list)
    for record in records:
        by_image[record.image].append(record)
    splits: dict[str | None, list[Record]] = defaultdict(list)
    for image in sorted(by_image, key=lambda path: path.parts):
        kept, *others = sorted(by_image[image], key=lambda record: ("val", "test", "train", None).index(record.split))
        splits[kept.split].append(kept)
        for other in others:
            if other.split and other.split != kept.split:
                labels.report("shared_image", image, f"It is listed in {other.split} and in {kept.split}. Used once.")
            elif other.source != kept.source:
                message = f"{kept.source.name} and {other.source.name} both label it. The first is used."
                labels.report("labelled_twice", image, message)

    unplaced = splits.pop(None, [])
    if not splits:
        return {"all": unplaced}
    if "train" not in splits:
        splits["train"] = unplaced
    else:
        for record in unplaced:
            labels.report("no_split", record.image, "It is in none of the data's splits. Left out.")
    return {split: splits[split] for split in SPLITS if split in splits}


def _require_shared_taxa(crops: Dataset, group: str) -> None:
    pairs = {(field.group, int(field.grains.labels[0])) for field in crops.fields}
    if "all" in crops.splits and len(pairs) == len({label for _, label in pairs}):
        raise UserError(
            f"The group '{group}' keeps all crops of a taxon together, so no taxon could be both learnt and scored. "
            "Give no group, or one that names the slide or the sample."
        )


def _nothing_usable(folder: Folder, labels: Labels) -> str:
    if not labels.faults and labels.format == taxon_folders.FORMAT:
        return f"{folder.root} holds no folders of crops. Name the folder that holds a folder for each taxon."
    if not labels.faults:
        hint = f" {_IF_CROPS}" if taxon_folders.image_taxa(folder) else ""
        return (
            f"{folder.root} holds {len(folder.images)} images and no labels for them. Looked for {_LOOKED_FOR}.{hint}"
        )
    first = "".join(f"\n  {folder.name(file) or '.'}: {message}" for _, file, message in labels.faults[:5])
    return f"{folder.root} holds no usable labelled image. Mend these first (of {len(labels.faults)}):{first}"
