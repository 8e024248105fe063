"""PollenSENet, the backbone of Pollen-YOLO: a ResNet with three switches."""

from collections.abc import Collection

from torch import Tensor, nn

from pollen_lab.core.errors import UserError
from pollen_lab.models.backbones import timm_models
from pollen_lab.models.backbones.adjustment import Adjustment
from pollen_lab.models.backbones.attention import AveragePooling, DualPathExcitation, DualPooling, SqueezeExcitation
from pollen_lab.models.detector import Backbone

DEPTHS = (18, 34, 50, 101, 152)
POOLINGS = {"average": AveragePooling, "dual": DualPooling}
EXCITATIONS = {"se": SqueezeExcitation, "dpeb": DualPathExcitation}
ABSENT = "none"


class PollenResNet(Backbone):
    """timm's ResNet, with attention in every unit and an adjustment after every stage. Only the ResNet is pretrained.

    Untrained, the last BatchNorm of each unit has zero gain, so even 152 layers start as a shallow network.
    """

    strides = (4, 8, 16, 32)

    def __init__(self, depth: int, pooling: str, excitation: str, adjustment: bool, pretrained: bool = False) -> None:
        super().__init__()
        _check_choice("depth", depth, DEPTHS)
        _check_choice("pooling", pooling, [ABSENT, *POOLINGS])
        _check_choice("excitation", excitation, [ABSENT, *EXCITATIONS])
        _check_choice("adjustment", adjustment, [True, False])
        if pooling == ABSENT and excitation != ABSENT:
            raise UserError(
                f"backbone.excitation={excitation} needs pooled channels, but backbone.pooling is {ABSENT}. "
                f"Set backbone.excitation={ABSENT} too, or choose a pooling."
            )
        plain = timm_models.create(f"resnet{depth}", pretrained, num_classes=0, zero_init_last=True)
        self.normalise = timm_models.Normalisation(plain.pretrained_cfg)
        self.stem = nn.Sequential(plain.conv1, plain.bn1, plain.act1, plain.maxpool)
        self.channels = [level["num_chs"] for level in plain.feature_info[1:]]
        self.stages = nn.ModuleList()
        for number, channels in enumerate(self.channels, 1):
            units = plain.get_submodule(f"layer{number}")
            for unit in units:  # timm applies `se` to the residual branch, before the sum
                unit.se = (
                    nn.Identity() if excitation == ABSENT else EXCITATIONS[excitation](channels, POOLINGS[pooling]())
                )
            self.stages.append(nn.Sequential(units, Adjustment(channels) if adjustment else nn.Identity()))

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = [self.stem(self.normalise(images))]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return maps[1:]


def _check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise UserError(f"backbone.{name}={value} is not known. Choose from: {', '.join(map(str, choices)).lower()}.")
