"""Pollen-Lite: a detector for what a microscope shows, made of the few operations that a CPU does best.

Grains come at one magnification, so a single map at stride 8 finds them all. Each cell answers two questions apart:
how well its box fits a grain, and which taxon that is. The second is a softmax, which learns many taxa much sooner
than a sigmoid for each.
"""

import math
from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pollen_lab.core.errors import UserError
from pollen_lab.models.blocks import ConvBlock
from pollen_lab.models.detector import Backbone, Candidates, Detector, Target
from pollen_lab.models.yolo11.assigner import all_grains, assign_grains, cells_inside
from pollen_lab.models.yolo11.head import BINS, GRAIN_PRIOR, Cells, cell_centres, side_predictor
from pollen_lab.models.yolo11.loss import detection_loss

STRIDES = [8, 16, 32]
CUT_SLACK_PX = 2
LABEL_SMOOTHING = 0.05
LARGEST_LOGIT = 70  # whose exponential float32 can still sum

Block = partial(ConvBlock, activation=partial(nn.ReLU, inplace=True))


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.block = Block(channels, channels, 3)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.block(x)


class LiteBackbone(Backbone):
    """`widths` and `depths` are for the stages at strides 4, 8, 16 and 32. A depth counts residual units."""

    strides = STRIDES

    def __init__(self, widths: Sequence[int], depths: Sequence[int]) -> None:
        super().__init__()
        if len(widths) != 4 or len(depths) != 4:
            raise UserError("backbone.widths and backbone.depths need four numbers each, for strides 4, 8, 16 and 32.")
        self.channels = widths[1:]
        entries = [Block(3, widths[0], 7, 4), *(Block(*pair, 3, 2) for pair in pairwise(widths))]
        self.stages = nn.ModuleList(
            nn.Sequential(entry, *(Residual(width) for _ in range(depth)))
            for entry, width, depth in zip(entries, widths, depths, strict=True)
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = [images - 0.5]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return maps[2:]


class PollenLite(Detector):
    size_multiple = 8
    takes_whole_boxes = True
    votes_on_boxes = True
    widest_grain_px = 210  # a side is at most 120 px from its cell

    def __init__(self, num_classes: int, backbone: Backbone, width: int) -> None:
        super().__init__()
        if not isinstance(backbone, Backbone) or list(backbone.strides[-3:]) != STRIDES:
            raise UserError("pollen_lite needs a backbone with strides 8, 16 and 32, as in backbone=resnet18.")
        self.backbone = backbone
        self.projections = nn.ModuleList(Block(channels, width) for channels in backbone.channels[-3:])
        self.blend = Block(width, width, 3)
        self.sides = side_predictor(width)
        self.grain = nn.Conv2d(width, 1, 1)
        self.grain.bias = nn.Parameter(torch.full((1,), math.log(GRAIN_PRIOR)))
        self.taxa = nn.Conv2d(width, num_classes, 1)

    def forward(self, images: Tensor) -> tuple[Cells, Tensor]:
        """The cells as those of a detector of one class, and their logits for the taxa."""
        *finer, x = (project(x) for project, x in zip(self.projections, self.backbone(images)[-3:], strict=True))
        for fine in reversed(finer):
            x = fine + F.interpolate(x, scale_factor=2)[..., : fine.shape[2], : fine.shape[3]]
        x = self.blend(x)
        sides, grain, taxa = (head(x).permute(0, 2, 3, 1).flatten(1, 2) for head in (self.sides, self.grain, self.taxa))
        centres = cell_centres(x, STRIDES[0])
        return Cells(sides.unflatten(2, (4, BINS)), grain, centres, torch.full_like(centres[:, :1], STRIDES[0])), taxa

    def loss(self, images: Tensor, targets: Sequence[Target]) -> dict[str, Tensor]:
        cells, taxa = self(images)
        image, whole, labels = all_grains(targets, images.device)
        boxes = whole.clamp(min=0).minimum(whole.new_tensor([images.shape[3], images.shape[2]] * 2))
        is_cut = (whole - boxes).abs().amax(1) > CUT_SLACK_PX
        cells = _undecided_within(cells, image[is_cut], boxes[is_cut])
        positives = assign_grains(cells._replace(class_logits=cells.class_logits.expand_as(taxa)), image, boxes, labels)
        image, cell, _, labels, quality = positives
        errors = F.cross_entropy(taxa[image, cell].float(), labels, reduction="none", label_smoothing=LABEL_SMOOTHING)
        locating = detection_loss(cells, positives._replace(labels=torch.zeros_like(labels)))
        return locating | {"taxon": (quality * errors).sum() / quality.sum().clamp(min=1)}

    def predict(self, images: Tensor) -> Candidates:
        """Softmaxes are written out, with products for their sums: OpenVINO's own take a sixth of the time in INT8."""
        cells, taxa = self(images)
        with torch.autocast(images.device.type, enabled=False):
            odds, taxa = (x.float().clamp(-LARGEST_LOGIT, LARGEST_LOGIT).exp() for x in (cells.side_logits, taxa))
            of_side, offsets = _bins(images.device)
            boxes = cells.centres.repeat(1, 2) + (odds.flatten(2) @ offsets) / (odds.flatten(2) @ of_side)
            shares = taxa / (taxa @ torch.ones(self.taxa.out_channels, 1, device=images.device))
            return Candidates(boxes, cells.class_logits.float().sigmoid() * shares)

    def feature_layers(self) -> list[nn.Module]:
        return [self.blend]


def _bins(device: torch.device) -> tuple[Tensor, Tensor]:
    """For the bins of all four sides, by side: which are its own, and how far they move it from the cell's centre."""
    bins, sides = torch.arange(4 * BINS, device=device)[:, None], torch.arange(4, device=device)
    of_side = (bins // BINS == sides).float()
    return of_side, of_side * (bins % BINS) * (sides // 2 * 2 - 1) * STRIDES[0]


def _undecided_within(cells: Cells, image: Tensor, boxes: Tensor) -> Cells:
    """Learns nothing about whether these boxes hold grains.

    Labs differ on whether a grain at the field's edge counts. The model learns that from the labels at real edges,
    which the far more numerous grains cut by a training window would drown out.
    """
    box, cell = cells_inside(boxes, cells)
    inside = torch.zeros_like(cells.class_logits, dtype=torch.bool)
    inside[image[box], cell] = True
    return cells._replace(class_logits=torch.where(inside, cells.class_logits.detach(), cells.class_logits))
