"""What the training loop needs to know about a kind of model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from pollen_lab.augment.plan import AugmentationPlan
from pollen_lab.datasets.fields import Dataset, Field
from pollen_lab.evaluation.metrics import HEADLINE, score
from pollen_lab.evaluation.outcomes import Outcome
from pollen_lab.evaluation.results import write_results
from pollen_lab.training.samples import Samples


class Task(ABC):
    network: Any  # a torch module with `loss(images, targets)`; the methods below take it or its average
    taxa: list[str]
    description: str  # of the samples, for the log
    lr_factor: float = 1.0
    threshold: float | None = None  # the confidence to score at; None: the best on validation
    headline: Sequence[str] = HEADLINE  # the keys of metrics.json that sum it up
    followed: Sequence[str] = HEADLINE  # the scores that each validation records
    best_by: str = "map50_95"  # the one of them that chooses the model to keep

    @abstractmethod
    def samples(self, fields: Sequence[Field], plan: AugmentationPlan | None, seed: int, file: Path) -> Samples:
        """`file` is a place for their decoded pixels."""

    @abstractmethod
    def outcomes(self, network: Any, device: torch.device, fields: Sequence[Field]) -> list[Outcome]: ...

    def scores(self, outcomes: Sequence[Any]) -> dict[str, Any]:
        """A validation's, with the `threshold` that they hold for."""
        return score(outcomes, self.taxa, self.threshold)

    @abstractmethod
    def pixels(self, fields: Sequence[Field]) -> float:
        """How many the network sees in scoring the fields."""

    @abstractmethod
    def save(self, folder: Path, network: Any, threshold: float) -> None: ...

    @abstractmethod
    def load(self, folder: Path) -> tuple[Any, float]:
        """The network and threshold that `save` wrote."""

    def write_results(self, folder: Path, outcomes: Mapping[str, Any], threshold: float, dataset: Dataset) -> None:
        """metrics.json and what goes with it, from each split's outcomes."""
        write_results(folder, outcomes, threshold, dataset)
