"""Layers that YOLOv4 and YOLOv7 share."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class PyramidPooling(nn.Module):
    """SPP: the map beside its maxima over 5, 9 and 13 cells."""

    def forward(self, x: Tensor) -> Tensor:
        maps = [x]
        for _ in range(3):
            maps.append(functional.max_pool2d(maps[-1], 5, 1, 2))
        return torch.cat(maps, 1)


class TopDown(nn.Module):
    """Narrows a coarse map and a fine one, and joins them at the fine one's size."""

    def __init__(self, narrow_coarse: nn.Module, narrow_fine: nn.Module, merge: nn.Module) -> None:
        super().__init__()
        self.narrow_coarse, self.narrow_fine, self.merge = narrow_coarse, narrow_fine, merge

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        enlarged = functional.interpolate(self.narrow_coarse(coarse), scale_factor=2.0)
        return self.merge(torch.cat([self.narrow_fine(fine), enlarged], 1))


class BottomUp(nn.Module):
    """Halves a fine map and joins it to a coarse one."""

    def __init__(self, halve: nn.Module, merge: nn.Module) -> None:
        super().__init__()
        self.halve, self.merge = halve, merge

    def forward(self, fine: Tensor, coarse: Tensor) -> Tensor:
        return self.merge(torch.cat([self.halve(fine), coarse], 1))


class PathAggregation(nn.Module):
    """PAN over three maps, finest first: down the pyramid, then up again."""

    def __init__(self, top: nn.Module, down4: TopDown, down3: TopDown, up4: BottomUp, up5: BottomUp) -> None:
        super().__init__()
        self.top, self.down4, self.down3, self.up4, self.up5 = top, down4, down3, up4, up5

    def forward(self, c3: Tensor, c4: Tensor, c5: Tensor) -> list[Tensor]:
        top = self.top(c5)
        middle = self.down4(top, c4)
        p3 = self.down3(middle, c3)
        p4 = self.up4(p3, middle)
        return [p3, p4, self.up5(p4, top)]


def quicken_batch_norm(model: nn.Module) -> None:
    """At the published momenta of 0.01 to 0.03, statistics need hundreds of steps to forget their starting values."""
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 0.1
