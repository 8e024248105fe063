"""Scores a saved selector, outline model or lone classifier on labelled data."""

import logging
from pathlib import Path

from pollen_lab.core.errors import UserError, suggestion
from pollen_lab.core.files import read_json
from pollen_lab.core.taxa import OTHER, taxon_key
from pollen_lab.datasets.crop_names import VERDICTS, grouped_by_sample
from pollen_lab.datasets.crops import with_grain_boxes
from pollen_lab.datasets.fields import Dataset, Field
from pollen_lab.datasets.fingerprint import fingerprint
from pollen_lab.datasets.loading import load_dataset, without_undecodable
from pollen_lab.datasets.outlined import load_outlines
from pollen_lab.datasets.relabelling import renamed
from pollen_lab.datasets.selections import as_selection
from pollen_lab.evaluation.results import write_results
from pollen_lab.inference.card import OUTLINE_FILE, read_classifier_card, read_outline_card
from pollen_lab.inference.classifier import SecondStage, load_classifier
from pollen_lab.inference.views_in_torch import TorchViews
from pollen_lab.morphometry import scoring
from pollen_lab.morphometry.outlining import Outliner
from pollen_lab.morphometry.selecting import Selector
from pollen_lab.training.data import source_data, task_data
from pollen_lab.training.run import run_data
from pollen_lab.training.run_folder import RunFolder
from pollen_lab.training.settings import RunSettings
from pollen_lab.training.tasks.classification import named_grains

log = logging.getLogger(__name__)


def as_in_training(own: RunSettings) -> Dataset:
    """The run's data, unless it is now split otherwise: `val` would then hold images that were trained on."""
    dataset, then = source_data(own), read_json(RunFolder(own.run_dir).record)["data_fingerprint"]
    if dataset.split_by_us and fingerprint(run_data(dataset, own)) != then:
        raise UserError(
            f"The images or labels in {dataset.root} have changed since the run, or this release splits them "
            "otherwise. Put the images to score into a folder of their own."
        )
    return dataset


def score_grain_model(
    card_file: Path, data: Path, split: str | None, out: Path, um_per_px: float | None, own: RunSettings | None
) -> None:
    """`own` are the settings of the run, if it was trained on this data: `train` and `val` are then its splits."""
    as_trained = task_data(as_in_training(own), own) if own and split in ("train", "val") else None
    if card_file.name == OUTLINE_FILE:
        dataset = as_trained or without_undecodable(load_outlines(data))
        split, fields = _chosen(dataset, split)
        outliner = Outliner(read_outline_card(card_file), TorchViews.of(card_file))
        scoring.write_outline_results(out, {split: scoring.outline_outcomes(outliner, fields)}, dataset)
    elif (card := read_classifier_card(card_file)).classes == VERDICTS:
        dataset = as_trained or with_grain_boxes(grouped_by_sample(as_selection(load_dataset(data, crops=True))))
        split, fields = _chosen(dataset, split)
        outcomes = scoring.selector_outcomes(Selector(card, TorchViews.of(card_file)), fields)
        scoring.write_selector_results(out, {split: outcomes}, dataset)
    else:
        dataset = _in_classes(as_trained or _grains(data, own), card.classes)
        split, fields = _chosen(dataset, split)
        stage = SecondStage(load_classifier(card_file), um_per_px or dataset.um_per_px)
        write_results(out, {split: named_grains(stage, fields)}, 0.0, dataset)


def _chosen(dataset: Dataset, split: str | None) -> tuple[str, list[Field]]:
    choices = {"all": dataset.fields} | dataset.splits
    split = split or next(name for name in ("test", "val", "all") if name in choices)
    if not choices.get(split):
        raise UserError(f"{dataset.root} has no readable image in a split '{split}'. {suggestion(split, choices)}")
    return split, choices[split]


def _grains(data: Path, own: RunSettings | None) -> Dataset:
    dataset = load_dataset(data, crops=own.data.crops if own else None)
    return with_grain_boxes(dataset) if dataset.format == "crops" else without_undecodable(dataset)


def _in_classes(dataset: Dataset, classes: list[str]) -> Dataset:
    """A taxon that the classifier never learned is Other if it has that class, and else is left out."""
    unknown = [taxon for taxon in dataset.taxa if taxon_key(taxon) not in map(taxon_key, classes)]
    stand_in = OTHER if OTHER in classes else None
    if unknown == dataset.taxa:
        raise UserError(f"The data's taxa ({', '.join(unknown)}) include none of the model's ({', '.join(classes)}).")
    if unknown:
        log.warning("The model does not know %s; they are %s.", ", ".join(unknown), stand_in or "left out")
    return renamed(dataset, lambda taxon: stand_in if taxon in unknown else taxon, classes)
