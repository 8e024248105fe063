"""YOLO11's neck and head on a backbone. With the ResNet of `backbones`, this is Pollen-YOLO."""

from collections.abc import Sequence

from torch import Tensor, nn

from pollen_lab.core.errors import UserError
from pollen_lab.models.detector import Backbone, Candidates, Detector, Target
from pollen_lab.models.yolo11.assigner import assign
from pollen_lab.models.yolo11.head import Cells, Head, decode
from pollen_lab.models.yolo11.loss import detection_loss
from pollen_lab.models.yolo11.neck import Neck
from pollen_lab.models.yolo11.scales import scale_named


class Yolo11(Detector):
    """`scale` (n, s, m, l or x) sizes the neck and head, which read the backbone's three coarsest maps."""

    def __init__(self, num_classes: int, backbone: Backbone, scale: str) -> None:
        super().__init__()
        if not isinstance(backbone, Backbone):
            raise UserError(f"model.backbone is {backbone!r}, not a backbone. Choose one, as in backbone=resnet18.")
        strides = list(backbone.strides[-3:])
        if len(strides) < 3 or strides != [strides[0], 2 * strides[0], 4 * strides[0]]:
            raise UserError(
                f"The backbone's maps have strides {list(backbone.strides)}, but YOLO11's neck needs three whose "
                "strides double, such as 8, 16 and 32. Choose another backbone."
            )
        self.size_multiple = strides[-1]
        self.backbone = backbone
        self.neck = Neck(backbone.channels[-3:], scale_named(scale))
        self.head = Head(self.neck.channels, strides, num_classes)

    def forward(self, images: Tensor) -> Cells:
        return self.head(self.neck(self.backbone(images)[-3:]))

    def loss(self, images: Tensor, targets: Sequence[Target]) -> dict[str, Tensor]:
        cells = self(images)
        return detection_loss(cells, assign(cells, targets))

    def predict(self, images: Tensor) -> Candidates:
        cells = self(images)
        return Candidates(decode(cells.side_logits, cells.centres, cells.strides), cells.class_logits.float().sigmoid())

    def feature_layers(self) -> list[nn.Module]:
        return [self.neck.p3, self.neck.p4, self.neck.p5]
