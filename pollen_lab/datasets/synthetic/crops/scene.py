"""A grain among debris and neighbours, as some camera shows it."""

from pathlib import Path

import cv2
import numpy as np

from pollen_lab.datasets import contours
from pollen_lab.datasets.generated import CocoSplit, cached, write_jpeg, write_labels
from pollen_lab.datasets.synthetic.crops.canvas import Canvas, as_xy, coloured
from pollen_lab.datasets.synthetic.crops.grains import any_grain
from pollen_lab.datasets.synthetic.optics import GREY, HUMIC

UNITS_PER_RADIUS = 35
SCORED_SIDE_PX = 200


def draw_crop(
    rng: np.random.Generator, side: int, centre: np.ndarray, radius: float, empty: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """(side, side, 3) uint8 RGB, and the (k, 2) outline of the grain, which just fits the given circle."""
    canvas, middle = Canvas(rng, side, radius / UNITS_PER_RADIUS * rng.uniform(0.85, 1.2)), complex(*centre)
    stain, strongest = canvas.stain()
    strength = canvas.ratio(0.05, strongest) if canvas.chance(0.7) else strongest * canvas.between(0.35, 1)
    density, outline = any_grain(canvas, middle, radius, stain, strength)
    density *= not empty
    for _ in range(0 if empty else rng.choice(3, p=[0.82, 0.14, 0.04])):
        size, touching = radius * canvas.ratio(0.35, 1.4), rng.choice(outline) - middle
        place = middle + touching * (1 + size * canvas.between(0.72, 1.3) / abs(touching))
        density += any_grain(canvas, place, size, stain, min(strength * canvas.ratio(0.4, 2.5), strongest))[0]
    free = 1 - canvas.blurred(canvas.filled(outline), 1.5) * canvas.between(0.3, 1.3) * (not empty)
    for _ in range(rng.choice(5, p=[0.2, 0.28, 0.24, 0.16, 0.12])):
        density += _debris(canvas, rng.choice(outline), middle, stain, free.clip(0))
    return _photograph(canvas, density + _dust(canvas)), as_xy(outline)


def _debris(canvas: Canvas, contact: complex, middle: complex, stain: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Flocs all over, a piece that touches the grain, or fibres. Only the share `free` of it lies on the grain."""
    between, noise, kind = canvas.between, canvas.noise, canvas.rng.random()
    if kind < 0.4:
        cloud = noise(between(14, 45)) + between(0.1, 0.5) * noise(between(3, 8)) + between(-1.3, 0.8)
        mask = (cloud * canvas.ratio(1, 8)).clip(0, 1)
    elif kind < 0.85:
        size, corners = canvas.ratio(4, 32) * canvas.unit, int(canvas.rng.integers(4, 14))
        place = contact + (contact - middle) / abs(contact - middle) * size * between(0.1, 0.9)
        rays = np.exp(2j * np.pi * np.arange(corners) / corners) * canvas.direction()
        mask = canvas.filled(place + size * rays * canvas.rng.uniform(0.5, 1.2, corners))
        if canvas.chance(0.65):
            mask = (canvas.blurred(mask, 2) * (4 + 1.5 * noise(between(2.5, 6))) - 1.5).clip(0, 1)
    else:
        places = [
            contact + canvas.direction() * between(0, 0.4) * canvas.side for _ in range(canvas.rng.integers(1, 6))
        ]
        mask = canvas.strokes(
            np.array([canvas.curve(at, between(15, 70) * canvas.unit) for at in places]), between(1, 5)
        )
    lumps = between(0.05, 0.4) * noise(between(1.5, 4)) + between(0.1, 0.35) * noise(between(5, 12))
    amount = mask * (1 + lumps).clip(0) * free
    colour = stain + (HUMIC - stain) * between(0, 0.7) if canvas.chance(0.88) else GREY
    lens = canvas.lens(amount, between(0.6, 1.3))
    density = coloured((amount, colour * canvas.ratio(0.08, 1.4)), (lens, GREY * between(-1.3, 1.3)))
    return canvas.blurred(density, canvas.ratio(0.8, 4)) if canvas.chance(0.45) else density


def _dust(canvas: Canvas) -> np.ndarray:
    places = canvas.rng.uniform(0, canvas.side, (round(canvas.ratio(1, 40)), 2)) @ [1, 1j]
    specks = canvas.strokes(np.stack([places, places], 1), canvas.ratio(1, 5))
    specks = canvas.lens(specks, canvas.ratio(0.5, 1.8)) * canvas.between(-0.7, 0.9)
    return coloured((specks + canvas.noise(60) * canvas.between(0, 0.04), GREY))


def _photograph(canvas: Canvas, density: np.ndarray) -> np.ndarray:
    rng = canvas.rng
    lamp = canvas.between(140, 245) * rng.normal(1, 0.08 if canvas.chance(0.25) else 0.02, 3)
    image = cv2.transform(cv2.exp(-density), np.diag(lamp))
    image = canvas.blurred(image, canvas.ratio(0.7, 1.8) if canvas.chance(0.3) else canvas.between(0.25, 0.7))
    if canvas.chance(0.4):  # glare from what is out of focus
        image += (canvas.blurred(image, canvas.between(1.5, 4)) - image) * canvas.between(0.1, 0.5)
    if canvas.chance(0.2):  # cameras sharpen
        image += (image - canvas.blurred(image, 1.2)) * canvas.between(0.3, 1.2)
    image += coloured((rng.standard_normal(image.shape[:2], np.float32), GREY * canvas.ratio(0.3, 4)))
    pixels = cv2.convertScaleAbs(image.clip(0))
    if canvas.chance(0.3):
        saved = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(70, 98))])[1]
        return np.asarray(cv2.imdecode(saved, cv2.IMREAD_COLOR))
    return pixels


def cached_crops(count: int, seed: int) -> Path:
    """A COCO folder in the cache, with `count` crops to validate on and as many to test on."""

    def write(folder: Path) -> None:
        splits = {"val": CocoSplit(), "test": CocoSplit()}
        for part, (name, labels) in enumerate(splits.items()):
            for number in range(count):
                rng = np.random.default_rng([seed, 2, part, number])  # training draws from [seed, 1, ...]
                centre, radius = SCORED_SIDE_PX * rng.uniform(0.44, 0.56, 2), SCORED_SIDE_PX * rng.uniform(0.24, 0.42)
                image, outline = draw_crop(rng, SCORED_SIDE_PX, centre, radius)
                write_jpeg(path := folder / name / f"generated_{number:04d}.jpg", image)
                labels.add_image(number, path, SCORED_SIDE_PX)
                labels.add_grain(0, outline)
        write_labels(folder, splits, ["Pollen"], {"description": "Crops drawn by pollen-lab", "synthetic": True})

    code = [Path(contours.__file__), *Path(__file__).parents[1].rglob("*.py")]
    return cached("crops", (count, seed), code, write)
