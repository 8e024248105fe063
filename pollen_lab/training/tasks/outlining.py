"""Training an outline model: on labelled or generated grains, scored as `measure` will use it."""

import logging
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch

from pollen_lab.augment.plan import AugmentationPlan
from pollen_lab.datasets.fields import Dataset, Field
from pollen_lab.inference.card import OutlineCard
from pollen_lab.inference.outline import OutlineModel, load_outline_model, save_outline_model
from pollen_lab.inference.views_in_torch import TorchViews
from pollen_lab.models.outline import OutlineNetwork, build_outline_network
from pollen_lab.morphometry import scoring
from pollen_lab.morphometry.outlining import Outliner
from pollen_lab.training.callbacks import History
from pollen_lab.training.learner import Learner
from pollen_lab.training.outline_views import GeneratedViews, OutlineViews
from pollen_lab.training.samples import Samples
from pollen_lab.training.settings import RunSettings
from pollen_lab.training.tasks.task import Task

log = logging.getLogger(__name__)


class Outlining(Task):
    headline = scoring.OUTLINE_HEADLINE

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

    def pixels(self, fields: Sequence[Field]) -> float:
        return sum(len(field.grains) for field in fields) * (1 + self.card.turns) * self.card.side**2

    def save(self, folder: Path, network: OutlineNetwork, threshold: float) -> None:
        save_outline_model(folder, OutlineModel(self.card, network))

    def load(self, folder: Path) -> tuple[OutlineNetwork, float]:
        return load_outline_model(folder).network, 0.0

    def write_results(self, folder: Path, outcomes: Mapping[str, Any], threshold: float, dataset: Dataset) -> None:
        scoring.write_outline_results(folder, outcomes, dataset)


class OutlineHistory(History):
    """Keeps the model with the best Dice, where the other tasks go by their boxes."""

    @property
    def validated(self) -> list[dict[str, float]]:
        return [row for row in self.rows if "val/dice" in row]

    def _validate(self, trainer: pl.Trainer, learner: Learner) -> dict[str, float]:
        task, start = self.validation.task, time.time()
        outcomes: list[Any] = self.validation.outcomes(learner.trained, trainer)
        scores = scoring.outline_scores(outcomes)
        if trainer.is_global_zero:
            log.info("step %d, validation: %s", learner.step, scoring.headline(scores, task.headline))
            if all(scores["dice"] >= row["val/dice"] for row in self.validated):
                task.save(self.folder.model, learner.trained, 0.0)
                self.best_outcomes = outcomes
        losses = self.validation.losses(learner.trained, learner.device)
        learner.budget.validation_seconds = time.time() - start
        return {f"val/{name}": scores[name] for name in task.headline} | {f"val_loss/{k}": v for k, v in losses.items()}
