"""Networks that say, for each pixel of a view, how much of it lies inside the grain in the middle."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.models.segmentation.deeplabv3 import DeepLabHead

from pollen_lab.models.backbones import timm_models
from pollen_lab.models.blocks import ConvBlock
from pollen_lab.models.rescaling import rescale_convolutions

WIDTHS = (16, 32, 64, 96)  # of the light network, at strides 2 to 16

_Block = partial(ConvBlock, kernel=3, activation=partial(nn.ReLU, inplace=True))


class OutlineNetwork(nn.Module):
    """`forward` takes (b, 3, side, side) images in [0, 1] and gives (b, side, side) logits."""

    def loss(self, images: Tensor, targets: Sequence[Tensor]) -> dict[str, Tensor]:
        """Less the targets' own entropy, so that a perfect answer scores 0."""
        shares = torch.stack(list(targets))
        entropy = (torch.special.entr(shares) + torch.special.entr(1 - shares)).mean()
        return {"mask": 10 * (F.binary_cross_entropy_with_logits(self(images), shares) - entropy)}


class _Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class LightOutline(OutlineNetwork):
    """A small U-Net. It works at half resolution, where each cell answers for its four pixels."""

    def __init__(self) -> None:
        super().__init__()
        entries = [_Block(3, WIDTHS[0], kernel=5, stride=2), *(_Block(*pair, stride=2) for pair in pairwise(WIDTHS))]
        self.down = nn.ModuleList(
            nn.Sequential(entry, *(_Residual(_Block(width, width)) for _ in range(depth)))
            for entry, width, depth in zip(entries, WIDTHS, (0, 1, 1, 2), strict=True)
        )
        upwards = list(pairwise(reversed(WIDTHS)))
        self.narrow = nn.ModuleList(_Block(wide, narrow, kernel=1) for wide, narrow in upwards)
        self.blend = nn.ModuleList(_Block(narrow, narrow) for _, narrow in upwards)
        self.head = nn.Conv2d(WIDTHS[0], 4, 3, padding=1)

    def forward(self, images: Tensor) -> Tensor:
        maps = [images - images.mean((2, 3), keepdim=True)]  # whatever the lamp's colour
        for stage in self.down:
            maps.append(stage(maps[-1]))
        x = maps.pop()
        for narrow, blend in zip(self.narrow, self.blend, strict=True):
            x = blend(maps.pop() + F.interpolate(narrow(x), scale_factor=2))
        return 3 * F.pixel_shuffle(self.head(x), 2)[:, 0].float()  # the factor lets it become sure sooner


class DeepLabV3(OutlineNetwork):
    """The birch paper's: torchvision's head on a timm backbone, dilated to stride 8."""

    def __init__(self, backbone: str, pretrained: bool) -> None:
        super().__init__()
        self.body = timm_models.create(backbone, pretrained, features_only=True, out_indices=(-1,), output_stride=8)
        rescale_convolutions(self.body)
        self.normalise = timm_models.Normalisation(self.body.pretrained_cfg)
        self.head = DeepLabHead(self.body.feature_info.channels()[0], 1)

    def forward(self, images: Tensor) -> Tensor:
        logits = self.head(self.body(self.normalise(images))[0]).float()
        return F.interpolate(logits, images.shape[2:], mode="bilinear")[:, 0]


def build_outline_network(backbone: str | None, pretrained: bool) -> OutlineNetwork:
    return DeepLabV3(backbone, pretrained) if backbone else LightOutline()
