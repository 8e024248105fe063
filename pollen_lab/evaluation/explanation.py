"""Explains the grains of an image, and measures whether the maps mean anything."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from pollen_lab.core.detections import Detections
from pollen_lab.core.errors import UserError, suggestion
from pollen_lab.core.taxa import taxon_key
from pollen_lab.evaluation.grad_cam import Explainer, HeatMap, field_heat
from pollen_lab.inference.saved import Model
from pollen_lab.models.detector import Detector


@dataclass(frozen=True)
class Explanation:
    image: np.ndarray
    grains: Detections  # as predicted, surest first
    maps: list[HeatMap]  # one per grain
    heat: np.ndarray  # of the whole field, at the model's scale

    def shares_inside(self, boxes: np.ndarray) -> tuple[float | None, float]:
        """The share of the heat, and of the area, that lies in the boxes. A blind map gives two equal shares."""
        inside = np.zeros(self.heat.shape, bool)
        for x1, y1, x2, y2 in (boxes * self.heat.shape[1] / self.image.shape[1]).round().astype(int):
            inside[y1:y2, x1:x2] = True
        return float(self.heat[inside].sum() / self.heat.sum()) if self.heat.any() else None, float(inside.mean())


@dataclass(frozen=True)
class ModelExplainer:
    model: Model
    method: str = "gradcam"
    device: torch.device | None = None

    def __call__(self, image: np.ndarray, grains: Detections, rival: str | None = None) -> Explanation:
        """Maps for the grains' own taxa, or for a rival taxon at each of them."""
        asked = replace(grains, labels=np.full(len(grains), self.taxon_index(rival))) if rival else grains
        return replace(self._explained(self._trained, image, asked), grains=grains)

    def likeness_to_random(self, explanation: Explanation) -> float:
        """The correlation with the field map of the same network after its weights were shuffled. Near 0 is good."""
        asked = replace(explanation.grains, labels=np.array([m.taxon for m in explanation.maps], np.int64))
        heats = explanation.heat.ravel(), self._explained(self._shuffled, explanation.image, asked).heat.ravel()
        return float(np.corrcoef(heats)[0, 1]) if all(np.ptp(heat) > 0 for heat in heats) else 0.0

    def taxon_index(self, name: str) -> int:
        keys = [taxon_key(taxon) for taxon in self.model.card.taxa]
        if taxon_key(name) not in keys:
            raise UserError(f"The model has no taxon '{name}'. {suggestion(name, self.model.card.taxa)}")
        return keys.index(taxon_key(name))

    def _explained(self, explainer: Explainer, image: np.ndarray, grains: Detections) -> Explanation:
        maps = explainer(image, grains)
        return Explanation(
            image, grains, maps, field_heat(maps, image.shape[1], image.shape[0], explainer.framing.scale)
        )

    @cached_property
    def _trained(self) -> Explainer:
        return Explainer(self.model.detector, self.model.card.framing, self.method, self.device)

    @cached_property
    def _shuffled(self) -> Explainer:
        explainer = Explainer(self.model.detector, self.model.card.framing, self.method, self.device)
        _shuffle_weights(explainer.detector)
        return explainer


def _shuffle_weights(detector: Detector) -> None:
    """Keeps each layer's distribution of weights, so activations stay in range, and loses all that was learned."""
    generator = torch.Generator().manual_seed(0)
    for weight in detector.parameters():
        if weight.ndim > 1:
            weight.copy_(weight.flatten()[torch.randperm(weight.numel(), generator=generator)].view(weight.shape))


def grains_to_explain(found: Detections, threshold: float) -> Detections:
    """Those above the model's threshold, or else its best guess, so that even a weak model can be looked into."""
    return found[: max(1, int((found.scores >= threshold).sum()))]
