"""Effects that bring out or thin structure: frequency filters and morphology."""

from collections.abc import Callable
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field
from scipy import fft
from skimage.morphology import skeletonize

from pollen_lab.augment.mappings import pixel_centres
from pollen_lab.augment.operations.base import Effect, Positive, Range, Share, operation
from pollen_lab.augment.operations.layers import as_colour, luminance, smoothed
from pollen_lab.augment.patch import Aim


def _filtered(image: np.ndarray, gain_at: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Multiplies the luminance's spectrum by a gain for each squared frequency, in cycles a pixel."""
    grey = luminance(image)
    down, across = ((np.arange(side, dtype=np.float32) / (2 * side)) ** 2 for side in grey.shape)
    spectrum = fft.dctn(grey) * gain_at(down[:, None] + across)  # a cosine transform: no edge wraps around
    return image + as_colour(fft.idctn(spectrum) - grey)


def _low_pass(squared_frequency: np.ndarray, period: float) -> np.ndarray:
    """A second-order Butterworth filter that halves waves of this many pixels."""
    return 1 / (1 + (squared_frequency * period**2) ** 2)


@operation
class HighFrequencyBoost(Effect):
    gain: Range = (1.5, 2.5)
    period: Positive = 8  # waves shorter than this many pixels are raised

    def render(self, image: np.ndarray, aim: Aim, rng: np.random.Generator) -> np.ndarray:
        gain = rng.uniform(*self.gain)
        return _filtered(image, lambda squared: gain - (gain - 1) * _low_pass(squared, self.period))


@operation
class HybridFilter(Effect):
    """A low pass plus a high pass: shape stays, fine detail is raised, and the band between them fades."""

    low_period: Positive = 16
    high_period: Positive = 6
    gain: Range = (1.0, 2.0)  # of the high pass

    def render(self, image: np.ndarray, aim: Aim, rng: np.random.Generator) -> np.ndarray:
        gain, low, high = rng.uniform(*self.gain), self.low_period, self.high_period
        return _filtered(image, lambda squared: _low_pass(squared, low) + gain * (1 - _low_pass(squared, high)))


@operation
class FrequencySpatialEnhancement(Effect):
    """Raises a band of the spectrum, where ornament lies, then sharpens edges by unsharp masking."""

    periods: Range = (5, 16)
    gain: Range = (1.3, 1.8)
    sharpening: Range = (0.3, 0.8)

    def render(self, image: np.ndarray, aim: Aim, rng: np.random.Generator) -> np.ndarray:
        extra, (short, long) = rng.uniform(*self.gain) - 1, self.periods
        raised = _filtered(image, lambda squared: 1 + extra * (_low_pass(squared, short) - _low_pass(squared, long)))
        amount = rng.uniform(*self.sharpening)
        return cv2.addWeighted(raised, 1 + amount, smoothed(raised, 1), -amount, 0)


@operation
class AirSacEnhancement(Effect):
    """Raises local contrast towards both ends of the grain's long axis, where a bisaccate grain has its sacs."""

    gain: Range = (1.6, 2.4)
    share: Annotated[float, Field(gt=0, le=0.5)] = 0.35  # of the grain's length, at each end

    def render(self, image: np.ndarray, aim: Aim, rng: np.random.Generator) -> np.ndarray:
        aim = aim.as_seen_in(image)
        along, _ = aim.grain_coordinates(pixel_centres(aim.width, aim.height))
        sacs = smoothed((aim.mask() & (np.abs(along) > 1 - 2 * self.share)).astype(np.float32), 1.5)
        grey = luminance(image)
        return image + as_colour((grey - smoothed(grey, 3)) * sacs * (rng.uniform(*self.gain) - 1))


@operation
class DilateOrErode(Effect):
    """Grey-level dilation or erosion, with equal chances: dark walls thin or thicken."""

    kernel: Annotated[int, Field(ge=1)] = 3

    def render(self, image: np.ndarray, aim: Aim, rng: np.random.Generator) -> np.ndarray:
        return (cv2.dilate if rng.random() < 0.5 else cv2.erode)(image, np.ones((self.kernel, self.kernel), np.uint8))


@operation
class SkeletonEnhancement(Effect):
    """Darkens the one-pixel skeleton of thin dark structures: walls, spines and the ridges of a net."""

    darkening: Share = 0.3
    width: Annotated[int, Field(ge=3)] = 7  # structures narrower than this are found

    def render(self, image: np.ndarray, aim: Aim, rng: np.random.Generator) -> np.ndarray:
        grey = smoothed(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), 0.8)
        ridges = cv2.morphologyEx(grey, cv2.MORPH_BLACKHAT, np.ones((self.width, self.width), np.uint8))
        threshold, _ = cv2.threshold(ridges, 0, 1, cv2.THRESH_OTSU)
        skeleton = skeletonize(ridges > max(threshold, 5))  # the floor keeps sensor noise out
        return image * as_colour(1 - self.darkening * rng.uniform(0.5, 1) * skeleton)
