"""Differentiable overlap of boxes."""

import math

import torch
from torch import Tensor

EPSILON = 1e-7


def iou(a: Tensor, b: Tensor) -> Tensor:
    """Intersection over union of (..., 4) xyxy boxes, element by element, with broadcasting. Returns (...)."""
    shared = _area((torch.minimum(a[..., 2:], b[..., 2:]) - torch.maximum(a[..., :2], b[..., :2])).clamp(min=0))
    return shared / (_area(a[..., 2:] - a[..., :2]) + _area(b[..., 2:] - b[..., :2]) - shared + EPSILON)


def complete_iou(a: Tensor, b: Tensor) -> Tensor:
    """`iou`, less penalties for distant centres and unlike shapes (Zheng et al. 2020)."""
    a_low, a_high, b_low, b_high = a[..., :2], a[..., 2:], b[..., :2], b[..., 2:]
    overlap = iou(a, b)
    diagonal = (torch.maximum(a_high, b_high) - torch.minimum(a_low, b_low)).square().sum(-1)
    distance = (a_low + a_high - b_low - b_high).square().sum(-1) / 4
    aspect = (_angle(a_high - a_low) - _angle(b_high - b_low)).square() * (4 / math.pi**2)
    trade_off = (aspect / (1 - overlap + aspect + EPSILON)).detach()
    return overlap - distance / (diagonal + EPSILON) - trade_off * aspect


def _area(size: Tensor) -> Tensor:
    return size[..., 0] * size[..., 1]


def _angle(size: Tensor) -> Tensor:
    return torch.atan2(size[..., 0], size[..., 1] + EPSILON)
