"""Pollen-YOLO's multi-scale deformable adjustment (Eq. 11-15), which follows each stage of the ResNet."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pollen_lab.models.backbones.attention import REDUCTION
from pollen_lab.models.backbones.depthwise import convolve_each, deformed_kernels

DILATIONS = (1, 2, 3)
SPAN = 2 * max(DILATIONS) + 1
MAX_OFFSET = 1  # in cells of the map


class Adjustment(nn.Module):
    """Starts as the identity. The three branches are linear, so their kernels are mixed and only one map is made."""

    placement: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        scales = len(DILATIONS)
        self.branch_taps = nn.Parameter(torch.empty(scales, channels, 9).uniform_(-1 / 3, 1 / 3))
        self.scale_weight = nn.Parameter(torch.zeros(scales, scales, channels))  # Eq. 11, one group a channel
        self.scale_bias = nn.Parameter(torch.zeros(scales, channels))
        last = nn.Linear(channels // REDUCTION, 9 * 2)
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        self.offsets = nn.Sequential(nn.Linear(channels, channels // REDUCTION), nn.ReLU(), last, nn.Tanh())
        self.deformable_taps = nn.Parameter(torch.zeros(channels, 9))
        self.register_buffer("placement", _placement(), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        taps = self.branch_taps.transpose(1, 2).contiguous()  # (scales, 9, channels)
        placement = self.placement.expand(x.shape[0], -1, -1)
        tap_means = (placement @ _mean_under_each_tap(x)).unflatten(1, taps.shape[:2]).to(taps.dtype)
        pooled = (tap_means * taps).sum(2)  # (batch, scales, channels): the mean of each branch's map
        shares = ((self.scale_weight * pooled[:, None]).sum(2) + self.scale_bias).softmax(1)  # Eq. 11-12
        mixed = (shares[:, :, None] * taps).flatten(1, 2).transpose(1, 2) @ placement
        fused = convolve_each(x, mixed.unflatten(2, (SPAN, SPAN)))  # Eq. 13
        offsets = MAX_OFFSET * self.offsets((shares * pooled).sum(1)).unflatten(1, (9, 2))
        return x + convolve_each(fused, deformed_kernels(self.deformable_taps, offsets, MAX_OFFSET))  # Eq. 14-15


def _placement() -> Tensor:
    """(scales × 9, SPAN²): where each tap of a dilated 3×3 kernel lies in a full one."""
    middle, steps = SPAN // 2, (-1, 0, 1)
    places = [[(middle + d * dy) * SPAN + middle + d * dx for dy in steps for dx in steps] for d in DILATIONS]
    return F.one_hot(torch.tensor(places).flatten(), SPAN**2).float()


def _mean_under_each_tap(x: Tensor) -> Tensor:
    """(batch, SPAN², channels): the mean of the zero-padded map as each tap of a SPAN×SPAN kernel sees it."""
    batch, channels, height, width = x.shape

    def seen(length: int) -> Tensor:
        shifts = torch.arange(SPAN, device=x.device)[:, None] - SPAN // 2
        source = torch.arange(length, device=x.device) - shifts
        return ((source >= 0) & (source < length)).to(x.dtype).expand(batch, -1, -1)

    by_row = seen(height) @ x.permute(0, 2, 3, 1).flatten(2) / height
    by_tap = seen(width)[:, None] @ by_row.view(batch, SPAN, width, channels) / width
    return by_tap.flatten(1, 2)
