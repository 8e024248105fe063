"""Task-aligned assignment (Feng et al. 2021): a grain is taught to the cells that already class and box it best.

It works on a flat list of (grain, cell inside it) pairs, so one crowded image costs the others nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from pollen_lab.models.boxes import EPSILON, iou
from pollen_lab.models.detector import Target
from pollen_lab.models.yolo11.head import Cells, decode

CELLS_PER_GRAIN = 10
SCORE_POWER = 0.5
OVERLAP_POWER = 6.0


class Positives(NamedTuple):
    """One row for each cell that is given a grain."""

    image: Tensor
    cell: Tensor
    boxes: Tensor
    labels: Tensor
    quality: Tensor  # the score to be learnt: a grain's best IoU at its best-aligned cell, less at the others


def assign(cells: Cells, targets: Sequence[Target]) -> Positives:
    return assign_grains(cells, *all_grains(targets, cells.centres.device))


def all_grains(targets: Sequence[Target], device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """The image, box and label of every grain of a batch."""
    images = torch.repeat_interleave(torch.tensor([len(target.labels) for target in targets])).to(device)
    boxes = torch.cat([target.boxes for target in targets]).to(device, torch.float32)
    return images, boxes, torch.cat([target.labels for target in targets]).to(device)


@torch.no_grad()
def assign_grains(cells: Cells, images: Tensor, boxes: Tensor, labels: Tensor) -> Positives:
    grain, cell = cells_inside(boxes, cells)
    image = images[grain]
    overlap = iou(decode(cells.side_logits[image, cell], cells.centres[cell], cells.strides[cell]), boxes[grain])
    # As a logarithm: early in training, score^0.5 × IoU^6 is too small to be compared or divided.
    log_score = F.logsigmoid(cells.class_logits[image, cell, labels[grain]].float())
    alignment = SCORE_POWER * log_score + OVERLAP_POWER * overlap.clamp(min=EPSILON).log()

    kept = _best_of_each(grain, alignment, CELLS_PER_GRAIN)
    place = image * len(cells.centres) + cell
    kept = kept[_best_of_each(place[kept], overlap[kept], 1)]  # a contested cell takes the grain it overlaps most
    grain, overlap, alignment = grain[kept], overlap[kept], alignment[kept]

    def best_of_grain(values: Tensor) -> Tensor:
        return values.new_zeros(len(boxes)).scatter_reduce(0, grain, values, "amax", include_self=False)[grain]

    quality = best_of_grain(overlap) * (alignment - best_of_grain(alignment)).exp()
    return Positives(image[kept], cell[kept], boxes[grain], labels[grain], quality)


def cells_inside(boxes: Tensor, cells: Cells) -> tuple[Tensor, ...]:
    """Indices of grains and cells. A grain narrower than the finest stride counts as that wide, so it has a cell."""
    middle = (boxes[:, :2] + boxes[:, 2:]) / 2
    reach = torch.maximum(boxes[:, 2:] - boxes[:, :2], cells.strides[0]) / 2
    low, high = middle - reach, middle + reach
    x, y = cells.centres.T.contiguous()
    return ((x >= low[:, :1]) & (x <= high[:, :1]) & (y >= low[:, 1:]) & (y <= high[:, 1:])).nonzero(as_tuple=True)


def _best_of_each(groups: Tensor, values: Tensor, count: int) -> Tensor:
    """Indices of the `count` highest values in each group."""
    by_value = values.argsort(descending=True, stable=True)
    groups, by_group = groups[by_value].sort(stable=True)
    rank = torch.arange(len(groups), device=groups.device) - torch.searchsorted(groups, groups)
    return by_value[by_group][rank < count]
