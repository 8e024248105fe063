"""Pooling and dropping taxa, and adding boxes on debris."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import cv2
import numpy as np

from pollen_lab.core.detections import Detections, box_areas, box_intersection
from pollen_lab.core.taxa import ANY_POLLEN, NONPOLLEN, taxon_key
from pollen_lab.datasets.fields import Dataset, Field
from pollen_lab.imaging.reading import read_image

DEBRIS_TRIALS = 12  # random places tried for each box on debris


def renamed(dataset: Dataset, new_name: Callable[[str], str | None], first: Sequence[str] = ()) -> Dataset:
    """Taxa that get one name become one, and those that get None lose their boxes. The taxa begin with `first`."""
    names = [new_name(taxon) for taxon in dataset.taxa]
    taxa: dict[str, str] = {}
    for name in filter(None, [*first, *names]):
        taxa.setdefault(taxon_key(name), name)
    indices = np.array([list(taxa).index(taxon_key(name)) if name else -1 for name in names], np.int64)

    def relabelled(field: Field) -> Field:
        labels = indices[field.grains.labels]
        kept = np.flatnonzero(labels >= 0).tolist()
        outlines = {new: field.outlines[old] for new, old in enumerate(kept) if old in field.outlines}
        return replace(field, grains=replace(field.grains, labels=labels)[kept], outlines=outlines)

    splits = {name: [relabelled(field) for field in fields] for name, fields in dataset.splits.items()}
    return replace(dataset, taxa=list(taxa.values()), splits=splits)


def is_nonpollen(taxon: str) -> bool:
    return taxon_key(taxon) == taxon_key(NONPOLLEN)


def without_nonpollen(dataset: Dataset) -> Dataset:
    return renamed(dataset, lambda taxon: None if is_nonpollen(taxon) else taxon)


def as_one_taxon(dataset: Dataset) -> Dataset:
    """Every grain is just pollen."""
    return renamed(without_nonpollen(dataset), lambda taxon: ANY_POLLEN, [ANY_POLLEN])


def with_debris_boxes(dataset: Dataset, share: float) -> Dataset:
    """Adds Nonpollen, as the last class, with grain-sized boxes on the busiest places that hold no labelled grain."""
    dataset = renamed(dataset, str, [taxon for taxon in dataset.taxa if not is_nonpollen(taxon)] + [NONPOLLEN])
    sizes = Detections.merge([field.grains for field in dataset.fields]).sizes
    per_field = share * len(sizes) / len(dataset.fields)
    rng = np.random.default_rng(0)

    def with_debris(field: Field) -> Field:
        count = rng.poisson(per_field)
        trial_sizes = np.minimum(rng.choice(sizes, count * DEBRIS_TRIALS), (field.width, field.height))
        corners = rng.random(trial_sizes.shape) * ((field.width, field.height) - trial_sizes)
        boxes = np.hstack([corners, corners + trial_sizes])
        shared = box_intersection(boxes[:, None], field.grains.boxes[None])
        smaller = np.minimum(box_areas(boxes)[:, None], box_areas(field.grains.boxes)[None])
        boxes = boxes[(shared < 0.15 * smaller).all(1)]
        if not len(boxes):
            return field
        grey = cv2.cvtColor(read_image(field.path), cv2.COLOR_RGB2GRAY)
        contrast = [grey[y1 : y2 + 1, x1 : x2 + 1].std() for x1, y1, x2, y2 in boxes.astype(int)]
        boxes = boxes[np.argsort(contrast)[-count:]]
        debris = Detections.of(boxes, [len(dataset.taxa) - 1] * len(boxes))
        return replace(field, grains=Detections.merge([field.grains, debris]))

    return replace(dataset, splits={name: list(map(with_debris, fields)) for name, fields in dataset.splits.items()})
