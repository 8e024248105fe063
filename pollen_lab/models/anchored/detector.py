"""The frame of YOLOv4 and YOLOv7: backbone stages, a PAN and one head per level."""

from abc import abstractmethod
from collections.abc import Iterable

from torch import Tensor, nn

from pollen_lab.models.anchored.grid import ANCHORS_PER_CELL, Grid, Output, by_anchor
from pollen_lab.models.anchored.layers import PathAggregation, quicken_batch_norm
from pollen_lab.models.detector import Candidates, Detector


class AnchoredDetector(Detector):
    """The last three `stages` end at strides 8, 16 and 32."""

    def __init__(self, stages: Iterable[nn.Module], neck: PathAggregation, heads: Iterable[nn.Module]) -> None:
        super().__init__()
        self.stages = nn.ModuleList(stages)
        self.neck = neck
        self.heads = nn.ModuleList(heads)
        quicken_batch_norm(self)

    @abstractmethod
    def decode(self, logits: Tensor, grid: Grid) -> Tensor:
        """Each slot's box."""

    def forward(self, images: Tensor) -> Output:
        maps = [images]
        for stage in self.stages:
            maps = [*maps[-2:], stage(maps[-1])]
        outputs = [head(level) for head, level in zip(self.heads, self.neck(*maps), strict=True)]
        logits = by_anchor(outputs, outputs[0].shape[1] // ANCHORS_PER_CELL)
        grid = Grid(images)
        return Output(grid, logits, self.decode(logits, grid))

    def predict(self, images: Tensor) -> Candidates:
        return self(images).candidates()

    def feature_layers(self) -> list[nn.Module]:
        return [self.neck.down3, self.neck.up4, self.neck.up5]
