"""YOLO11's blocks, under their published names."""

from torch import Tensor, nn
from torch.nn import functional as F

from pollen_lab.models.blocks import ConvBlock, join

HEAD_CHANNELS = 64


class Bottleneck(nn.Module):
    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(ConvBlock(channels, hidden, 3), ConvBlock(hidden, channels, 3))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.branch(x)


class CrossStage(nn.Module):
    """Half of the channels go through the units, and half around them.

    Two convolutions make the halves: slicing one wider map would cost a copy in channels-last memory.
    """

    def __init__(self, channels: int, units: list[nn.Module]) -> None:
        super().__init__()
        self.through = nn.Sequential(ConvBlock(channels, channels // 2), *units)
        self.around = ConvBlock(channels, channels // 2)
        self.merge = ConvBlock(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        return self.merge(join([self.through(x), self.around(x)]))


class C3k(CrossStage):
    def __init__(self, channels: int) -> None:
        super().__init__(channels, [Bottleneck(channels // 2, channels // 2) for _ in range(2)])


class C3k2(nn.Module):
    """A chain of units, all of whose outputs are merged. `nested` units are C3k, the others bottlenecks."""

    def __init__(self, in_channels: int, out_channels: int, units: int, nested: bool, ratio: float = 0.5) -> None:
        super().__init__()
        hidden = int(out_channels * ratio)
        self.around = ConvBlock(in_channels, hidden)
        self.through = ConvBlock(in_channels, hidden)
        self.units = nn.ModuleList(C3k(hidden) if nested else Bottleneck(hidden, hidden // 2) for _ in range(units))
        self.merge = ConvBlock((2 + units) * hidden, out_channels)

    def forward(self, x: Tensor) -> Tensor:
        maps = [self.around(x), self.through(x)]
        for unit in self.units:
            maps.append(unit(maps[-1]))
        return self.merge(join(maps))


class SPPF(nn.Module):
    """Maxima over 5, 9 and 13 cells, from three poolings in a row."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.reduce = ConvBlock(channels, channels // 2)
        self.merge = ConvBlock(2 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        maps = [self.reduce(x)]
        for _ in range(3):
            maps.append(F.max_pool2d(maps[-1], 5, stride=1, padding=2))
        return self.merge(join(maps))


class AttentionUnit(nn.Module):
    """Self-attention over the cells of a map, with a depthwise position term, then a feed-forward layer."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.heads = channels // HEAD_CHANNELS
        self.queries_and_keys = ConvBlock(channels, channels, activation=nn.Identity)
        self.values = ConvBlock(channels, channels, activation=nn.Identity)
        self.position = ConvBlock(channels, channels, 3, groups=channels, activation=nn.Identity)
        self.project = ConvBlock(channels, channels, activation=nn.Identity)
        self.feed_forward = nn.Sequential(
            ConvBlock(channels, 2 * channels), ConvBlock(2 * channels, channels, activation=nn.Identity)
        )

    def forward(self, x: Tensor) -> Tensor:
        values = self.values(x)
        queries, keys = self._by_head(self.queries_and_keys(x)).chunk(2, -1)
        attended = F.scaled_dot_product_attention(queries, keys, self._by_head(values))
        batch, channels, height, width = x.shape
        attended = attended.transpose(1, 2).reshape(batch, height, width, channels).permute(0, 3, 1, 2)
        x = x + self.project(self.position(values) + attended)
        return x + self.feed_forward(x)

    def _by_head(self, x: Tensor) -> Tensor:
        """(batch, channels, height, width) to (batch, heads, cells, channels of a head)."""
        return x.permute(0, 2, 3, 1).reshape(x.shape[0], -1, self.heads, HEAD_CHANNELS).transpose(1, 2)


class C2PSA(CrossStage):
    def __init__(self, channels: int, units: int) -> None:
        super().__init__(channels, [AttentionUnit(channels // 2) for _ in range(units)])
