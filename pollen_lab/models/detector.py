"""What every detector and backbone provides, so that no other code asks which one it holds."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor, nn


class Target(NamedTuple):
    """The grains of one training image; there may be none."""

    boxes: Tensor  # (n, 4) float32 xyxy in pixels
    labels: Tensor  # (n,) int64


class Candidates(NamedTuple):
    """Every box that a detector considers, before thresholds and suppression."""

    boxes: Tensor  # (batch, n, 4) float32 xyxy in pixels
    scores: Tensor  # (batch, n, classes) float32 in [0, 1], differentiable


class Detector(nn.Module, ABC):
    """Takes (batch, 3, height, width) RGB images in [0, 1], whose sides are multiples of `size_multiple`."""

    size_multiple: int = 32
    takes_larger_tiles: bool = True  # whether it predicts well on tiles larger than the windows it was trained on
    widest_grain_px: float = math.inf  # that it can box
    takes_whole_boxes: bool = False  # whether a grain that a window cuts keeps its box, which then reaches outside
    votes_on_boxes: bool = False  # after suppression; the papers' models don't

    @abstractmethod
    def loss(self, images: Tensor, targets: Sequence[Target]) -> dict[str, Tensor]:
        """Named, weighted terms, averaged over the batch. Training minimises their sum. Works in eval mode too."""

    @abstractmethod
    def predict(self, images: Tensor) -> Candidates:
        """Called in eval mode."""

    @abstractmethod
    def feature_layers(self) -> list[nn.Module]:
        """The modules whose output maps feed the head, finest first. Grad-CAM looks at these."""


class Backbone(nn.Module):
    """Its `forward` returns a list of feature maps with these channels and strides, finest first."""

    channels: Sequence[int]
    strides: Sequence[int]
