"""What detectors are made of."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval


class ConvBlock(nn.Module):
    """Convolution, BatchNorm and activation. At stride 1 the map keeps its size."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel: int = 1,
        stride: int = 1,
        groups: int = 1,
        activation: Callable[[], nn.Module] = nn.SiLU,
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(in_channels, out_channels, kernel, stride, kernel // 2, groups=groups, bias=False)
        self.norm: nn.Module = nn.BatchNorm2d(out_channels, eps=1e-3, momentum=0.03)
        self.activation = activation()

    def forward(self, x: Tensor) -> Tensor:
        return self.activation(self.norm(self.conv(x)))


def every_combination(*values: Tensor) -> Tensor:
    """`torch.cartesian_prod`, in operations that can be exported."""
    return torch.stack(torch.meshgrid(*values, indexing="ij"), -1).reshape(-1, len(values))


def join(maps: Sequence[Tensor]) -> Tensor:
    """`torch.cat` along the channels, with dense gradients: layers are slow on slices of a channels-last map."""
    return _Join.apply(*maps) if maps[0].requires_grad else torch.cat(list(maps), 1)


class _Join(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *maps: Tensor) -> Tensor:
        ctx.widths = [x.shape[1] for x in maps]
        return torch.cat(maps, 1)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, ...]:
        return tuple(part.clone() for part in gradients[0].split(ctx.widths, 1))


def fuse(model: nn.Module) -> nn.Module:
    """Fold BatchNorm into the convolution before it, in place, and return the model in eval mode.

    Only modules known to run their children in order are changed. The result is for inference: its weights no
    longer fit the architecture that the config builds.
    """
    for parent in list(model.eval().modules()):
        if type(parent) in (ConvBlock, nn.Sequential) or type(parent).__module__ == "timm.models.resnet":
            for (conv_name, conv), (norm_name, norm) in list(pairwise(parent._modules.items())):
                if type(conv) is nn.Conv2d and type(norm) is nn.BatchNorm2d and norm.track_running_stats:
                    parent.add_module(conv_name, fuse_conv_bn_eval(conv, norm))
                    parent.add_module(norm_name, nn.Identity())
    return model
