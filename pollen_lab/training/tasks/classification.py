"""Training a classifier: on views of labelled grains, scored on their true boxes."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch

from pollen_lab.augment.plan import AugmentationPlan
from pollen_lab.core.detections import Detections
from pollen_lab.datasets.fields import Dataset, Field
from pollen_lab.evaluation.outcomes import Outcome
from pollen_lab.imaging.reading import read_planes, verified_header
from pollen_lab.inference.card import ClassifierCard
from pollen_lab.inference.classifier import Classifier, SecondStage, load_classifier, save_classifier
from pollen_lab.inference.sightings import Sightings
from pollen_lab.inference.viewing import Viewing
from pollen_lab.models.classifier import GrainClassifier
from pollen_lab.training.fine_tuning import adapted
from pollen_lab.training.grain_views import GrainViews
from pollen_lab.training.settings import RunSettings
from pollen_lab.training.tasks.task import Task


class Classification(Task):
    threshold = 0.0  # every grain gets a name

    def __init__(self, settings: RunSettings, dataset: Dataset) -> None:
        assert settings.classifier
        self.taxa, self.lr_factor = dataset.taxa, settings.classifier.lr_factor
        if settings.init_from:
            parent = load_classifier(settings.init_from)
            backbone = parent.card.backbone
            build = partial(GrainClassifier, backbone, pretrained=False)
            self.network = adapted(parent.network, parent.card.classes, build, self.taxa)
        else:
            backbone = settings.classifier.backbone
            self.network = GrainClassifier(backbone, len(self.taxa), settings.model["pretrained"])
        viewing = self.viewing(dataset, settings.classifier.side)
        self.card = ClassifierCard(
            backbone=backbone,
            classes=self.taxa,
            viewing=viewing,
            um_per_px=dataset.um_per_px,
            synthetic=dataset.synthetic,
        )
        self.description = f"{viewing.side} px views of {viewing.planes} plane(s)"

    def viewing(self, dataset: Dataset, side: int) -> Viewing:
        """Four planes where most images are stacks. Size is shown unless the images are crops of unknown scale."""
        fields = dataset.splits["train"]
        stacks = np.mean([verified_header(field.path).planes > 1 for field in fields]) > 0.5
        large = float(np.percentile(Detections.merge([field.grains for field in fields]).sizes.max(1), 95))
        scaled = dataset.format != "crops" or dataset.um_per_px is not None
        return Viewing(side=side, planes=4 if stacks else 1, large_grain_px=large if scaled else None)

    def samples(self, fields: Sequence[Field], plan: AugmentationPlan | None, seed: int, file: Path) -> GrainViews:
        return GrainViews(fields, self.card.viewing, plan, seed, file)

    def outcomes(self, network: GrainClassifier, device: torch.device, fields: Sequence[Field]) -> list[Outcome]:
        return named_grains(SecondStage(Classifier(self.card, network), device=device), fields)

    def pixels(self, fields: Sequence[Field]) -> float:
        return sum(max(len(field.grains), 1) for field in fields) * self.card.viewing.planes * self.card.viewing.side**2

    def save(self, folder: Path, network: GrainClassifier, threshold: float) -> None:
        save_classifier(folder, Classifier(self.card, network))

    def load(self, folder: Path) -> tuple[GrainClassifier, float]:
        return load_classifier(folder).network, self.threshold


def named_grains(stage: SecondStage, fields: Sequence[Field]) -> list[Outcome]:
    named = (Sightings(f.grains.boxes, stage.probabilities(read_planes(f.path), f.grains.boxes)) for f in fields)
    return [Outcome.of(field, seen) for field, seen in zip(fields, named, strict=True)]
