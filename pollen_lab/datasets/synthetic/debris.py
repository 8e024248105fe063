"""What else survives the preparation: organic flocs, charcoal, tissue, mineral grains and dust."""

import cv2
import numpy as np

from pollen_lab.datasets.synthetic.optics import GREY, HUMIC, Layer, Preparation, blur, tint
from pollen_lab.datasets.synthetic.textures import sample_pattern, smooth_noise

PIECES_PER_MM2 = 330
SPECKS_PER_MM2 = 3500


def draw_debris(
    rng: np.random.Generator, preparation: Preparation, shape: tuple[int, int], um_per_px: float
) -> list[Layer]:
    height, width = shape
    dirty_mm2 = height * width * (um_per_px / 1000) ** 2 * rng.uniform(0.3, 1.7)
    layers = [_dust(rng, preparation, shape, um_per_px, rng.poisson(SPECKS_PER_MM2 * dirty_mm2))]
    for _ in range(rng.poisson(PIECES_PER_MM2 * dirty_mm2)):
        draw = (_floc, _charcoal, _tissue, _mineral)[rng.choice(4, p=[0.7, 0.08, 0.08, 0.14])]
        density = draw(rng, preparation, um_per_px)
        left, top = rng.integers(width) - density.shape[1] // 2, rng.integers(height) - density.shape[0] // 2
        layers.append(Layer(density, rng.normal(0, 5), int(left), int(top)))
    return layers


def _dust(
    rng: np.random.Generator, preparation: Preparation, shape: tuple[int, int], um_per_px: float, specks: int
) -> Layer:
    amount = np.zeros(shape, np.float32)
    starts = rng.random((specks, 2)) * shape[::-1]
    ends = starts + rng.normal(0, 0.7 / um_per_px, (specks, 2))
    widths = rng.lognormal(-0.4, 0.45, specks) / um_per_px
    strengths = rng.exponential(0.22, specks) * widths.clip(max=1)
    for start, end, width, strength in zip(starts.astype(int), ends.astype(int), widths, strengths, strict=True):
        cv2.line(amount, start.tolist(), end.tolist(), strength, max(round(width), 1))
    return Layer(tint(amount, (preparation.colour(1) + GREY) / 2), 3)


def _fragment(rng: np.random.Generator, length_um: float, slimness: float, corners: int, step: float) -> np.ndarray:
    """The mask of a random polygon, with room around it for blur."""
    angles = (np.arange(corners) + rng.uniform(-0.45, 0.45, corners)) * 2 * np.pi / corners
    points = (np.cos(angles) + 1j * slimness * np.sin(angles)) * rng.uniform(0.5, 1, corners)
    points *= np.exp(2j * np.pi * rng.random()) * length_um / 2 / step
    polygon = np.column_stack([points.real, points.imag])
    margin = 4 / step + 1
    polygon += margin - polygon.min(0)
    mask = np.zeros(np.ceil(polygon.max(0) + margin).astype(int)[::-1], np.uint8)
    cv2.fillPoly(mask, [(polygon * 16).astype(np.int32)], 255, cv2.LINE_AA, shift=4)
    return mask.astype(np.float32) / 255


def _refracting(amount: np.ndarray, colour: np.ndarray, refraction: float, step: float) -> np.ndarray:
    return tint(amount, colour) + tint(amount - blur(amount, 0.8 / step), GREY * refraction)


def _floc(rng: np.random.Generator, preparation: Preparation, step: float) -> np.ndarray:
    length = min(rng.lognormal(2.3, 0.7), 60)
    cloud = blur(_fragment(rng, length, rng.uniform(0.5, 1), 9, step), min(length / 9, 2) / step)
    lumps = 0.3 * smooth_noise(rng, cloud.shape, 4.5 / step) + 0.2 * smooth_noise(rng, cloud.shape, 1.4 / step)
    amount = (cloud * (1 + lumps) * 5 - 2).clip(0, 1) * (0.75 + lumps).clip(0.1) * rng.uniform(0.2, 0.6 + length / 50)
    return _refracting(amount, preparation.colour(rng.uniform(0, 1.3)), 0.5 * preparation.refraction, step)


def _charcoal(rng: np.random.Generator, preparation: Preparation, step: float) -> np.ndarray:
    mask = _fragment(rng, min(rng.lognormal(2.2, 0.6), 45), rng.uniform(0.25, 0.9), 8, step)
    return tint(mask * (1 + 0.15 * smooth_noise(rng, mask.shape, 3 / step)), (HUMIC + GREY) * rng.uniform(0.7, 1.6))


def _tissue(rng: np.random.Generator, preparation: Preparation, step: float) -> np.ndarray:
    mask = _fragment(rng, rng.uniform(30, 100), rng.uniform(0.06, 0.4), 10, step)
    y, x = np.indices(mask.shape, np.float32) * step
    place = (x + 1j * y) * np.exp(2j * np.pi * rng.random())
    cells = sample_pattern("net", place.real / 26, place.imag / 7)
    amount = mask * (1 + 0.9 * cells + 0.2 * smooth_noise(rng, mask.shape, 6 / step)) * rng.uniform(0.1, 0.35)
    return _refracting(amount, preparation.colour(rng.uniform(0.3, 1.2)), preparation.refraction, step)


def _mineral(rng: np.random.Generator, preparation: Preparation, step: float) -> np.ndarray:
    mask = _fragment(rng, rng.uniform(3, 13), rng.uniform(0.5, 1), 6, step)
    return _refracting(mask, HUMIC * rng.uniform(0, 0.12), -0.6 * preparation.refraction, step)
