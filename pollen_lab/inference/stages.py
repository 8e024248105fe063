"""Finds the classifier that follows a detector, if one does."""

from pathlib import Path
from typing import Protocol

import numpy as np

from pollen_lab.inference.card import CLASSIFIER_FILE, ModelCard, model_folder, read_card, read_classifier_card
from pollen_lab.inference.sightings import Sightings


class Renamer(Protocol):
    """A second stage: names anew the grains seen in (p, h, w, 3) planes of the given resolution."""

    def __call__(self, planes: np.ndarray, seen: Sightings, um_per_px: float | None = None) -> Sightings: ...


def classifier_folder(model: Path, classifier: Path | None = None) -> Path | None:
    """The given classifier, or else the one saved with the detector."""
    if classifier:
        return model_folder(classifier, CLASSIFIER_FILE)
    return model_folder(model) if (model_folder(model) / CLASSIFIER_FILE).is_file() else None


def joint_card(model: Path, classifier: Path | None = None) -> ModelCard:
    """The model's card, with the taxa and the threshold of its last stage."""
    card, folder = read_card(model), classifier_folder(model, classifier)
    return read_classifier_card(folder).after(card) if folder else card


def open_second_stage(model: Path, classifier: Path | None, um_per_px: float | None = None) -> Renamer | None:
    """`um_per_px` holds for the calls that give none."""
    folder = classifier_folder(model, classifier)
    if folder is None:
        return None
    from pollen_lab.inference.classifier import SecondStage, load_classifier  # needs torch

    return SecondStage(load_classifier(folder), um_per_px)
