"""Effects on colour and tone."""

import cv2
import numpy as np

from pollen_lab.augment.operations.base import Effect, Share, operation
from pollen_lab.augment.patch import Aim


@operation
class ToneJitter(Effect):
    """Brightness, contrast and each channel's gain."""

    brightness: Share = 0.1
    contrast: Share = 0.1
    colour: Share = 0.04

    def render(self, image: np.ndarray, aim: Aim, rng: np.random.Generator) -> np.ndarray:
        light, slope, *tints = rng.uniform(-1, 1, 5).tolist()
        gains = [(1 + self.brightness * light) * (1 + self.colour * tint) for tint in tints]
        slope = 1 + self.contrast * slope
        matrix = np.zeros((3, 4))
        for channel, (gain, mean) in enumerate(zip(gains, cv2.mean(image), strict=False)):
            matrix[channel, channel], matrix[channel, 3] = gain * slope, gain * mean * (1 - slope)
        return cv2.transform(image, matrix)
