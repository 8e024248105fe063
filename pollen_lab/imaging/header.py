"""What an image file says about itself, and the limits on it."""

from dataclasses import dataclass

import numpy as np

MAX_PIXELS = 150_000_000  # in one plane
MAX_PLANES = 256
MAX_STACK_PIXELS = 1_000_000_000  # in all planes together
MAX_CHANNELS = 16
MAX_SLIDE_PIXELS = 100_000_000_000  # in one plane of a scan that is read a region at a time

# EXIF orientation -> whether to swap the axes, then mirror left-right, then mirror top-bottom
_TURNS = {2: (0, 1, 0), 3: (0, 1, 1), 4: (0, 0, 1), 5: (1, 0, 0), 6: (1, 1, 0), 7: (1, 1, 1), 8: (1, 0, 1)}


@dataclass(frozen=True)
class Header:
    stored_size: tuple[int, int]  # width and height before the EXIF rotation
    orientation: int = 1
    planes: int = 1

    def __post_init__(self) -> None:
        width, height = self.stored_size
        if not width * height:
            raise ValueError("it holds no pixels")
        if width * height > MAX_PIXELS:
            raise ValueError(f"{width}×{height} is over the limit of {MAX_PIXELS:,} pixels; export it as tiles")
        if self.planes > MAX_PLANES or self.planes * width * height > MAX_STACK_PIXELS:
            raise ValueError(
                f"its stack is over the limit of {MAX_PLANES} planes or {MAX_STACK_PIXELS:,} pixels in all; "
                "export fewer planes"
            )

    @property
    def _turns(self) -> tuple[int, int, int]:
        return _TURNS.get(self.orientation, (0, 0, 0))

    @property
    def size(self) -> tuple[int, int]:
        """Width and height of the upright image."""
        return self.stored_size[::-1] if self._turns[0] else self.stored_size

    def upright_planes(self, planes: np.ndarray) -> np.ndarray:
        swap, mirror_x, mirror_y = self._turns
        planes = planes.swapaxes(1, 2) if swap else planes
        return np.ascontiguousarray(planes[:, :: -1 if mirror_y else 1, :: -1 if mirror_x else 1])

    def upright_points(self, points: np.ndarray) -> np.ndarray:
        """Moves (..., 2) points on the stored pixels to the upright image."""
        swap, *mirrors = self._turns
        points = points[..., ::-1] if swap else points
        return np.where(mirrors, np.array(self.size) - points, points)
