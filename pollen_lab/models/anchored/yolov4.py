"""YOLOv4 (Bochkovskiy, Wang and Liao 2020): CSPDarknet-53 with Mish, SPP, PAN and YOLOv3's head."""

import math
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import box_iou

from pollen_lab.models.anchored.assigners import Grains, assign_by_shape
from pollen_lab.models.anchored.detector import AnchoredDetector
from pollen_lab.models.anchored.grid import CLASSES, OBJECTNESS, STRIDES, Grid, output_conv
from pollen_lab.models.anchored.layers import BottomUp, PathAggregation, PyramidPooling, TopDown
from pollen_lab.models.blocks import ConvBlock
from pollen_lab.models.boxes import complete_iou
from pollen_lab.models.detector import Target

CENTRE_SCALES = (1.2, 1.1, 1.05)  # by level; they let a centre reach its cell's edge
MAX_LOG_SCALE = 8  # keeps exp() finite
IGNORE_IOU = 0.7  # a slot that overlaps a grain by more is not taught to be background
BOX_WEIGHT = 2.0
SIZE_SLACK = math.log(2)  # CIoU alone lets sizes run away under Adam; a side off by more than this is pulled back


class Leaky(nn.LeakyReLU):
    def __init__(self) -> None:
        super().__init__(0.1, inplace=True)


mish_block = partial(ConvBlock, activation=nn.Mish)
leaky_block = partial(ConvBlock, activation=Leaky)


class CspStage(nn.Module):
    """Halves the map and doubles its channels. One part passes through residual units, the other goes round them."""

    def __init__(self, in_channels: int, part: int, units: int) -> None:
        super().__init__()
        out_channels = 2 * in_channels
        self.halve = mish_block(in_channels, out_channels, 3, 2)
        self.bypass = mish_block(out_channels, part)
        self.enter = mish_block(out_channels, part)
        self.units = nn.ModuleList(
            nn.Sequential(mish_block(part, in_channels), mish_block(in_channels, part, 3)) for _ in range(units)
        )
        self.leave = mish_block(part, part)
        self.merge = mish_block(2 * part, out_channels)

    def forward(self, x: Tensor) -> Tensor:
        x = self.halve(x)
        y = self.enter(x)
        for unit in self.units:
            y = y + unit(y)
        return self.merge(torch.cat([self.leave(y), self.bypass(x)], 1))


def _alternating(in_channels: int, width: int, layers: int = 5) -> nn.Sequential:
    """1×1 convolutions to `width`, with 3×3 ones to twice that between them."""
    chain = nn.Sequential(leaky_block(in_channels, width))
    for _ in range(layers // 2):
        chain.extend([leaky_block(width, 2 * width, 3), leaky_block(2 * width, width)])
    return chain


class YoloV4(AnchoredDetector):
    def __init__(self, num_classes: int) -> None:
        stages = [
            mish_block(3, 32, 3),
            CspStage(32, part=64, units=1),
            CspStage(64, part=64, units=2),
            CspStage(128, part=128, units=8),
            CspStage(256, part=256, units=8),
            CspStage(512, part=512, units=4),
        ]
        neck = PathAggregation(
            nn.Sequential(_alternating(1024, 512, layers=3), PyramidPooling(), _alternating(2048, 512, layers=3)),
            TopDown(leaky_block(512, 256), leaky_block(512, 256), _alternating(512, 256)),
            TopDown(leaky_block(256, 128), leaky_block(256, 128), _alternating(256, 128)),
            BottomUp(leaky_block(128, 256, 3, 2), _alternating(512, 256)),
            BottomUp(leaky_block(256, 512, 3, 2), _alternating(1024, 512)),
        )
        heads = [
            nn.Sequential(leaky_block(width, 2 * width, 3), output_conv(2 * width, num_classes, stride))
            for width, stride in zip((128, 256, 512), STRIDES, strict=True)
        ]
        super().__init__(stages, neck, heads)

    def decode(self, logits: Tensor, grid: Grid) -> Tensor:
        reach = logits.new_tensor(CENTRE_SCALES)[grid.levels, None]
        offsets = (logits[..., :2].sigmoid() - 0.5) * reach + 0.5
        return grid.boxes(offsets, logits[..., 2:4].clamp(max=MAX_LOG_SCALE).exp())

    def loss(self, images: Tensor, targets: Sequence[Target]) -> dict[str, Tensor]:
        grid, logits, boxes = self(images)
        positives = assign_by_shape(Grains.of(targets), grid)
        at = positives.images, positives.slots

        is_grain = torch.zeros_like(logits[..., OBJECTNESS])
        is_grain[at] = 1
        near_grain = torch.stack(
            [(box_iou(own, t.boxes) > IGNORE_IOU).any(1) for own, t in zip(boxes.detach(), targets, strict=True)]
        )
        class_logits = logits[at][:, CLASSES]
        one_hot = functional.one_hot(positives.labels, class_logits.shape[1]).float()
        true_sizes = (positives.boxes[:, 2:] - positives.boxes[:, :2]).clamp(min=1)
        size_errors = logits[at][:, 2:4] - (true_sizes / grid.sizes[positives.slots]).log()
        summed_bce = partial(functional.binary_cross_entropy_with_logits, reduction="sum")
        sums = {
            "box": BOX_WEIGHT * (1 - complete_iou(boxes[at], positives.boxes)).sum(),
            "runaway": (size_errors.abs() - SIZE_SLACK).relu().sum(),
            "objectness": summed_bce(logits[..., OBJECTNESS], is_grain, is_grain.maximum(~near_grain)),
            "class": summed_bce(class_logits, one_hot),
        }
        return {name: total / len(images) for name, total in sums.items()}
