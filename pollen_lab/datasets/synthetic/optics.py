"""The preparation and the microscope: stain, defocus, light and camera noise."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from pollen_lab.datasets.synthetic.textures import smooth_noise

# Optical densities in red, green and blue.
ACETOLYSED = np.array([0.08, 0.27, 1.0], np.float32)
FUCHSIN = np.array([0.08, 0.85, 0.42], np.float32)
HUMIC = np.array([0.42, 0.58, 0.85], np.float32)
GREY = np.ones(3, np.float32)
HALO = np.array([-0.8, -0.85, -1.15], np.float32)

STAINED_SHARE = 0.2
BLUR_PER_DEFOCUS = 0.11  # µm of blur for each µm out of focus


@dataclass(frozen=True)
class Preparation:
    """What all objects in one field share."""

    stain: np.ndarray  # optical density of a typical wall
    light: np.ndarray  # RGB of the empty slide
    refraction: float  # strength of dark edges and bright walls, which the mounting medium sets
    resolution_um: float

    @classmethod
    def random(cls, rng: np.random.Generator) -> Preparation:
        if rng.random() < STAINED_SHARE:
            stain, light, refraction = FUCHSIN, np.array([236, 235, 234]) * rng.uniform(0.93, 1.02), 0.3
        else:
            stain, refraction = ACETOLYSED, 1.0
            light = np.array([168, 171, 182]) + rng.uniform(-0.1, 1) * np.array([54, 49, 32])
        return cls(
            (stain * rng.uniform(0.9, 1.1) * rng.normal(1, 0.03, 3)).astype(np.float32),
            (light + rng.normal(0, 1.1, 3)).astype(np.float32),
            refraction * rng.uniform(0.75, 1.2),
            rng.uniform(0.14, 0.26),
        )

    def colour(self, brown: float) -> np.ndarray:
        return self.stain + np.float32(0.75 * brown) * (HUMIC - self.stain)


@dataclass(frozen=True)
class Layer:
    """A patch of optical density at one depth. Negative density is light gathered by refraction."""

    density: np.ndarray  # (h, w, 3) float32
    depth_um: float
    left: int = 0
    top: int = 0


def tint(amount: np.ndarray, colour: np.ndarray) -> np.ndarray:
    """(h, w, 3) optical density of a coloured substance."""
    return cv2.merge([np.multiply(amount, channel, dtype=np.float32) for channel in colour])


def blur(image: np.ndarray, sigma_px: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (2 * int(2.5 * sigma_px) + 3,) * 2, sigma_px)


def photograph(
    rng: np.random.Generator,
    layers: list[Layer],
    preparation: Preparation,
    shape: tuple[int, int],
    um_per_px: float,
    depths_um: np.ndarray,
) -> np.ndarray:
    """(planes, h, w, 3) uint8 RGB: the layers in transmitted light, focused at each depth."""
    unevenness = smooth_noise(rng, shape, 250 / um_per_px) * rng.uniform(0.005, 0.03)
    lamp = tint(1 + unevenness, preparation.light)
    noise = rng.uniform(1, 3)
    planes = np.empty((len(depths_um), *shape, 3), np.uint8)
    for plane, depth in zip(planes, depths_um, strict=True):
        density = np.zeros_like(lamp)
        for layer in layers:
            blur_um = np.hypot(preparation.resolution_um, BLUR_PER_DEFOCUS * (layer.depth_um - depth))
            _add(density, blur(layer.density, blur_um / um_per_px), layer.left, layer.top)
        image = cv2.exp(-density) * lamp + tint(rng.standard_normal(shape, np.float32), GREY * noise)
        plane[:] = image.clip(0, 255, out=image)
    return planes


def _add(canvas: np.ndarray, patch: np.ndarray, left: int, top: int) -> None:
    patch = patch[max(-top, 0) :, max(-left, 0) :]
    target = canvas[max(top, 0) :, max(left, 0) :][: patch.shape[0], : patch.shape[1]]
    target += patch[: target.shape[0], : target.shape[1]]
