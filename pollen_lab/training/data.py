"""The data of a run: the user's, or generated slides, split before anything else is done to them."""

import logging
from dataclasses import replace

from pollen_lab.core.errors import UserError
from pollen_lab.datasets.fields import Dataset
from pollen_lab.datasets.loading import load_dataset
from pollen_lab.datasets.splits import training_splits
from pollen_lab.datasets.synthetic import cached_slides
from pollen_lab.training.settings import Data

log = logging.getLogger(__name__)


def training_data(data: Data) -> Dataset:
    if data.root is None:
        log.info("No data.root is given, so this run uses synthetic slides.")
    root = data.root or cached_slides(**data.slides.model_dump())
    dataset = training_splits(load_dataset(root, data.group), data.split_seed, fold=data.fold, folds=data.folds)
    for split in ("train", "val"):
        if not any(len(field.grains) for field in dataset.splits[split]):
            raise UserError(f"The {split} split of {root} has no labelled grain. See `pollen-lab check`.")
    sizes = ", ".join(f"{len(fields)} {split}" for split, fields in dataset.splits.items())
    log.info("Data: %s images and %d taxa, in %s form.", sizes, len(dataset.taxa), dataset.format)
    return replace(dataset, um_per_px=data.um_per_px or dataset.um_per_px)
