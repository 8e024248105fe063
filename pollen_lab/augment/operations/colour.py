"""Effects on colour and tone."""

from typing import Annotated

import cv2
import numpy as np
from pydantic import Field

from pollen_lab.augment.mappings import translation
from pollen_lab.augment.operations.base import Effect, Positive, Range, Share, operation
from pollen_lab.augment.operations.layers import blended, mixed_channels, spot
from pollen_lab.augment.patch import Aim


@operation
class ToneJitter(Effect):
    """Brightness, contrast and each channel's gain."""

    brightness: Share = 0.1
    contrast: Share = 0.1
    colour: Share = 0.04

    def render(self, image: np.ndarray, aim: Aim, rng: np.random.Generator) -> np.ndarray:
        light, slope, *tints = rng.uniform(-1, 1, 5).tolist()
        gain = (1 + self.brightness * light) * (1 + self.colour * np.array(tints))
        slope = 1 + self.contrast * slope
        return mixed_channels(image, np.diag(gain * slope), gain * (1 - slope) * cv2.mean(image)[:3])


@operation
class HistogramNormalisation(Effect):
    """Matches each channel's histogram to that of the luminance, which removes a colour bias at every tone."""

    blend: Range = (0.5, 1.0)

    def render(self, image: np.ndarray, aim: Aim, rng: np.random.Generator) -> np.ndarray:
        levels, blend = np.arange(256), rng.uniform(*self.blend)
        reference = _histogram(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)).cumsum()
        tables = []
        for counts in map(_histogram, cv2.split(image)):
            matched = np.searchsorted(reference, counts.cumsum() - counts / 2)
            tables.append(np.clip(np.round(levels + blend * (matched - levels)), 0, 255))
        return cv2.LUT(image, np.dstack(tables).astype(np.uint8))


@operation
class ColourNormalisation(Effect):
    """Moves each channel's mean and spread towards standard values."""

    mean: Positive = 180
    spread: Positive = 30
    blend: Range = (0.5, 1.0)

    def render(self, image: np.ndarray, aim: Aim, rng: np.random.Generator) -> np.ndarray:
        mean, spread = (values.ravel() for values in cv2.meanStdDev(image))
        blend = rng.uniform(*self.blend)
        gain = 1 + blend * (self.spread / np.maximum(spread, self.spread / 2) - 1)  # empty glass is not blown up
        return mixed_channels(image, np.diag(gain), mean + blend * (self.mean - mean) - gain * mean)


@operation
class WhitePoint(Effect):
    """Scales the channels so that the brightest part of the window, the empty glass, is neutral."""

    share: Annotated[float, Field(gt=0, le=1)] = 0.1  # of the pixels

    def render(self, image: np.ndarray, aim: Aim, rng: np.random.Generator) -> np.ndarray:
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        threshold = np.searchsorted(_histogram(grey).cumsum(), grey.size * (1 - self.share))
        white = np.maximum(cv2.mean(image, (grey >= threshold).view(np.uint8))[:3], 1)
        return mixed_channels(image, np.diag(white.mean() / white), np.zeros(3))


@operation
class LabEnhancement(Effect):
    """In CIELAB, raises the contrast of lightness and the strength of colour."""

    lightness: Range = (1.05, 1.3)
    chroma: Range = (1.1, 1.5)

    def render(self, image: np.ndarray, aim: Aim, rng: np.random.Generator) -> np.ndarray:
        lab = cv2.cvtColor(image, cv2.COLOR_RGB2Lab)
        gain = np.array([rng.uniform(*self.lightness), *[rng.uniform(*self.chroma)] * 2])
        neutral = np.array([cv2.mean(lab)[0], 128, 128])
        return cv2.cvtColor(mixed_channels(lab, np.diag(gain), neutral * (1 - gain)), cv2.COLOR_Lab2RGB)


@operation
class ChannelMixing(Effect):
    """Each channel becomes a weighted mean of all three."""

    share: Annotated[float, Field(ge=0, le=0.5)] = 0.25  # the most that it takes from each other channel

    def render(self, image: np.ndarray, aim: Aim, rng: np.random.Generator) -> np.ndarray:
        weights = rng.uniform(0, self.share, (3, 3))
        return mixed_channels(image, weights + np.diag(1 - weights.sum(axis=1)), np.zeros(3))


@operation
class ChannelSeparation(Effect):
    """A decorrelation stretch: widens the two lesser principal axes of colour, where the channels differ."""

    gain: Range = (1.5, 2.5)

    def render(self, image: np.ndarray, aim: Aim, rng: np.random.Generator) -> np.ndarray:
        colours = image[::2, ::2].reshape(-1, 3).astype(np.float64)
        axes = np.linalg.eigh(np.cov(colours.T))[1]
        gain = rng.uniform(*self.gain)
        matrix = axes @ np.diag([gain, gain, 1]) @ axes.T
        return mixed_channels(image, matrix, (np.eye(3) - matrix) @ cv2.mean(image)[:3])


@operation
class ChannelOffset(Effect):
    """Shifts red and blue against green, in opposite directions, as lateral chromatic aberration does."""

    pixels: Annotated[int, Field(ge=1)] = 3

    def render(self, image: np.ndarray, aim: Aim, rng: np.random.Generator) -> np.ndarray:
        x, y = rng.uniform(-self.pixels, self.pixels, 2)
        red, green, blue = cv2.split(image)
        red, blue = (
            cv2.warpAffine(
                plane, translation(sign * x, sign * y).matrix[:2], plane.shape[::-1], borderMode=cv2.BORDER_REFLECT
            )
            for plane, sign in [(red, 1), (blue, -1)]
        )
        return cv2.merge([red, green, blue])


@operation
class LocalTint(Effect):
    """Changes the colour of a soft spot on the grain, like uneven staining."""

    colour: Share = 0.2  # the most that a channel's gain changes
    radius: Positive = 0.5  # of the grain's radius

    def render(self, image: np.ndarray, aim: Aim, rng: np.random.Generator) -> np.ndarray:
        tinted = mixed_channels(image, np.diag(1 + rng.uniform(-self.colour, self.colour, 3)), np.zeros(3))
        return blended(image, tinted, spot(aim, aim.somewhere_inside(rng), self.radius * aim.radius))


def _histogram(plane: np.ndarray) -> np.ndarray:
    return cv2.calcHist([plane], [0], None, [256], [0, 256]).ravel().astype(np.float64)
