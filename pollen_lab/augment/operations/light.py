"""Effects of the illumination."""

from typing import Annotated

import cv2
import numpy as np
from pydantic import Field

from pollen_lab.augment.mappings import pixel_centres
from pollen_lab.augment.operations.base import Amount, Effect, Range, Share, operation
from pollen_lab.augment.operations.layers import as_colour, luminance, slopes, smoothed, spot
from pollen_lab.augment.patch import Aim

_WAVELENGTHS_NM = np.array([610, 550, 465])


@operation
class UnevenLight(Effect):
    """An off-centre lamp and a slope across the field. The mean gain is 1."""

    vignette: Share = 0.3
    slope: Share = 0.2  # from one side of the window to the other

    def render(self, image: np.ndarray, aim: Aim, rng: np.random.Generator) -> np.ndarray:
        lamp = spot(aim, rng.random(2) * 2 * aim.middle, aim.middle.max()) * self.vignette * rng.uniform(0.5, 1)
        ramp = rng.uniform(-self.slope, self.slope, 2) / (2 * aim.middle)
        gain = lamp + cv2.transform(pixel_centres(aim.width, aim.height), ramp[None])
        return image * as_colour(1 + gain - gain.mean())


@operation
class PolarisedLight(Effect):
    """Partly crossed polars: the field dims, and walls shine in an interference colour.

    A wall is taken to be birefringent along itself, so it shines by sin² of twice its angle to the polariser.
    """

    crossing: Share = 0.35  # 1 would leave the field black
    retardation_nm: Range = (200, 450)

    def render(self, image: np.ndarray, aim: Aim, rng: np.random.Generator) -> np.ndarray:
        x, y = slopes(smoothed(luminance(image), 1))
        cos, sin, energy = (smoothed(term, 1.5) for term in (x * x - y * y, 2 * x * y, x * x + y * y))
        doubled = rng.uniform(0, np.pi)
        shine = ((sin * float(np.cos(doubled)) - cos * float(np.sin(doubled))) / (energy + 4)) ** 2
        colour = np.sin(np.pi * rng.uniform(*self.retardation_nm) / _WAVELENGTHS_NM) ** 2
        crossing = self.crossing * rng.uniform(0.5, 1)
        return image * np.float32(1 - crossing) + cv2.merge([shine * float(255 * crossing * part) for part in colour])


@operation
class ReliefLighting(Effect):
    """Reads darkness as height, and shades that relief under lamps from several directions."""

    lamps: Annotated[int, Field(ge=1, le=16)] = 3
    relief: Amount = 0.04  # pixels of height for a grey level

    def render(self, image: np.ndarray, aim: Aim, rng: np.random.Generator) -> np.ndarray:
        x, y = slopes(smoothed(luminance(image), 1) * self.relief)
        azimuths, powers = rng.uniform(0, 2 * np.pi, self.lamps), rng.dirichlet(np.ones(self.lamps))
        lit = np.zeros_like(x)
        for cos, sin, power in np.column_stack([np.cos(azimuths), np.sin(azimuths), powers]).tolist():
            lit += power * np.maximum(1 + x * cos + y * sin, 0)  # Lambert's law, for a lamp 45° high
        return image * as_colour(lit / np.sqrt(1 + x * x + y * y))
