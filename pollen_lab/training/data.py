"""The data of a run: the user's, or generated slides, split before anything else is done to them."""

import logging
from dataclasses import replace

from pollen_lab.core.errors import UserError, suggestion
from pollen_lab.core.taxa import ANY_POLLEN, OTHER, taxon_key
from pollen_lab.datasets.composing import composed_fields
from pollen_lab.datasets.crops import with_grain_boxes
from pollen_lab.datasets.fields import Dataset
from pollen_lab.datasets.loading import load_dataset, without_undecodable
from pollen_lab.datasets.relabelling import is_nonpollen, renamed, with_debris_boxes
from pollen_lab.datasets.splits import training_splits
from pollen_lab.datasets.synthetic import cached_slides
from pollen_lab.training.settings import Data, RunSettings

log = logging.getLogger(__name__)


def split_data(data: Data) -> Dataset:
    if data.root is None:
        log.info("No data.root is given, so this run uses synthetic slides.")
    dataset = load_dataset(data.root or cached_slides(**data.slides.model_dump()), data.group, crops=data.crops)
    dataset = training_splits(without_undecodable(dataset), data.split_seed, fold=data.fold, folds=data.folds)
    return replace(dataset, um_per_px=data.um_per_px or dataset.um_per_px)


def training_data(data: Data) -> Dataset:
    """Labelled fields for a detector. From crops, they are composed."""
    dataset = split_data(data)
    if dataset.format == "crops":
        composed = composed_fields(dataset, data.backgrounds, data.crop_scale, data.composed_fields, data.split_seed)
        um_per_px = dataset.um_per_px and dataset.um_per_px / data.crop_scale
        dataset = replace(load_dataset(composed), problems=dataset.problems, um_per_px=um_per_px)
    return dataset


def task_data(settings: RunSettings) -> Dataset:
    """The splits, with the classes that this run learns."""
    if settings.task.name == "detector":
        dataset = training_data(settings.data)
        if settings.classifier or settings.data.one_taxon:
            dataset = renamed(dataset, lambda taxon: None if is_nonpollen(taxon) else taxon)
        if settings.data.one_taxon:
            dataset = renamed(dataset, lambda taxon: ANY_POLLEN)
    else:
        dataset = split_data(settings.data)
    if settings.classifier:
        dataset = _with_other(dataset, settings.classifier.other)
    if settings.classifier and settings.task.name == "classifier":
        dataset = _for_classifier(dataset, settings.classifier.nonpollen_share)
    for split in ("train", "val"):
        if not any(len(field.grains) for field in dataset.splits[split]):
            raise UserError(f"The {split} split of {dataset.root} has no labelled grain. See `pollen-lab check`.")
    sizes = ", ".join(f"{len(fields)} {split}" for split, fields in dataset.splits.items())
    log.info("Data: %s images and %d classes, in %s form.", sizes, len(dataset.taxa), dataset.format)
    return dataset


def _with_other(dataset: Dataset, other: list[str]) -> Dataset:
    for taxon in other:
        if taxon_key(taxon) not in map(taxon_key, dataset.taxa):
            raise UserError(f"classifier.other: the data has no taxon '{taxon}'. {suggestion(taxon, dataset.taxa)}")
    return renamed(dataset, lambda taxon: OTHER if taxon_key(taxon) in map(taxon_key, other) else taxon)


def _for_classifier(dataset: Dataset, nonpollen_share: float) -> Dataset:
    """Nonpollen comes last. Crops bring their own, if any; fields have debris between their grains."""
    if dataset.format != "crops":
        return with_debris_boxes(dataset, nonpollen_share)
    if len(dataset.taxa) < 2:
        raise UserError(f"{dataset.root} has crops of one class only. A classifier needs a folder for each of two.")
    return renamed(with_grain_boxes(dataset), str, [taxon for taxon in dataset.taxa if not is_nonpollen(taxon)])
