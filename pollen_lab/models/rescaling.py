"""Makes pretrained weights as quick to fine-tune as fresh ones are to train."""

from itertools import pairwise

import torch
from torch import nn


@torch.no_grad()
def rescale_convolutions(model: nn.Module) -> None:
    """Shrinks each convolution before a BatchNorm to the size of a fresh one, which leaves the output as it is.

    Adam's steps have a fixed size. timm's `a1` ResNets have weights ten times the usual, so they would barely move.
    """
    for parent in model.modules():
        for conv, norm in pairwise(parent.children()):
            if isinstance(conv, nn.Conv2d) and conv.bias is None and isinstance(norm, nn.BatchNorm2d):
                assert norm.running_mean is not None and norm.running_var is not None
                factor = min(1.0, float((2 / conv.weight[0].numel() / conv.weight.square().mean()).sqrt()))
                conv.weight *= factor
                norm.running_mean *= factor
                norm.running_var.copy_(((norm.running_var + norm.eps) * factor**2 - norm.eps).clamp(min=0))
