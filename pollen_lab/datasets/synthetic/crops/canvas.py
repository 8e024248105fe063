"""The square that a crop is drawn on, with its source of chance."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from pollen_lab.datasets.contours import coverage
from pollen_lab.datasets.synthetic.optics import blur
from pollen_lab.datasets.synthetic.textures import smooth_noise

# Optical densities in red, green and blue: the lowest and highest of each kind, its greatest strength and its share.
STAINS = (
    ((0.0, 0.1, 1.0), (0.16, 0.42, 1.0), 2.2, 0.68),  # acetolysed
    ((0.3, 0.5, 1.0), (0.7, 0.85, 1.0), 1.5, 0.1),  # humic brown
    ((0.0, 1.0, 0.2), (0.4, 1.0, 0.9), 1.2, 0.09),  # fuchsin and safranin
    ((0.85, 0.85, 0.85), (1.0, 1.0, 1.0), 1.0, 0.09),  # unstained, or a grey camera
    ((0.1, 0.1, 0.1), (1.0, 1.0, 1.0), 1.2, 0.04),
)


@dataclass(frozen=True)
class Canvas:
    """Places are complex numbers in pixels. Lengths of detail are in `unit`s, of which a typical grain spans 70."""

    rng: np.random.Generator
    side: int
    unit: float

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self.rng.random()

    def ratio(self, low: float, high: float) -> float:
        """As likely to be doubled as halved."""
        return low * (high / low) ** self.rng.random()

    def chance(self, share: float) -> bool:
        return self.rng.random() < share

    def direction(self) -> complex:
        angle = self.between(0, 2 * math.pi)
        return complex(math.cos(angle), math.sin(angle))

    def stain(self) -> tuple[np.ndarray, float]:
        """A colour, and the most of it that a grain takes."""
        low, high, strongest, _ = self.rng.choice(np.array(STAINS, object), p=[stain[3] for stain in STAINS])
        return self.rng.uniform(low, high), strongest

    def blank(self) -> np.ndarray:
        return np.zeros((self.side, self.side), np.float32)

    def noise(self, width: float) -> np.ndarray:
        return smooth_noise(self.rng, (self.side, self.side), width * self.unit)

    def blurred(self, image: np.ndarray, sigma: float) -> np.ndarray:
        return blur(image, sigma * self.unit)

    def lens(self, thickness: np.ndarray, sigma: float) -> np.ndarray:
        """The light that matter gathers into itself from beside it. Beyond the focus, the sign is reversed."""
        return self.blurred(thickness, sigma) - self.blurred(thickness, 2 * sigma)

    def filled(self, points: np.ndarray) -> np.ndarray:
        return coverage(as_xy(points), self.side)

    def strokes(self, lines: np.ndarray, width: float) -> np.ndarray:
        """A row of places for each line. A line that stays in one place is a dot."""
        drawn = np.zeros((self.side, self.side), np.uint8)
        points = list(((as_xy(lines) - 0.5) * 16).astype(np.int32))
        cv2.polylines(drawn, points, False, (255,), max(1, round(width * self.unit)), cv2.LINE_AA, shift=4)
        return drawn.astype(np.float32) / 255

    def curve(self, middle: complex, length: float) -> np.ndarray:
        along = np.linspace(-0.5, 0.5, 9)
        return middle + length * self.direction() * (along + 1j * self.between(-0.9, 0.9) * along**2)


def as_xy(points: np.ndarray) -> np.ndarray:
    return np.stack([points.real, points.imag], -1)


def coloured(*parts: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """(side, side, 3) optical density, from maps of amount and their colours."""
    amounts, colours = zip(*parts, strict=True)
    density = np.array(amounts, np.float32).reshape(len(parts), -1).T @ np.array(colours, np.float32)
    return density.reshape(*amounts[0].shape, 3)
