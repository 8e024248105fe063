"""A grain in optical section: its shape, wall, pores, folds and halo."""

from functools import cache

import cv2
import numpy as np

from pollen_lab.datasets.synthetic.crops.canvas import Canvas, coloured
from pollen_lab.datasets.synthetic.grain import draw_grain
from pollen_lab.datasets.synthetic.morphology import MORPHOLOGY
from pollen_lab.datasets.synthetic.optics import GREY, Preparation, blur

BEARINGS = np.linspace(0, 2 * np.pi, 180, endpoint=False)
RAYS = np.exp(1j * BEARINGS)
ORDERS = np.arange(1, 10)
WAVES = np.concatenate([np.cos(ORDERS[:, None] * BEARINGS), np.sin(ORDERS[:, None] * BEARINGS)])
VIOLET = np.array([-0.1, 0.35, -1.0])  # the fringe that an objective's colour error leaves beside a wall
SLIDE_GRAINS, SLIDE_GRAIN_PX = 480, 80  # how many of the slides' own grains are drawn for reuse, and how long
SLIDE_SHARE, PLAIN_SHARE = 0.2, 0.05

Drawn = tuple[np.ndarray, np.ndarray]  # optical density, and the places along the outer wall


def any_grain(canvas: Canvas, centre: complex, radius: float, stain: np.ndarray, strength: float) -> Drawn:
    """It just fits the circle."""
    if canvas.chance(SLIDE_SHARE):
        return _slide_grain(canvas, centre, radius)
    if canvas.chance(PLAIN_SHARE):
        return _plain_shape(canvas, centre, radius, stain * max(strength, 0.3))
    return _walled_grain(canvas, centre, radius, stain, strength)


def _wobble(canvas: Canvas, decay: float) -> np.ndarray:
    """A smooth closed profile of about unit spread."""
    return (canvas.rng.standard_normal((2, len(ORDERS))) / ORDERS**decay).ravel() @ WAVES


def _polygon(corners: int) -> np.ndarray:
    half = np.pi / corners
    return np.cos(half) / np.cos(BEARINGS % (2 * half) - half)


def _fitted(canvas: Canvas, shapes: np.ndarray, centre: complex, radius: float) -> np.ndarray:
    """Stretches and turns rows of places together, so that the first row just fits the circle."""
    stretch = canvas.ratio(1, 2.3) if canvas.chance(0.17) else canvas.ratio(1, 1.15)
    shapes = shapes * canvas.direction()
    shapes = (shapes.real * stretch + 1j * shapes.imag) * canvas.direction()
    middle, size = _enclosing(shapes[0])
    return (shapes - middle) * radius / size + centre


def _enclosing(points: np.ndarray) -> tuple[complex, float]:
    middle, size = cv2.minEnclosingCircle((100 * points).astype(np.complex64).view(np.float32).reshape(-1, 2))
    return complex(*middle) / 100, size / 100


def _plain_shape(canvas: Canvas, centre: complex, radius: float, colour: np.ndarray) -> Drawn:
    """Without a wall, as a calibration bead or an opaque spore is."""
    radii = _polygon(int(canvas.rng.choice([3, 3, 4]))) if canvas.chance(0.45) else 1
    outline = _fitted(canvas, (radii * RAYS)[None], centre, radius)[0]
    return coloured((canvas.filled(outline), colour + canvas.between(0, 0.8))), outline


