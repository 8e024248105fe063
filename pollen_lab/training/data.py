"""The data of a run: the user's, or generated slides, split before anything else is done to them."""

import logging
from dataclasses import replace

from pollen_lab.core.errors import UserError, suggestion
from pollen_lab.core.taxa import OTHER, taxon_key
from pollen_lab.datasets.composing import composed_fields
from pollen_lab.datasets.crop_names import BY_SAMPLE, grouped_by_sample
from pollen_lab.datasets.crops import with_grain_boxes
from pollen_lab.datasets.fields import Dataset, grains_per_taxon
from pollen_lab.datasets.groups import read_each
from pollen_lab.datasets.loading import load_dataset, without_undecodable
from pollen_lab.datasets.outlined import load_outlines
from pollen_lab.datasets.relabelling import as_one_taxon, is_nonpollen, renamed, with_debris_boxes, without_nonpollen
from pollen_lab.datasets.selections import as_selection
from pollen_lab.datasets.splits import training_splits
from pollen_lab.datasets.synthetic import cached_slides
from pollen_lab.datasets.synthetic.crops import cached_crops
from pollen_lab.training.settings import Data, Outline, RunSettings

log = logging.getLogger(__name__)

SHOWN_SAMPLES = 8


def split_data(data: Data) -> Dataset:
    if data.root is None:
        log.info("No data.root is given, so this run uses synthetic slides.")
    root = data.root or cached_slides(**data.slides.model_dump())
    return _split(load_dataset(root, _pattern(data), crops=data.crops), data)


def _pattern(data: Data) -> str | None:
    return None if data.group == BY_SAMPLE else data.group


def _split(dataset: Dataset, data: Data) -> Dataset:
    """Each image is decoded once: those that we split are, to find copies, and the others here."""
    dataset = grouped_by_sample(dataset) if data.group == BY_SAMPLE else dataset
    if data.fold is None and {"train", "val"} <= dataset.splits.keys():
        split = training_splits(without_undecodable(dataset), data.split_seed)
    else:
        split = training_splits(dataset, data.split_seed, fold=data.fold, folds=data.folds)
        split = split.without(read_each([field.path for field in split.splits.get("test", [])], len)[1])
        for problem in split.problems[len(dataset.problems) :]:
            log.warning("%s: %s", dataset.root / problem.file, problem.message)
    if data.group == BY_SAMPLE:
        held_out = sorted({field.group for field in split.splits["val"]})
        shown = "; ".join(held_out[:SHOWN_SAMPLES]) + ("; …" if len(held_out) > SHOWN_SAMPLES else "")
        log.info("Validating on %d of %d samples: %s", len(held_out), len({f.group for f in split.fields}), shown)
    return replace(split, um_per_px=data.um_per_px or split.um_per_px)


def outline_data(data: Data, outline: Outline) -> Dataset:
    if data.root:
        return _split(load_outlines(data.root, _pattern(data)), data)
    log.info("No data.root is given, so this run learns from generated grains.")
    scored = load_outlines(cached_crops(outline.scored_grains, data.split_seed))
    return replace(scored, splits={"train": []} | scored.splits)


def source_data(settings: RunSettings) -> Dataset:
    """The images as they are labelled, in this run's splits."""
    if settings.outline:
        return outline_data(settings.data, settings.outline)
    return _selections(settings.data) if settings.task.name == "selector" else split_data(settings.data)


def task_data(source: Dataset, settings: RunSettings) -> Dataset:
    """The splits, with the classes that this run learns."""
    if settings.outline and settings.data.root is None:
        return source
    dataset = _for_detector(source, settings) if settings.task.name == "detector" else source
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


def _for_detector(dataset: Dataset, settings: RunSettings) -> Dataset:
    """Labelled fields. From crops, they are composed."""
    data = settings.data
    if dataset.format == "crops":
        composed = composed_fields(dataset, data.backgrounds, data.crop_scale, data.composed_fields, data.split_seed)
        um_per_px = dataset.um_per_px and dataset.um_per_px / data.crop_scale
        dataset = replace(load_dataset(composed), problems=dataset.problems, um_per_px=um_per_px)
    if data.one_taxon:
        return as_one_taxon(dataset)
    return without_nonpollen(dataset) if settings.classifier else dataset


def _selections(data: Data) -> Dataset:
    if data.root is None:
        raise UserError("A selector learns from your choices. Give data.root, a folder with suitable/ and unsuitable/.")
    dataset = with_grain_boxes(_split(as_selection(load_dataset(data.root, _pattern(data), crops=True)), data))
    if not grains_per_taxon(dataset.splits.get("train", []), len(dataset.taxa)).all():
        raise UserError(f"Only one kind of crop in {data.root} is left to train on. Add both kinds from more samples.")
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
