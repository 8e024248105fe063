"""Crops that someone has sorted into `suitable` and `unsuitable` folders."""

import hashlib
import logging
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from pollen_lab.core.detections import Detections
from pollen_lab.core.errors import UserError
from pollen_lab.datasets.crop_names import VERDICTS, verdict_named
from pollen_lab.datasets.fields import Dataset, Problem

log = logging.getLogger(__name__)


def as_selection(crops: Dataset) -> Dataset:
    """The crops labelled by those two folders, wherever in their paths they stand."""
    verdicts = {
        field.path: next(filter(None, map(verdict_named, reversed(crops.name(field.path).split("/")[:-1]))), None)
        for field in crops.fields
    }
    if missing := [name for name in VERDICTS if name not in verdicts.values()]:
        raise UserError(
            f"{crops.root} has no images in a folder called '{missing[0]}'. "
            "A selector needs crops of single grains in suitable/ and unsuitable/."
        )
    alike: dict[str, list[Path]] = defaultdict(list)
    for path in filter(verdicts.get, verdicts):
        alike[hashlib.sha256(path.read_bytes()).hexdigest()].append(path)
    faults = {path: ("unlabelled", "It is in neither folder.") for path in verdicts if not verdicts[path]}
    for paths in alike.values():
        if len({verdicts[path] for path in paths}) > 1:
            faults |= dict.fromkeys(paths, ("contradiction", "The same image is in both folders."))
    problems = [Problem(kind, crops.name(path), f"{message} Left out.") for path, (kind, message) in faults.items()]
    if problems:
        log.warning("%d image(s) are in both folders or in neither, and are left out.", len(problems))
    splits = {
        name: [
            replace(field, grains=Detections.of(field.grains.boxes, [VERDICTS.index(str(verdicts[field.path]))]))
            for field in split
            if field.path not in faults
        ]
        for name, split in crops.splits.items()
    }
    splits = {name: split for name, split in splits.items() if split}
    return replace(crops, taxa=VERDICTS, splits=splits, problems=crops.problems + problems)
