"""Depthwise convolutions whose kernel differs from image to image."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from pollen_lab.models.blocks import every_combination


def convolve_each(x: Tensor, kernels: Tensor) -> Tensor:
    """Convolve (batch, channels, height, width) with (batch, channels, k, k), k odd, keeping the size."""
    kernels = kernels.to(x.dtype)
    batch, channels, height, width = x.shape
    if torch.jit.is_tracing() and batch == 1:  # exported for one image at a time
        groups, size = int(channels), int(kernels.shape[-1])
        return F.conv2d(x, kernels.reshape(groups, 1, size, size), padding=size // 2, groups=groups)
    if not isinstance(batch, int):  # being traced, or exported for any batch size
        return _sum_of_shifts(x, kernels)
    stacked = x.permute(2, 3, 0, 1).reshape(1, height, width, -1).permute(0, 3, 1, 2)  # one channels-last image
    result = _Depthwise.apply(stacked, kernels.flatten(0, 1)[:, None]).permute(0, 2, 3, 1)
    result = result.reshape(height, width, batch, channels).permute(2, 3, 0, 1)
    return result.contiguous(memory_format=torch.channels_last)


def deformed_kernels(weights: Tensor, offsets: Tensor, reach: int) -> Tensor:
    """The ordinary kernels that equal a deformable convolution whose offsets are the same all over an image.

    `weights` is (channels, 9). `offsets` is (batch, 9, 2), as (dy, dx), none beyond `reach` cells.
    The result is (batch, channels, k, k) with k = 3 + 2 × reach: each weight, spread over the four cells around it.
    """
    steps = torch.arange(3, device=offsets.device)
    positions = (offsets.float() + every_combination(steps, steps) + reach)[..., None]
    cells = torch.arange(3 + 2 * reach, device=offsets.device)
    # By floor, not by distance: |x| has no slope at 0, where the offsets start.
    before = positions.detach().floor()
    along_y, along_x = torch.where(
        cells == before, 1 - (positions - before), (cells == before + 1) * (positions - before)
    ).unbind(2)
    spread = along_y[..., :, None] * along_x[..., None, :]
    return (weights @ spread.flatten(2)).unflatten(2, spread.shape[2:])


def _sum_of_shifts(x: Tensor, kernels: Tensor) -> Tensor:
    """Slower, but needs no convolution whose number of groups follows the batch size."""
    size = int(kernels.shape[-1])
    height, width = x.shape[2:]
    padded = F.pad(x, [size // 2] * 4)
    result = torch.zeros_like(x)
    for row in range(size):
        rows = padded.narrow(2, row, height)
        for column in range(size):
            result = result + rows.narrow(3, column, width) * kernels[:, :, row, column, None, None]
    return result


class _Depthwise(torch.autograd.Function):
    """For one image. PyTorch's own gradient of a kernel wider than 3 takes a very slow path on CPUs."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, kernels: Tensor) -> Tensor:
        ctx.save_for_backward(x, kernels)
        return F.conv2d(x, kernels, padding=kernels.shape[-1] // 2, groups=len(kernels))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        x, kernels = ctx.saved_tensors
        gradient = gradients[0].to(x.dtype).contiguous(memory_format=torch.channels_last)
        options = {"padding": kernels.shape[-1] // 2, "groups": len(kernels)}
        of_x = F.conv2d(gradient, kernels.flip(2, 3), **options)
        as_kernels = gradient[0].flatten(1).contiguous().view(len(kernels), 1, *x.shape[2:])  # a fast 2-D transpose
        return of_x, F.conv2d(x, as_kernels, **options).transpose(0, 1)
