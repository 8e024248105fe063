"""Training an outline model: on labelled or generated grains, scored as `measure` will use it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from pollen_lab.augment.plan import AugmentationPlan
from pollen_lab.datasets.fields import Dataset, Field
from pollen_lab.inference.card import OutlineCard
from pollen_lab.inference.outline import OutlineModel, load_outline_model, save_outline_model
from pollen_lab.inference.views_in_torch import TorchViews
from pollen_lab.models.outline import OutlineNetwork, build_outline_network
from pollen_lab.morphometry import scoring
from pollen_lab.morphometry.outlining import Outliner, views_per_grain
from pollen_lab.training.outline_views import GeneratedViews, OutlineViews
from pollen_lab.training.samples import Samples
from pollen_lab.training.settings import RunSettings
from pollen_lab.training.tasks.task import Task


class Outlining(Task):
    headline = followed = scoring.OUTLINE_HEADLINE
    best_by = "dice"

    def __init__(self, settings: RunSettings, dataset: Dataset) -> None:
        assert settings.outline
        self.taxa, own = dataset.taxa, settings.outline
        if settings.init_from:
            parent = load_outline_model(settings.init_from)
            self.network, self.card = parent.network, parent.card.model_copy(update={"synthetic": dataset.synthetic})
        else:
            self.network = build_outline_network(own.backbone, settings.model["pretrained"])
            self.card = OutlineCard(backbone=own.backbone, side=own.side, turns=own.turns, synthetic=dataset.synthetic)
        self.description = f"{self.card.side} px views"

    def samples(self, fields: Sequence[Field], plan: AugmentationPlan | None, seed: int, file: Path) -> Samples:
        return (
            OutlineViews(fields, self.card.side, plan, seed, file) if fields else GeneratedViews(self.card.side, seed)
        )

    def outcomes(self, network: OutlineNetwork, device: torch.device, fields: Sequence[Field]) -> list[Any]:
        return scoring.outline_outcomes(Outliner(self.card, TorchViews(network, device)), fields)

    def scores(self, outcomes: Sequence[Any]) -> dict[str, Any]:
        return scoring.outline_scores(outcomes) | {"threshold": 0.0}

    def pixels(self, fields: Sequence[Field]) -> float:
        return sum(len(field.grains) for field in fields) * views_per_grain(self.card.turns) * self.card.side**2

    def save(self, folder: Path, network: OutlineNetwork, threshold: float) -> None:
        save_outline_model(folder, OutlineModel(self.card, network))

    def load(self, folder: Path) -> tuple[OutlineNetwork, float]:
        return load_outline_model(folder).network, 0.0

    def write_results(self, folder: Path, outcomes: Mapping[str, Any], threshold: float, dataset: Dataset) -> None:
        scoring.write_outline_results(folder, outcomes, dataset)
