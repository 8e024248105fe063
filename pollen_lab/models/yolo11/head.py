"""The anchor-free head. Each cell scores the classes, and gives its distance to a box's sides as a distribution."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from pollen_lab.models.blocks import ConvBlock

BINS = 16  # a side lies 0 to 15 strides from the cell's centre
GRAIN_PRIOR = 0.01  # the sum of a cell's class probabilities before training
BIN_PRIOR_SLOPE = -0.4  # untrained sides lie 2 strides away, so that boxes overlap grains well from the first step


class Cells(NamedTuple):
    """The head's output for the cells of all levels. Logits keep the precision they were computed in."""

    side_logits: Tensor  # (batch, cells, 4, BINS): left, top, right, bottom
    class_logits: Tensor  # (batch, cells, classes)
    centres: Tensor  # (cells, 2) in pixels
    strides: Tensor  # (cells, 1)


def decode(side_logits: Tensor, centres: Tensor, strides: Tensor) -> Tensor:
    """Float32 xyxy boxes from the expected distances. A product and a sum, as autocast would round a matmul."""
    bins = torch.arange(BINS, dtype=torch.float32, device=side_logits.device)
    distances = (side_logits.float().softmax(-1) * bins).sum(-1) * strides
    return torch.cat([centres - distances[..., :2], centres + distances[..., 2:]], -1)


class Head(nn.Module):
    def __init__(self, channels: Sequence[int], strides: Sequence[int], num_classes: int) -> None:
        super().__init__()
        self.strides = tuple(strides)
        side_width = max(4 * BINS, channels[0] // 4)
        class_width = max(channels[0], min(num_classes, 100))
        self.sides = nn.ModuleList(_side_branch(level, side_width) for level in channels)
        self.classes = nn.ModuleList(_class_branch(level, class_width, num_classes) for level in channels)

    def forward(self, maps: Sequence[Tensor]) -> Cells:
        centres = [cell_centres(x, stride) for x, stride in zip(maps, self.strides, strict=True)]
        strides = [torch.full_like(xy[:, :1], stride) for xy, stride in zip(centres, self.strides, strict=True)]
        return Cells(
            side_logits=_by_cell(self.sides, maps).unflatten(2, (4, BINS)),
            class_logits=_by_cell(self.classes, maps),
            centres=torch.cat(centres),
            strides=torch.cat(strides),
        )


def side_predictor(width: int) -> nn.Module:
    layer = nn.Conv2d(width, 4 * BINS, 1)
    layer.bias = nn.Parameter(BIN_PRIOR_SLOPE * torch.arange(BINS).repeat(4))
    return layer


def _side_branch(channels: int, width: int) -> nn.Module:
    last = side_predictor(width)
    return nn.Sequential(ConvBlock(channels, width, 3), ConvBlock(width, width, 3), last)


def _class_branch(channels: int, width: int, num_classes: int) -> nn.Module:
    last = nn.Conv2d(width, num_classes, 1)
    last.bias = nn.Parameter(torch.full((num_classes,), math.log(GRAIN_PRIOR / num_classes)))
    return nn.Sequential(
        ConvBlock(channels, channels, 3, groups=channels),
        ConvBlock(channels, width),
        ConvBlock(width, width, 3, groups=width),
        ConvBlock(width, width),
        last,
    )


def _by_cell(branches: nn.ModuleList, maps: Sequence[Tensor]) -> Tensor:
    return torch.cat([branch(x).permute(0, 2, 3, 1).flatten(1, 2) for branch, x in zip(branches, maps, strict=True)], 1)


def cell_centres(x: Tensor, stride: int) -> Tensor:
    rows, columns = (torch.arange(side, dtype=torch.float32, device=x.device) for side in x.shape[2:])
    ys, xs = torch.meshgrid(rows, columns, indexing="ij")
    return (torch.stack([xs, ys], -1).flatten(0, 1) + 0.5) * stride
