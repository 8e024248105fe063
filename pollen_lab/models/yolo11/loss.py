"""YOLO11's loss: CIoU on boxes, cross-entropy on classes, and the distribution focal loss on sides."""

import torch
from torch import Tensor
from torch.nn import functional as F

from pollen_lab.models.boxes import complete_iou
from pollen_lab.models.yolo11.assigner import Positives
from pollen_lab.models.yolo11.head import BINS, Cells, decode

WEIGHTS = {"box": 7.5, "cls": 0.5, "dfl": 1.5}


def detection_loss(cells: Cells, positives: Positives) -> dict[str, Tensor]:
    """Float32 terms, each divided by the positives' summed quality. With no grains, `box` and `dfl` are zero."""
    image, cell, boxes, labels, quality = positives
    centres, strides = cells.centres[cell], cells.strides[cell]
    side_logits, class_logits = cells.side_logits[image, cell].float(), cells.class_logits.float()
    distances = torch.cat([centres - boxes[:, :2], boxes[:, 2:] - centres], 1) / strides
    terms = {
        "box": (quality * (1 - complete_iou(decode(side_logits, centres, strides), boxes))).sum(),
        # Binary cross-entropy is softplus(logit) - target × logit, and the target is zero but at the positives.
        "cls": F.softplus(class_logits).sum() - (quality * class_logits[image, cell, labels]).sum(),
        "dfl": (quality * distribution_focal_loss(side_logits, distances).mean(1)).sum(),
    }
    total_quality = quality.sum().clamp(min=1)
    return {name: WEIGHTS[name] * term / total_quality for name, term in terms.items()}


def distribution_focal_loss(logits: Tensor, distances: Tensor) -> Tensor:
    """Cross-entropy against the two bins beside each distance, shared out by nearness (Li et al. 2020)."""
    bins = torch.arange(BINS, device=logits.device)
    shares = (1 - (distances.clamp(0, BINS - 1)[..., None] - bins).abs()).clamp(min=0)
    return -(shares * logits.log_softmax(-1)).sum(-1)
