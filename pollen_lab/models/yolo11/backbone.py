"""YOLO11's own backbone."""

from torch import Tensor, nn

from pollen_lab.models.blocks import ConvBlock
from pollen_lab.models.detector import Backbone
from pollen_lab.models.yolo11.layers import C2PSA, SPPF, C3k2
from pollen_lab.models.yolo11.scales import scale_named


class Yolo11Backbone(Backbone):
    strides = (8, 16, 32)

    def __init__(self, scale: str) -> None:
        super().__init__()
        size = scale_named(scale)
        c64, c128, c256, c512, c1024 = (size.channels(nominal) for nominal in (64, 128, 256, 512, 1024))

        def stage(incoming: int, halved: int, outgoing: int, deep: bool) -> nn.Sequential:
            return nn.Sequential(
                ConvBlock(incoming, halved, 3, stride=2),
                C3k2(halved, outgoing, size.units, deep or size.always_nested, ratio=0.5 if deep else 0.25),
            )

        self.stem = nn.Sequential(ConvBlock(3, c64, 3, stride=2), stage(c64, c128, c256, deep=False))
        self.p3 = stage(c256, c256, c512, deep=False)
        self.p4 = stage(c512, c512, c512, deep=True)
        self.p5 = stage(c512, c1024, c1024, deep=True).extend([SPPF(c1024), C2PSA(c1024, size.units)])
        self.channels = size.neck_inputs

    def forward(self, images: Tensor) -> list[Tensor]:
        p3 = self.p3(self.stem(images))
        p4 = self.p4(p3)
        return [p3, p4, self.p5(p4)]
