"""A timm classifier of single grains."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from pollen_lab.models.backbones import timm_models
from pollen_lab.models.detector import Target

LABEL_SMOOTHING = 0.05


class GrainClassifier(nn.Module):
    def __init__(self, backbone: str, num_classes: int, pretrained: bool) -> None:
        super().__init__()
        self.body = timm_models.create(backbone, pretrained, num_classes=num_classes)
        self.normalise = timm_models.Normalisation(self.body.pretrained_cfg)

    def forward(self, images: Tensor) -> Tensor:
        return self.body(self.normalise(images)).float()

    def loss(self, images: Tensor, targets: Sequence[Target]) -> dict[str, Tensor]:
        """Each image shows one grain."""
        labels = torch.cat([target.labels for target in targets])
        return {"cls": nn.functional.cross_entropy(self(images), labels, label_smoothing=LABEL_SMOOTHING)}
