"""YOLOv7 (Wang, Bochkovskiy and Liao 2022): ELAN blocks, SPPCSPC, RepConv and a head with implicit knowledge."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from pollen_lab.models.anchored.assigners import Grains, assign_by_transport
from pollen_lab.models.anchored.detector import AnchoredDetector
from pollen_lab.models.anchored.grid import CLASSES, OBJECTNESS, STRIDES, Grid, output_conv
from pollen_lab.models.anchored.layers import BottomUp, PathAggregation, PyramidPooling, TopDown
from pollen_lab.models.blocks import ConvBlock
from pollen_lab.models.boxes import complete_iou
from pollen_lab.models.detector import Target

BOX_WEIGHT, OBJECTNESS_WEIGHT, CLASS_WEIGHT = 0.05, 0.7, 0.3
OBJECTNESS_BY_LEVEL = (4.0, 1.0, 0.4)


class Elan(nn.Module):
    """Efficient layer aggregation: two 1×1 entries, a chain of 3×3 steps from one of them, and a merge of them all."""

    def __init__(self, in_channels: int, entry: int, steps: Sequence[nn.Module], step: int, out_channels: int) -> None:
        super().__init__()
        self.bypass = ConvBlock(in_channels, entry)
        self.enter = ConvBlock(in_channels, entry)
        self.steps = nn.ModuleList(steps)
        self.merge = ConvBlock(2 * entry + len(steps) * step, out_channels)

    def forward(self, x: Tensor) -> Tensor:
        maps = [self.bypass(x), self.enter(x)]
        for step in self.steps:
            maps.append(step(maps[-1]))
        return self.merge(torch.cat(maps, 1))


def _backbone_elan(in_channels: int, width: int) -> Elan:
    pairs = [nn.Sequential(ConvBlock(width, width, 3), ConvBlock(width, width, 3)) for _ in range(2)]
    return Elan(in_channels, width, pairs, width, 4 * width)


def _neck_elan(width: int) -> Elan:
    half = width // 2
    return Elan(2 * width, width, [ConvBlock(source, half, 3) for source in (width, half, half, half)], half, width)


class Halve(nn.Module):
    """Max pooling beside a strided convolution."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        half = out_channels // 2
        self.pooled = nn.Sequential(nn.MaxPool2d(2), ConvBlock(in_channels, half))
        self.strided = nn.Sequential(ConvBlock(in_channels, half), ConvBlock(half, half, 3, 2))

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([self.strided(x), self.pooled(x)], 1)


class CspPooling(nn.Module):
    """SPPCSPC: pyramid pooling between convolutions, and a path round them."""

    def __init__(self, in_channels: int, width: int) -> None:
        super().__init__()
        self.pooled = nn.Sequential(
            ConvBlock(in_channels, width),
            ConvBlock(width, width, 3),
            ConvBlock(width, width),
            PyramidPooling(),
            ConvBlock(4 * width, width),
            ConvBlock(width, width, 3),
        )
        self.bypass = ConvBlock(in_channels, width)
        self.merge = ConvBlock(2 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.merge(torch.cat([self.pooled(x), self.bypass(x)], 1))


class ImplicitHead(nn.Module):
    """A RepConv (3×3 plus 1×1), then the output layer between a learnt shift and a learnt gain."""

    def __init__(self, in_channels: int, num_classes: int, stride: int) -> None:
        super().__init__()
        width = 2 * in_channels
        self.wide = ConvBlock(in_channels, width, 3, activation=nn.Identity)
        self.point = ConvBlock(in_channels, width, activation=nn.Identity)
        self.output = output_conv(width, num_classes, stride)
        self.shift = nn.Parameter(0.02 * torch.randn(width))
        self.gain = nn.Parameter(1 + 0.02 * torch.randn(self.output.out_channels))

    def forward(self, x: Tensor) -> Tensor:
        x = functional.silu(self.wide(x) + self.point(x))
        return self.output(x + self.shift[:, None, None]) * self.gain[:, None, None]


class YoloV7(AnchoredDetector):
    def __init__(self, num_classes: int) -> None:
        stages = [
            nn.Sequential(ConvBlock(3, 32, 3), ConvBlock(32, 64, 3, 2), ConvBlock(64, 64, 3)),
            nn.Sequential(ConvBlock(64, 128, 3, 2), _backbone_elan(128, 64)),
            nn.Sequential(Halve(256, 256), _backbone_elan(256, 128)),
            nn.Sequential(Halve(512, 512), _backbone_elan(512, 256)),
            nn.Sequential(Halve(1024, 1024), _backbone_elan(1024, 256)),
        ]
        neck = PathAggregation(
            CspPooling(1024, 512),
            TopDown(ConvBlock(512, 256), ConvBlock(1024, 256), _neck_elan(256)),
            TopDown(ConvBlock(256, 128), ConvBlock(512, 128), _neck_elan(128)),
            BottomUp(Halve(128, 256), _neck_elan(256)),
            BottomUp(Halve(256, 512), _neck_elan(512)),
        )
        heads = [
            ImplicitHead(width, num_classes, stride) for width, stride in zip((128, 256, 512), STRIDES, strict=True)
        ]
        super().__init__(stages, neck, heads)

    def decode(self, logits: Tensor, grid: Grid) -> Tensor:
        doubled = 2 * logits[..., :4].sigmoid()
        return grid.boxes(doubled[..., :2] - 0.5, doubled[..., 2:].square())

    def loss(self, images: Tensor, targets: Sequence[Target]) -> dict[str, Tensor]:
        grid, logits, boxes = output = self(images)
        positives = assign_by_transport(Grains.of(targets), output)
        at = positives.images, positives.slots

        overlap = complete_iou(boxes[at], positives.boxes)
        quality = torch.zeros_like(logits[..., OBJECTNESS])
        quality[at] = overlap.detach().clamp(min=0)
        objectness = functional.binary_cross_entropy_with_logits(logits[..., OBJECTNESS], quality, reduction="none")
        objectness = objectness.mean(0) * logits.new_tensor(OBJECTNESS_BY_LEVEL)[grid.levels]
        class_logits = logits[at][:, CLASSES]
        one_hot = functional.one_hot(positives.labels, class_logits.shape[1]).float()
        classes = functional.binary_cross_entropy_with_logits(class_logits, one_hot, reduction="none").mean(1)
        levels = grid.levels[positives.slots]
        return {
            "box": BOX_WEIGHT * _sum_of_level_means(1 - overlap, levels),
            "objectness": OBJECTNESS_WEIGHT * _sum_of_level_means(objectness, grid.levels),
            "class": CLASS_WEIGHT * _sum_of_level_means(classes, levels),
        }


def _sum_of_level_means(values: Tensor, levels: Tensor) -> Tensor:
    return (values / levels.bincount()[levels]).sum()
