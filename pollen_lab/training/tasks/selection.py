"""Training a selector: a classifier of suitable and unsuitable grains, scored as `measure` will use it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from pollen_lab.augment.plan import AugmentationPlan
from pollen_lab.core.detections import Detections
from pollen_lab.datasets.fields import Dataset, Field
from pollen_lab.evaluation.outcomes import Outcome
from pollen_lab.imaging.reading import read_image
from pollen_lab.inference.viewing import Viewing
from pollen_lab.inference.views_in_torch import TorchViews
from pollen_lab.models.classifier import GrainClassifier
from pollen_lab.models.rescaling import rescale_convolutions
from pollen_lab.morphometry.scoring import SELECTOR_HEADLINE, selector_outcomes, write_selector_results
from pollen_lab.morphometry.selecting import TURNS, FramedViewing, Selector, box_in_crop
from pollen_lab.training.grain_views import GrainViews
from pollen_lab.training.settings import RunSettings
from pollen_lab.training.tasks.classification import Classification


class Selection(Classification):
    headline = SELECTOR_HEADLINE

    def __init__(self, settings: RunSettings, dataset: Dataset) -> None:
        super().__init__(settings, dataset)
        rescale_convolutions(self.network)

    def viewing(self, dataset: Dataset, side: int) -> Viewing:
        """Every grain at one size, so that the choice favours no size."""
        return FramedViewing(side=side, planes=1, large_grain_px=None)

    def samples(self, fields: Sequence[Field], plan: AugmentationPlan | None, seed: int, file: Path) -> GrainViews:
        boxed = [replace(f, grains=Detections.of(box_in_crop(read_image(f.path)), f.grains.labels)) for f in fields]
        return super().samples(boxed, plan, seed, file)

    def outcomes(self, network: GrainClassifier, device: torch.device, fields: Sequence[Field]) -> list[Outcome]:
        return selector_outcomes(Selector(self.card, TorchViews(network, device)), fields)

    def pixels(self, fields: Sequence[Field]) -> float:
        return TURNS * super().pixels(fields)

    def write_results(self, folder: Path, outcomes: Mapping[str, Any], threshold: float, dataset: Dataset) -> None:
        write_selector_results(folder, outcomes, dataset)
