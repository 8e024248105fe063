"""A saved grain classifier, and its use as the second stage after a detector."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from pollen_lab.core.files import write_json
from pollen_lab.inference.card import CLASSIFIER_FILE, ClassifierCard, model_folder, read_classifier_card
from pollen_lab.inference.saved import load_weights, save_weights
from pollen_lab.inference.sightings import Sightings
from pollen_lab.inference.torch_network import as_input, best_device, for_inference
from pollen_lab.inference.viewing import mosaic
from pollen_lab.models.classifier import GrainClassifier

WEIGHTS_FILE = "classifier.safetensors"
LEAST_SURENESS = 0.02  # of the detector; fainter boxes are not worth classifying
BATCH = 32


@dataclass(frozen=True)
class Classifier:
    card: ClassifierCard
    network: GrainClassifier


def save_classifier(folder: Path, classifier: Classifier) -> None:
    save_weights(folder / WEIGHTS_FILE, classifier.network)
    write_json(folder / CLASSIFIER_FILE, classifier.card.model_dump())


def load_classifier(path: Path) -> Classifier:
    card = read_classifier_card(path)
    network = GrainClassifier(card.backbone, len(card.classes), pretrained=False)
    load_weights(model_folder(path, CLASSIFIER_FILE) / WEIGHTS_FILE, network)
    return Classifier(card, network.eval())


class SecondStage:
    """Renames a detector's grains. A score is the detector's sureness times the classifier's probability."""

    def __init__(
        self, classifier: Classifier, um_per_px: float | None = None, device: torch.device | None = None
    ) -> None:
        self.device = device or best_device()
        self.network = for_inference(classifier.network, self.device)
        self.card, self.um_per_px = classifier.card, um_per_px

    def __call__(self, planes: np.ndarray, seen: Sightings, um_per_px: float | None = None) -> Sightings:
        seen = seen[seen.scores >= LEAST_SURENESS]
        probabilities = self.probabilities(planes, seen.boxes, um_per_px)[:, : len(self.card.taxa)]  # less Nonpollen
        renamed = Sightings(seen.boxes, seen.taxon_scores.sum(1, keepdims=True).clip(max=1) * probabilities)
        return renamed[np.argsort(-renamed.scores, kind="stable")]

    @torch.no_grad()
    def probabilities(self, planes: np.ndarray, boxes: np.ndarray, um_per_px: float | None = None) -> np.ndarray:
        """(grains, classes), for boxes on (p, h, w, 3) planes."""
        viewing = self.card.viewing_for(um_per_px or self.um_per_px)
        batches = [np.zeros((0, len(self.card.classes)), np.float32)]
        for first in range(0, len(boxes), BATCH):
            pixels = np.stack([mosaic(viewing.views(planes, box)) for box in boxes[first : first + BATCH]])
            batches.append(self.network(as_input(torch.from_numpy(pixels).to(self.device))).softmax(1).cpu().numpy())
        return np.concatenate(batches)
