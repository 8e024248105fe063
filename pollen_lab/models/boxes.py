"""Differentiable overlap of boxes."""

import math

import torch
from torch import Tensor

EPSILON = 1e-7


def complete_iou(a: Tensor, b: Tensor) -> Tensor:
    """CIoU (Zheng et al. 2020) of (..., 4) xyxy boxes, element by element, with broadcasting. Returns (...)."""
    a_low, a_high, b_low, b_high = a[..., :2], a[..., 2:], b[..., :2], b[..., 2:]
    a_size, b_size = a_high - a_low, b_high - b_low
    shared = _area((torch.minimum(a_high, b_high) - torch.maximum(a_low, b_low)).clamp(min=0))
    iou = shared / (_area(a_size) + _area(b_size) - shared + EPSILON)

    diagonal = (torch.maximum(a_high, b_high) - torch.minimum(a_low, b_low)).square().sum(-1)
    distance = (a_low + a_high - b_low - b_high).square().sum(-1) / 4
    aspect = (_angle(a_size) - _angle(b_size)).square() * (4 / math.pi**2)
    trade_off = (aspect / (1 - iou + aspect + EPSILON)).detach()
    return iou - distance / (diagonal + EPSILON) - trade_off * aspect


def _area(size: Tensor) -> Tensor:
    return size[..., 0] * size[..., 1]


def _angle(size: Tensor) -> Tensor:
    return torch.atan2(size[..., 0], size[..., 1] + EPSILON)
