"""Effects of the sensor, and things in the way."""

from typing import Any

import cv2
import numpy as np
from skimage.draw import polygon2mask

from pollen_lab.augment.operations.base import Amount, Effect, Range, Share, operation
from pollen_lab.augment.patch import Aim


@operation
class SensorNoise(Effect):
    """Gaussian noise of `sigma` grey levels or, if `snr_db` is given, that far below the window's RMS value."""

    sigma: Amount = 0.5
    snr_db: float | None = None

    def render(self, image: np.ndarray, aim: Aim, rng: np.random.Generator) -> np.ndarray:
        sigma = self.sigma if self.snr_db is None else cv2.norm(image) / image.size**0.5 / 10 ** (self.snr_db / 20)
        return image + sigma * rng.standard_normal(image.shape, np.float32)


@operation
class PoissonGaussianNoise(Effect):
    """Shot noise, which grows with brightness, plus read noise, which does not."""

    photons: Range = (500, 2000)  # that make a white pixel
    sigma: Amount = 2

    def render(self, image: np.ndarray, aim: Aim, rng: np.random.Generator) -> np.ndarray:
        per_level = rng.uniform(*self.photons) / 255
        return rng.poisson(image * per_level) / per_level + self.sigma * rng.standard_normal(image.shape, np.float32)


@operation
class Occlusion(Effect):
    """Lays a ragged dark particle on the grain. It covers at most `share` of that grain, or of any in `outlines=`."""

    share: Share = 0.15

    def get_params_dependent_on_data(self, params: dict[str, Any], data: dict[str, Any]) -> dict[str, Any]:
        aim, rng = self.aim_in(data), self.random_generator
        angles = (np.arange(9) + rng.uniform(-0.3, 0.3, 9)) * 2 * np.pi / 9
        shape = np.stack([np.cos(angles), np.sin(angles)], axis=1) * rng.uniform(0.6, 1, (9, 1))
        place = aim.somewhere_inside(rng)
        reach = np.sqrt(self.share * _area(aim.outline) / _area(shape))
        near = [
            outline
            for outline in data.get("outlines", [])
            if (outline.min(axis=0) - reach < place).all() and (place < outline.max(axis=0) + reach).all()
        ]
        area = self.share * rng.uniform(0.3, 1) * min(map(_area, [aim.outline, *near]))
        return {"aim": Aim(place + shape * np.sqrt(area / _area(shape)), aim.width, aim.height)}

    def render(self, image: np.ndarray, aim: Aim, rng: np.random.Generator) -> np.ndarray:
        """Here `aim` is the particle."""
        covered = polygon2mask(image.shape[:2], aim.outline[:, ::-1] - 0.5)
        result = image.copy()
        brown = rng.uniform(30, 110) * np.array([1, 0.85, 0.65])
        result[covered] = brown * rng.uniform(0.9, 1.1, (covered.sum(), 1))
        return result


def _area(polygon: np.ndarray) -> float:
    return cv2.contourArea(polygon.astype(np.float32))
