"""The path aggregation neck: context flows down to the fine maps, then detail back up."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional as F

from pollen_lab.models.blocks import ConvBlock, join
from pollen_lab.models.yolo11.layers import C3k2
from pollen_lab.models.yolo11.scales import Scale


class Neck(nn.Module):
    """Takes three maps, finest first. Maps of other widths than YOLO11's own go through 1×1 projections."""

    def __init__(self, in_channels: Sequence[int], size: Scale) -> None:
        super().__init__()
        fits = tuple(in_channels) == size.neck_inputs
        self.projections = nn.ModuleList(
            nn.Identity() if fits else ConvBlock(given, wanted)
            for given, wanted in zip(in_channels, size.neck_inputs, strict=True)
        )
        c3, c4, c5 = size.neck_inputs
        self.channels = p3, p4, p5 = [size.channels(nominal) for nominal in (256, 512, 1024)]
        self.middle = C3k2(c5 + c4, p4, size.units, size.always_nested)
        self.p3 = C3k2(p4 + c3, p3, size.units, size.always_nested)
        self.halve_p3 = ConvBlock(p3, p3, 3, stride=2)
        self.p4 = C3k2(p3 + p4, p4, size.units, size.always_nested)
        self.halve_p4 = ConvBlock(p4, p4, 3, stride=2)
        self.p5 = C3k2(p4 + c5, p5, size.units, nested=True)

    def forward(self, maps: Sequence[Tensor]) -> list[Tensor]:
        c3, c4, c5 = (project(x) for project, x in zip(self.projections, maps, strict=True))
        middle = self.middle(join([_doubled(c5), c4]))
        p3 = self.p3(join([_doubled(middle), c3]))
        p4 = self.p4(join([self.halve_p3(p3), middle]))
        p5 = self.p5(join([self.halve_p4(p4), c5]))
        return [p3, p4, p5]


def _doubled(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2.0)
