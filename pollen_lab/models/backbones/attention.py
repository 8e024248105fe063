"""Pollen-YOLO's attention on the residual branch of a unit: pooling (Eq. 2-5), then excitation (Eq. 6-10)."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

REDUCTION = 16
LOG2_E = math.log2(math.e)  # on CPUs, exp2 takes as little as a third of exp's time
BAND_BYTES = 2**20  # of a map, pooled at a time, so that the working stays in a CPU's cache
GATE_BIAS = 2.0  # gates start nearly open, so that a pretrained ResNet keeps its features
SPATIAL_BIAS = -5.0  # Eq. 10 adds a positive map in every unit: from 0.007, even 50 of them stay small


class AveragePooling(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.mean((2, 3))


class DualPooling(nn.Module):
    """Eq. 5: each channel's soft pool and maximum, mixed by α = sigmoid(`alpha_logit`)."""

    def __init__(self) -> None:
        super().__init__()
        self.alpha_logit = nn.Parameter(torch.zeros(()))

    def forward(self, x: Tensor) -> Tensor:
        soft, peak = _plain_pools(x) if _is_traced() else _SoftAndMaxPool.apply(x)
        return peak + self.alpha_logit.sigmoid() * (soft - peak)


def _is_traced() -> bool:
    return bool(torch.jit.is_tracing()) or torch.compiler.is_compiling()


def _plain_pools(x: Tensor) -> tuple[Tensor, Tensor]:
    """For exporters and compilers, which fuse these steps by themselves."""
    peak = x.amax((2, 3), keepdim=True)
    weights = (x - peak).exp()
    return (weights * x).mean((2, 3)) / weights.mean((2, 3)), peak.flatten(1)


class _SoftAndMaxPool(torch.autograd.Function):
    """Eq. 2-4. The backward pass works the weights out again, which saves keeping two maps for every unit."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> tuple[Tensor, Tensor]:
        cells = _by_cell(x)
        peak = cells.amax(1, keepdim=True)
        wide = torch.float32 if x.dtype == torch.float16 else None  # a sum over a large map overflows float16
        sums = []
        for band in cells.chunk(math.ceil(cells[0].nbytes / BAND_BYTES) if x.is_cpu else 1, 1):
            below = (band - peak).mul_(LOG2_E)
            weights = below.exp2()
            sums.append([weights.sum(1, True, dtype=wide), weights.mul_(below).sum(1, True, dtype=wide)])
        total, weighted = (torch.cat(parts, 1).sum(1, True, dtype=parts[0].dtype) for parts in zip(*sums, strict=True))
        soft_below = weighted / (total * LOG2_E)
        ctx.save_for_backward(x, peak, total, soft_below)
        return (peak + soft_below).flatten(1), peak.flatten(1)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        x, peak, total, soft_below = ctx.saved_tensors
        of_soft, of_peak = gradients[0][:, None], gradients[1]
        # d soft / d x_i = w_i (1 + x_i - soft)
        below = _by_cell(x) - peak
        weights = below.mul(LOG2_E).exp2_()
        of_cells = weights.mul_(below.add_((1 - soft_below).to(x.dtype))).mul_((of_soft / total).to(x.dtype))
        _, peak_cell = F.adaptive_max_pool2d(x, 1, return_indices=True)
        image, channel = (torch.arange(length, device=x.device) for length in x.shape[:2])
        of_cells[image[:, None], peak_cell.flatten(1), channel] += of_peak.to(x.dtype)  # scatter_add would copy the map
        return _as_map(of_cells, x)


def _by_cell(x: Tensor) -> Tensor:
    """(batch, cells, channels). For a channels-last map this is no copy."""
    return x.permute(0, 2, 3, 1).flatten(1, 2)


def _as_map(cells: Tensor, like: Tensor) -> Tensor:
    return cells.unflatten(1, like.shape[2:]).permute(0, 3, 1, 2)


def _channel_gate(channels: int, inner: nn.Module, outer: nn.Module) -> nn.Module:
    restore = nn.Linear(channels // REDUCTION, channels)
    nn.init.zeros_(restore.weight)
    nn.init.constant_(restore.bias, GATE_BIAS)
    return nn.Sequential(nn.Linear(channels, channels // REDUCTION), inner, restore, outer)


class SqueezeExcitation(nn.Module):
    """The excitation of SENet (Hu et al. 2018)."""

    def __init__(self, channels: int, pooling: nn.Module) -> None:
        super().__init__()
        self.pooling = pooling
        self.gate = _channel_gate(channels, nn.ReLU(), nn.Sigmoid())

    def forward(self, x: Tensor) -> Tensor:
        return x * self.gate(self.pooling(x))[..., None, None]


class DualPathExcitation(nn.Module):
    """DPEB, Eq. 6-10: channels are gated, and one spatial map is added to them all. Without gradients, in place."""

    one_tap_each: Tensor

    def __init__(self, channels: int, pooling: nn.Module) -> None:
        super().__init__()
        self.pooling = pooling
        self.gate = _channel_gate(channels, nn.LeakyReLU(0.2), nn.Hardsigmoid())
        self.spatial_taps = nn.Parameter(torch.empty(channels, 9).uniform_(-1 / 3, 1 / 3))  # a 3×3 kernel a channel
        self.spatial_bias = nn.Parameter(torch.full((1,), SPATIAL_BIAS))
        self.register_buffer("one_tap_each", torch.eye(9).view(1, 9, 3, 3), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        gate = self.gate(self.pooling(x))
        # Eq. 9 is linear up to the sigmoid: gate and average the channels first, then shift only nine small maps.
        taps = self.spatial_taps.T.contiguous().to(gate.dtype) * gate[:, None]
        by_tap = _by_cell(x) @ taps.transpose(1, 2) / x.shape[1]  # thrice as fast as with taps stored by channel
        spatial = F.conv2d(_as_map(by_tap, x), self.one_tap_each, self.spatial_bias, padding=1).sigmoid()
        in_place = not (torch.is_grad_enabled() or _is_traced())
        return torch.addcmul(spatial, x, gate[..., None, None], out=x if in_place else None)
