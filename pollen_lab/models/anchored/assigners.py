"""Which slots learn which grain. Every grain gets at least one."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from pollen_lab.models.anchored.grid import CLASSES, OBJECTNESS, Grid, Output
from pollen_lab.models.detector import Target

MIN_SHAPE_IOU = 0.213
MAX_SIZE_RATIO = 4
TOP_OVERLAPS = 10
OVERLAP_COST = 3
LAST_RESORT = 1e4  # above any real cost


class Grains(NamedTuple):
    """The grains of a whole batch."""

    images: Tensor
    boxes: Tensor
    labels: Tensor

    @classmethod
    def of(cls, targets: Sequence[Target]) -> "Grains":
        images = torch.cat([torch.full_like(target.labels, index) for index, target in enumerate(targets)])
        return cls(images, torch.cat([t.boxes for t in targets]), torch.cat([t.labels for t in targets]))

    def centres(self) -> Tensor:
        return (self.boxes[:, None, :2] + self.boxes[:, None, 2:]) / 2

    def sizes(self) -> Tensor:
        return self.boxes[:, None, 2:] - self.boxes[:, None, :2]


class Positives(NamedTuple):
    """One row per slot that learns a grain."""

    images: Tensor
    slots: Tensor
    boxes: Tensor
    labels: Tensor


def assign_by_shape(grains: Grains, grid: Grid) -> Positives:
    """YOLOv4: in the cell of a grain's centre, the best-fitting anchor and all that fit well enough."""
    shared = torch.minimum(grains.sizes(), grid.anchor_sizes).prod(-1)
    fit = shared / (grains.sizes().prod(-1) + grid.anchor_sizes.prod(-1) - shared)
    return _settle(grains, grid.slots_at(grains.centres()), cost=-fit, wanted=fit > MIN_SHAPE_IOU)


@torch.no_grad()
def assign_by_transport(grains: Grains, output: Output) -> Positives:
    """YOLOv7's simplified OTA: a grain takes its k cheapest slots, where k is the sum of its best overlaps.

    It chooses among anchors of about its size, in the cell of its centre and the two nearest neighbours.
    """
    grid = output.grid
    strides = grid.anchor_strides[:, None]
    centres = grains.centres()
    step = torch.where(centres % strides < strides / 2, -strides, strides)
    shifts = centres.new_tensor([[0, 0], [1, 0], [0, 1]])[:, None]
    slots = grid.slots_at(centres[:, None] + shifts * step[:, None])
    ratio = grains.sizes() / grid.anchor_sizes
    allowed = (torch.maximum(ratio, 1 / ratio).amax(-1) < MAX_SIZE_RATIO)[:, None].repeat(1, len(shifts), 1)
    allowed[:, 1:] &= slots[:, 1:] != slots[:, :1]  # no neighbour beyond the image's edge
    slots, allowed = slots.flatten(1), allowed.flatten(1)

    logits = output.logits[grains.images[:, None], slots]
    overlap = _iou(output.boxes[grains.images[:, None], slots], grains.boxes[:, None])
    scores = (logits[..., OBJECTNESS, None].sigmoid() * logits[..., CLASSES].sigmoid()).sqrt()
    own_class = functional.one_hot(grains.labels, scores.shape[-1]).bool()[:, None]
    class_cost = -torch.where(own_class, scores, 1 - scores).clamp(min=1e-8).log().sum(-1)
    cost = class_cost - OVERLAP_COST * overlap.clamp(min=1e-8).log() + LAST_RESORT * ~allowed

    k = (overlap * allowed).topk(TOP_OVERLAPS).values.sum(1, keepdim=True).long()
    return _settle(grains, slots, cost, wanted=allowed & (cost.argsort(1).argsort(1) < k))


def _settle(grains: Grains, slots: Tensor, cost: Tensor, wanted: Tensor) -> Positives:
    """A slot that several grains want goes to the cheapest. A grain left with none takes its cheapest free slot.

    `slots`, `cost` and `wanted` are (grains, choices).
    """
    distinct, which = ((grains.images[:, None] << 32) + slots).unique(return_inverse=True)
    rank = cost.flatten().argsort().argsort().view_as(cost)  # unlike costs, ranks never tie
    nobody = rank.numel()
    winner = torch.full_like(distinct, nobody).scatter_reduce(0, which[wanted], rank[wanted], "amin")[which]
    chosen = winner == rank
    fallback = (rank + nobody * (winner != nobody)).argmin(1, keepdim=True)
    chosen |= ~chosen.any(1, keepdim=True) & (torch.arange(slots.shape[1], device=slots.device) == fallback)
    rows = chosen.nonzero()[:, 0]
    return Positives(grains.images[rows], slots[chosen], grains.boxes[rows], grains.labels[rows])


def _iou(a: Tensor, b: Tensor) -> Tensor:
    shared = (torch.minimum(a[..., 2:], b[..., 2:]) - torch.maximum(a[..., :2], b[..., :2])).clamp(min=0).prod(-1)
    areas = (a[..., 2:] - a[..., :2]).prod(-1) + (b[..., 2:] - b[..., :2]).prod(-1)
    return shared / (areas - shared).clamp(min=1e-7)