def _section(canvas: Canvas) -> tuple[np.ndarray, np.ndarray]:
    """Rows of radii: the wall's outside and inside, and both sides of a ring-shaped fold. And the pores' bearings."""
    rng, between = canvas.rng, canvas.between
    corners = int(rng.choice([3, 3, 3, 3, 3, 3, 2, 4, 5, 6]))
    angular = between(0, 1) if canvas.chance(0.2) else between(0, 0.4)
    sides = max(corners, 3)
    plan = _polygon(sides) if canvas.chance(0.5) else 1 + np.pi / sides**2 * (np.cos(sides * BEARINGS) - 1) / 2
    body = 1 + angular * (plan - 1) + canvas.ratio(0.008, 0.06) * _wobble(canvas, 1.2)
    pores = (np.arange(corners) + rng.normal(0, 0.03, corners)) * 2 * np.pi / corners
    aside = np.abs((BEARINGS - pores[:, None] + np.pi) % (2 * np.pi) - np.pi)
    aside /= between(0.13, 0.27) * rng.uniform(0.8, 1.25, (corners, 1))
    porate = canvas.chance(0.85)
    swelling = porate * (np.exp(-(aside.clip(max=4) ** between(1.8, 3.5))) * rng.uniform(0.4, 1.2, (corners, 1))).sum(0)
    opening = porate * (np.exp(-((aside.clip(max=2) / 0.33) ** 2)) * rng.uniform(-0.6, 1, (corners, 1)).clip(0)).sum(0)
    smooth = body + between(0.04, 0.2) * swelling
    outer = smooth - between(0, 0.09) * opening
    if canvas.chance(0.07):
        outer = outer + between(0.02, 0.1) * np.abs(np.sin(BEARINGS * rng.integers(7, 20))) ** between(1, 5)
    wall = canvas.ratio(0.065, 0.22) * np.exp(between(0.05, 0.3) * _wobble(canvas, 0.8))
    inner = np.minimum(smooth - wall - between(0, 0.22) * swelling, outer - 0.02)
    fold = body - wall - between(0, 0.13) + between(0.02, 0.08) * _wobble(canvas, 0.9)
    fold = np.minimum(fold, outer - 0.05)
    fold_inner = fold - (between(0.03, 0.1) * (1 + 0.7 * _wobble(canvas, 1))).clip(0)
    return np.stack([outer, inner, fold, fold_inner]).clip(0.15), pores[: corners * porate]


