"""The anchors of YOLOv4 and YOLOv7. A slot is one anchor in one cell; slots run by level, row, column and anchor."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from pollen_lab.models.blocks import every_combination
from pollen_lab.models.detector import Candidates

STRIDES = (8, 16, 32)
ANCHORS_PER_CELL = 3
ANCHOR_SIZES_PX = ((12, 16), (19, 36), (40, 28), (36, 75), (76, 55), (72, 146), (142, 110), (192, 243), (459, 401))
OBJECTNESS = 4  # a slot's logits: x, y, width, height, objectness, then the classes
CLASSES = slice(OBJECTNESS + 1, None)


class Grid:
    """The slots of one input size."""

    def __init__(self, images: Tensor) -> None:
        height, width = images.shape[-2:]
        device = images.device
        self.anchor_sizes = torch.tensor(ANCHOR_SIZES_PX, dtype=torch.float32, device=device)
        self.anchor_strides = torch.tensor(STRIDES, device=device).repeat_interleave(ANCHORS_PER_CELL)
        self._extents = torch.tensor([width, height], device=device) // self.anchor_strides[:, None]

        places, firsts, count = [], [], 0
        for level, stride in enumerate(STRIDES):
            anchors = torch.arange(ANCHORS_PER_CELL) + level * ANCHORS_PER_CELL
            places.append(every_combination(torch.arange(height // stride), torch.arange(width // stride), anchors))
            firsts.append(count + torch.arange(ANCHORS_PER_CELL))
            count += places[-1].shape[0]
        self._first_slots = torch.cat(firsts).to(device)

        rows, columns, anchors = torch.cat(places).to(device).unbind(1)
        self.cells = torch.stack([columns, rows], 1)
        self.levels = anchors // ANCHORS_PER_CELL
        self.sizes = self.anchor_sizes[anchors]
        self.strides = self.anchor_strides[anchors, None]

    def slots_at(self, points: Tensor) -> Tensor:
        """For (..., 9, 2) xy pixels, one point per anchor, the (..., 9) slots of the nearest cells."""
        cells = (points / self.anchor_strides[:, None]).long().clamp(min=0).minimum(self._extents - 1)
        return self._first_slots + (cells[..., 1] * self._extents[:, 0] + cells[..., 0]) * ANCHORS_PER_CELL

    def boxes(self, offsets: Tensor, scales: Tensor) -> Tensor:
        """xyxy pixels from each slot's centre (in cells, from its cell's corner) and size (in anchors)."""
        centres, halves = (self.cells + offsets) * self.strides, self.sizes * scales / 2
        return torch.cat([centres - halves, centres + halves], -1)


class Output(NamedTuple):
    """What a network makes of a batch, in float32."""

    grid: Grid
    logits: Tensor  # (batch, slots, 5 + classes)
    boxes: Tensor  # (batch, slots, 4)

    def candidates(self) -> Candidates:
        return Candidates(
            self.boxes, self.logits[..., OBJECTNESS, None].sigmoid() * self.logits[..., CLASSES].sigmoid()
        )


def output_conv(in_channels: int, num_classes: int, stride: int) -> nn.Conv2d:
    """A level's last layer, which at first expects 8 objects in 640 × 640 px, of any class."""
    bias = torch.zeros(ANCHORS_PER_CELL, OBJECTNESS + 1 + num_classes)
    bias[:, OBJECTNESS] = math.log(8 / (640 / stride) ** 2)
    bias[:, CLASSES] = -math.log(num_classes)
    conv = nn.Conv2d(in_channels, bias.numel(), 1)
    conv.bias = nn.Parameter(bias.flatten())
    return conv


def by_anchor(maps: Sequence[Tensor], values: int) -> Tensor:
    """A head's (batch, anchors × values, height, width) maps as (batch, slots, values) float32."""
    return torch.cat([level.permute(0, 2, 3, 1).reshape(level.shape[0], -1, values) for level in maps], 1).float()
