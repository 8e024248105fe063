"""What a data set holds, and what is wrong with it. Unlike loading, this decodes every image."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from pollen_lab.core.detections import Detections
from pollen_lab.datasets.fields import Dataset, Field, Problem, grains_per_taxon
from pollen_lab.datasets.groups import clusters, compare_pixels


def survey(dataset: Dataset) -> dict[str, Any]:
    """Plain values, ready for JSON. Counts are of what training would use."""
    paths = [field.path for field in dataset.fields]
    copies, damaged = compare_pixels(paths)
    originals = dict(zip(paths, clusters(len(paths), copies).tolist(), strict=True))
    dataset = dataset.without(damaged)
    problems = [
        *dataset.problems,
        *_across_splits(dataset, originals, "near_duplicate", "It is a copy of"),
        *_across_splits(dataset, {f.path: f.group for f in dataset.fields}, "shared_group", "It is in one group with"),
        *_absent_taxa(dataset),
    ]
    grains = Detections.merge([field.grains for field in dataset.fields])
    return {
        "format": dataset.format,
        "synthetic": dataset.synthetic,
        "composited": dataset.composited,
        **_counts(dataset.fields, dataset.taxa),
        "splits": {name: _counts(fields, dataset.taxa) for name, fields in dataset.splits.items()},
        "box_sizes": {taxon: _spread(grains[grains.labels == index]) for index, taxon in enumerate(dataset.taxa)},
        "problems": [asdict(problem) for problem in problems],
    }


def _counts(fields: list[Field], taxa: list[str]) -> dict[str, Any]:
    return {
        "images": len(fields),
        "empty_images": sum(not len(field.grains) for field in fields),
        "groups": len({field.group for field in fields}),
        "boxes": sum(len(field.grains) for field in fields),
        "classes": dict(zip(taxa, grains_per_taxon(fields, len(taxa)).tolist(), strict=True)),
    }


def _spread(grains: Detections) -> dict[str, float] | None:
    """Of the boxes' longer sides, in pixels."""
    if not len(grains):
        return None
    sides = np.percentile(grains.sizes.max(1), [0, 50, 100]).tolist()
    return {name: round(side, 1) for name, side in zip(("min", "median", "max"), sides, strict=True)}


def _across_splits(dataset: Dataset, keys: dict[Path, Any], kind: str, relation: str) -> Iterator[Problem]:
    """A problem for each field that shares its key with a field of an earlier split."""
    first_with: dict[Any, tuple[str, Field]] = {}
    for split, fields in dataset.splits.items():
        for field in fields:
            other_split, other = first_with.setdefault(keys[field.path], (split, field))
            if other_split != split:
                message = f"{relation} {dataset.name(other.path)} in {other_split}, which flatters the {split} scores."
                yield Problem(kind, dataset.name(field.path), message)


def _absent_taxa(dataset: Dataset) -> Iterator[Problem]:
    if "train" in dataset.splits:
        overall, in_train = (grains_per_taxon(f, len(dataset.taxa)) for f in (dataset.fields, dataset.splits["train"]))
        for index in np.flatnonzero((overall > 0) & (in_train == 0)):
            yield Problem("untrained_taxon", ".", f"'{dataset.taxa[index]}' is scored, but has no grain in train.")
