"""One field of view: grains laid among debris, and photographed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pollen_lab.core.detections import Detections
from pollen_lab.core.errors import UserError, suggestion
from pollen_lab.datasets.synthetic.debris import draw_debris
from pollen_lab.datasets.synthetic.grain import Grain, draw_grain
from pollen_lab.datasets.synthetic.morphology import MORPHOLOGY
from pollen_lab.datasets.synthetic.optics import Preparation, photograph

PLANE_SPACING_UM = 3
CLOSEST = 0.8  # distance between two grains, as a share of the one at which they touch
UM_PER_PX_RANGE = (0.05, 8)
MOST_PIXELS = 200_000_000  # in all planes of a field
WIDEST_UM = 10_000


@dataclass(frozen=True, eq=False)
class DrawnField:
    planes: np.ndarray  # (p, h, w, 3) uint8 RGB, by depth; plane p // 2 is focused on the grains
    grains: Detections  # in the order asked for; labels index (*TAXA, MARKER)
    outlines: list[np.ndarray]  # for each grain, a (k, 2) polygon of x, y around the outer wall


def draw_field(
    rng: np.random.Generator, taxa: Sequence[str], width: int, height: int, um_per_px: float, planes: int = 1
) -> DrawnField:
    """A synthetic field with one whole grain for each entry of `taxa`."""
    check_field(width, height, um_per_px, planes)
    names = list(MORPHOLOGY)
    for taxon in taxa:
        if taxon not in names:
            raise UserError(f"There is no synthetic taxon '{taxon}'. {suggestion(taxon, names)}")
    preparation = Preparation.random(rng)
    grains = [draw_grain(rng, MORPHOLOGY[taxon], preparation, um_per_px) for taxon in taxa]
    grains = _scatter(rng, grains, width, height)
    layers = draw_debris(rng, preparation, (height, width), um_per_px)
    layers += [layer for grain in grains for layer in grain.layers]
    depths = (np.arange(planes) - planes // 2) * PLANE_SPACING_UM
    outlines = [grain.outline for grain in grains]
    boxes = [[*outline.min(0), *outline.max(0)] for outline in outlines]
    return DrawnField(
        photograph(rng, layers, preparation, (height, width), um_per_px, depths),
        Detections.of(boxes, [names.index(taxon) for taxon in taxa]),
        outlines,
    )


def check_field(width: int, height: int, um_per_px: float, planes: int) -> None:
    finest, coarsest = UM_PER_PX_RANGE
    if not finest <= um_per_px <= coarsest:
        raise UserError(f"Synthetic slides are drawn at {finest} to {coarsest} µm/px, not at {um_per_px}.")
    if min(width, height, planes) < 1:
        raise UserError(f"A field needs at least one pixel and one plane, not {width}×{height} px in {planes} planes.")
    if width * height * planes > MOST_PIXELS or max(width, height) * um_per_px > WIDEST_UM:
        raise UserError(
            f"A synthetic field holds up to {MOST_PIXELS:,} pixels in all its planes, and is up to {WIDEST_UM:,} µm "
            "wide. Ask for smaller fields."
        )


def _scatter(rng: np.random.Generator, grains: list[Grain], width: int, height: int) -> list[Grain]:
    for _ in range(30):
        if (placed := _try_scatter(rng, grains, np.array([width, height]))) is not None:
            return placed
    raise UserError(
        f"{len(grains)} grain(s) of these taxa do not fit in {width}×{height} px. Ask for fewer, or a larger field."
    )


def _try_scatter(rng: np.random.Generator, grains: list[Grain], field: np.ndarray) -> list[Grain] | None:
    """Places the largest first, each at the first random spot that is free enough."""
    placed = list(grains)
    centres, radii = np.empty((0, 2)), np.empty((0, 2))
    for index in np.argsort([-np.ptp(grain.outline, axis=0).prod() for grain in grains]):
        low, high = grains[index].outline.min(0), grains[index].outline.max(0)
        first, last = np.ceil(-low), np.floor(field - high)
        if (first > last).any():
            return None
        shifts = rng.integers(first, last, (60, 2), endpoint=True)
        spots, radius = shifts + (low + high) / 2, (high - low) / 2
        free = (np.linalg.norm((spots[:, None] - centres) / (radii + radius), axis=2) >= CLOSEST).all(1)
        if not free.any():
            return None
        placed[index] = grains[index].moved(*shifts[free.argmax()].tolist())
        centres, radii = np.vstack([centres, spots[free.argmax()]]), np.vstack([radii, radius])
    return placed
