"""A folder of reference crops as a data set, in which each image is a field with one grain."""

from dataclasses import replace

import numpy as np

from pollen_lab.core.detections import Detections
from pollen_lab.datasets.fields import Dataset, Field
from pollen_lab.datasets.grain_outline import grain_outline as grain_outline
from pollen_lab.imaging.reading import ImageError, read_image


def with_grain_boxes(dataset: Dataset) -> Dataset:
    """Gives each crop the outline of its grain, and narrows its box to that."""
    damaged = {}

    def narrowed(field: Field) -> Field:
        try:
            outline = grain_outline(read_image(field.path))
        except ImageError as error:
            damaged[field.path] = error
            return field
        box = np.concatenate([outline.min(0), outline.max(0)])
        return replace(field, grains=Detections.of(box, field.grains.labels), outlines={0: outline})

    splits = {name: [narrowed(field) for field in split] for name, split in dataset.splits.items()}
    return replace(dataset, splits=splits).without(damaged)