def _walled_grain(canvas: Canvas, centre: complex, radius: float, stain: np.ndarray, strength: float) -> Drawn:
    between, chance, noise = canvas.between, canvas.chance, canvas.noise
    radii, pores = _section(canvas)
    outer, inner, fold, fold_inner = _fitted(canvas, radii * RAYS, centre, radius)
    body, hollow = canvas.filled(outer), canvas.filled(inner)
    wall = (body - hollow) * (1 + between(0.05, 0.25) * noise(between(4, 14)))
    folds = canvas.blank()
    if chance(0.5):
        folds += (canvas.filled(fold) - canvas.filled(fold_inner)) * between(0.3, 1.2)
    if chance(0.4):
        middles = [centre + radius * between(0, 0.7) * canvas.direction() for _ in range(canvas.rng.integers(1, 5))]
        creases = np.array([canvas.curve(middle, radius * between(0.4, 1.5)) for middle in middles])
        folds += canvas.strokes(creases, between(1, 4)) * body * between(0.3, 1)
    if len(pores) and chance(0.75):  # the chamber under a pore, and its canal
        at = np.rint(pores / BEARINGS[1]).astype(int) % len(BEARINGS)
        canals = np.stack([inner[at] + (outer[at] - inner[at]) * between(0.4, 1), (inner[at] * 2 + outer[at]) / 3], 1)
        wall *= 1 - between(0.3, 0.9) * canvas.blurred(canvas.strokes(canals, between(1.5, 5)), 0.7)
    texture = noise(canvas.ratio(1, 5)) * canvas.ratio(0.01, 0.4 if chance(0.25) else 0.07) * body
    matter = strength * (body * (1 + 0.07 * noise(20)) + texture) + (wall + 0.6 * folds) * (
        between(0.08, 0.45) + between(0, 0.7) * min(strength, 1)
    )

    refraction, sigma = canvas.ratio(0.45, 1.7), between(0.6, 1.5)
    lens = canvas.lens(wall + folds + between(0, 0.5) * body + texture, sigma)
    focus = between(-0.7, 1.1) + between(0.2, 0.7) * noise(between(10, 30))
    soft = canvas.blurred(body, between(0.6, 1.3))
    edge = between(0, 0.8) * (body - soft).clip(0) + between(0, 0.6) * soft * (1 - soft) * chance(0.6)
    lining = canvas.lens(hollow, sigma) * between(-0.7, 0.7)
    shade = refraction * (edge * (1 + 0.4 * noise(15)) - lens * focus + lining) + 0.5 * texture
    shade += between(-0.02, 0.08) * body + between(-0.1, 0.25) * wall * (1 + 0.6 * noise(25))
    glints = canvas.blurred((wall + folds) * noise(between(4, 9)), 0.8)
    shade += glints * between(0, 0.2)
    in_oil = chance(0.3 + 0.5 * min(strength, 1))
    if in_oil:  # the whole grain is a lens, whose rim is dark and dull, and on some sides ends as sharply as a wall
        nearness = 1 - canvas.blurred(body, between(1.5, 6))
        graded, band = 2.6 * nearness, 8 * (nearness - between(0.1, 0.25) + 0.1 * noise(25))
        rim = body * (band if chance(0.5) else graded).clip(0, 1) * (0.7 + 0.35 * noise(25)).clip(0, 1)
        matter *= 1 - between(0.35, 0.95) * rim
        shade += rim * between(0.15, 0.8) * min(0.25 + strength, 1)
    # As people draw it: a dark line belongs to the wall, and a glow without the wall's colour is its halo.
    shade = body * np.maximum(shade, -between(0.5, 0.9) * matter) + (1 - body) * np.minimum(shade, between(0.02, 0.14))
    spread = canvas.blurred(body, between(1.3, 5 if in_oil else 3.2))
    halo = spread * (1 - body) * refraction * (between(0, 1.3) + between(0, 0.35) * noise(30)).clip(0)
    fringe = np.sqrt(spread.clip(0)) * (1 - spread) ** 3 * (1 - soft) * between(0, 0.3)
    parts = [
        (matter, stain),
        (shade, GREY),
        (halo, stain * between(0, 0.25 + 0.5 * min(strength, 1)) - canvas.rng.uniform(0.85, 1.15, 3)),
        (fringe, VIOLET * between(0, 0.7) + between(0, 0.5)),
        (lens * refraction, VIOLET * between(-0.6, 0.1)),
    ]
    if chance(0.3):  # pyrite and other things inside it
        spots = [[centre + radius * between(0, 0.9) * canvas.direction()] * 2 for _ in range(canvas.rng.integers(1, 5))]
        dark = canvas.blurred(canvas.strokes(np.array(spots), canvas.ratio(1.5, 11)), canvas.ratio(0.4, 2.5))
        parts.append((dark * body, GREY * canvas.ratio(0.2, 1.6)))
    density = coloured(*parts)
    if chance(0.65 if in_oil else 0.5):  # it lies aslant, with a part out of focus
        share = (0.4 + 0.5 * noise(35)).clip(0, 1)
        if in_oil and chance(0.6):  # or only its dull rim does
            share = (4 * canvas.blurred(rim, 2)).clip(0, 1) * (3.5 * (1 - spread)).clip(0, 1)
        density = cv2.blendLinear(density, canvas.blurred(density, between(0.8, 2.5)), 1 - share, share)
    return density, outer


def _slide_grain(canvas: Canvas, centre: complex, radius: float) -> Drawn:
    density, outline = _kept_slide_grain(int(canvas.rng.integers(SLIDE_GRAINS)))
    middle, size = _enclosing(outline)
    turn = canvas.direction() * radius / size
    shift = centre - middle * turn
    corner = shift + (turn - 1) * (0.5 + 0.5j)  # OpenCV counts from a pixel's middle
    matrix = np.array([[turn.real, -turn.imag, corner.real], [turn.imag, turn.real, corner.imag]])
    moved = cv2.warpAffine(density, matrix, (canvas.side, canvas.side), flags=cv2.INTER_CUBIC)
    return moved * np.float32(canvas.ratio(0.6, 1.5)), outline * turn + shift


@cache
def _kept_slide_grain(number: int) -> Drawn:
    """Bladders, spines, furrows and nets come from the taxa of the synthetic slides, which are slower to draw."""
    rng, form = np.random.default_rng([number, 1]), list(MORPHOLOGY.values())[number % len(MORPHOLOGY)]
    grain = draw_grain(rng, form, Preparation.random(rng), form.length / SLIDE_GRAIN_PX)
    return blur(np.sum([layer.density for layer in grain.layers], axis=0), 0.5), grain.outline @ [1, 1j]
