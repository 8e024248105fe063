"""One hash that tells whether two runs saw the same data."""

import hashlib
import json

from pollen_lab.datasets.fields import Dataset, Field


def fingerprint(dataset: Dataset) -> str:
    """Follows image contents, labels and split membership, but not the names or the place of the files."""
    splits = {name: sorted(_digest(field, dataset.taxa) for field in split) for name, split in dataset.splits.items()}
    return hashlib.sha256(json.dumps(splits, sort_keys=True).encode()).hexdigest()


def _digest(field: Field, taxa: list[str]) -> str:
    with field.path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    digest.update(json.dumps([taxa[label] for label in field.grains.labels]).encode())
    for points in (field.grains.boxes, *field.outlines.values()):
        digest.update(points.astype("<f4").tobytes())
    return digest.hexdigest()
