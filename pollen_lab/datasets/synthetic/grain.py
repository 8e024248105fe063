"""One grain, of any taxon, in a random view."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation
from skimage.measure import find_contours

from pollen_lab.datasets.synthetic.morphology import Morphology, Ornament
from pollen_lab.datasets.synthetic.optics import GREY, HALO, Layer, Preparation, blur, tint
from pollen_lab.datasets.synthetic.spheroid import BEARINGS, STEPS, Projection, along_edge, apertures, silhouette
from pollen_lab.datasets.synthetic.textures import CELLS, sample_pattern, smooth_noise

SIZE_SPREAD = 0.055
ODD_TONE_SHARE = 0.08  # bleached or darkened grains
COARSEST_UM_PER_PX = 0.6  # coarser grains are drawn finer and then binned, so that ornament does not alias
MARGIN_UM = 5  # room for the halo and for defocus
BLADDER = Morphology(1, 1, wall=0.9, tone=1, brown=0, ornament=Ornament("net", 3.0, 0.75, 0.2))


@dataclass(frozen=True)
class Grain:
    layers: list[Layer]
    outline: np.ndarray  # (k, 2) x, y of the outer wall; pixel i spans i to i + 1

    def moved(self, left: int, top: int) -> "Grain":
        return Grain(
            [replace(layer, left=left, top=top) for layer in self.layers], self.outline + np.array([left, top])
        )


@dataclass(frozen=True)
class Shell:
    """A body or a bladder, as (h, w) maps."""

    inside: np.ndarray  # µm inside the outer edge
    wall: np.ndarray  # the wall in optical section
    face: np.ndarray  # the wall above and below that section


def draw_grain(rng: np.random.Generator, form: Morphology, preparation: Preparation, um_per_px: float) -> Grain:
    binning = int(np.ceil(um_per_px / COARSEST_UM_PER_PX))
    step = um_per_px / binning
    folded = rng.random() < form.folding
    inside, wall, face = _shells(rng, form, folded, step, binning)
    body = (inside / step + 0.5).clip(0, 1)
    face = face * (1 + 0.07 * smooth_noise(rng, body.shape, 5 / step))
    wall = wall * (1 + 0.13 * smooth_noise(rng, body.shape, 4 / step) + 0.08 * smooth_noise(rng, body.shape, 1 / step))
    creases = _creases(rng, inside, step) * body if folded else np.zeros_like(body)

    colour = preparation.colour(form.brown + rng.normal(0, 0.05)) * form.tone * rng.lognormal(0, 0.07)
    if rng.random() < ODD_TONE_SHARE:
        colour = colour * rng.uniform(0.6, 1.9)
    # The wall is a lens: bright along its middle, dark at both of its edges, with a halo outside.
    lens = wall + 0.5 * creases
    lit = blur(lens, 0.3 / step) - blur(lens, 0.75 / step)
    glint = smooth_noise(rng, body.shape, 3.5 / step)
    lit *= 1 + 0.3 * glint
    edge = np.exp(-(((inside - 0.1) / 0.4) ** 2).clip(max=30)) * (1 - 0.2 * glint)
    halo = np.exp(-(((inside + 1.2) / 0.8) ** 2).clip(max=30)) * rng.uniform(0.05, 0.17)
    section = tint(wall + 0.55 * creases, colour) + tint(halo, HALO * preparation.refraction)
    section += tint(0.33 * edge - 1.05 * lit - 0.07 * wall, GREY * preparation.refraction)
    surface = tint(face, 0.48 * colour + 0.06 * preparation.refraction * form.tone**2)

    size = (body.shape[1] // binning, body.shape[0] // binning)
    depth = rng.normal(0, 1.5) if rng.random() < 0.92 else rng.uniform(-7, 7)
    layers = [
        Layer(cv2.resize(density, size, interpolation=cv2.INTER_AREA), depth + above)
        for density, above in ((section, 0), (surface, 1.5))
    ]
    contour = max(find_contours(inside, 0), key=len)[:-1].astype(np.float32)
    corners = cv2.approxPolyDP(contour, 0.08, closed=True)[:, 0, ::-1]
    return Grain(layers, (corners.astype(float) + 0.5) / binning)


def _pose(rng: np.random.Generator, form: Morphology) -> np.ndarray:
    """Grain frame to µm on the slide. Grains tend to settle on their broadest side, and are a little squashed."""
    elongation = form.polar / form.equatorial
    if abs(elongation - 1) < 0.07 or rng.random() < (0.5 if form.sacci else 0.12):
        tilt = np.arccos(rng.uniform(-1, 1) * (0.5 if elongation > 1.4 else 1))
    else:
        tilt = rng.normal(np.pi / 2 if elongation > 1 or form.sacci else 0, 0.22)
    spin = rng.normal(0, 0.3) if form.sacci else rng.uniform(0, 2 * np.pi)
    turn = Rotation.from_euler("zxz", [spin, tilt, rng.uniform(0, 2 * np.pi)]).as_matrix()
    scale = 1 + SIZE_SPREAD * np.clip(rng.normal(), -2.5, 2.5)
    return scale * (np.eye(3) + rng.uniform(-0.035, 0.035, (3, 3))) @ turn


def _shells(
    rng: np.random.Generator, form: Morphology, folded: bool, step: float, binning: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The maps of a `Shell`, for the body and any bladders together."""
    pose = _pose(rng, form)
    depth = form.equatorial * (0.85 if form.sacci else 1)
    parts = [(form, Projection.of(pose, (form.equatorial, depth, form.polar)), np.zeros(2))]
    if sacci := form.sacci:
        view = Projection.of(pose, (sacci.width, sacci.width * 1.15, sacci.width * 0.95))
        parts += [(BLADDER, view, pose[:2] @ [side * sacci.out, 0, -sacci.down]) for side in (-1, 1)]
    edges = [silhouette(part, view) * _dents(rng, 0.035 if folded else 0.014) for part, view, _ in parts]

    reach = np.hstack(
        [
            view.stretch @ (edge * [np.cos(BEARINGS), np.sin(BEARINGS)]) + centre[:, None]
            for (_, view, centre), edge in zip(parts, edges, strict=True)
        ]
    )
    margin = MARGIN_UM + form.ornament.height
    corner = reach.min(1) - margin - rng.uniform(0, step * binning, 2)
    columns, rows = np.ceil((reach.max(1) + margin - corner) / step / binning).astype(int) * binning
    points = np.indices((rows, columns), np.float32)[::-1] * step
    shells = [
        _shell(rng, part, view, edge, points + (corner - centre).astype(np.float32)[:, None, None], step)
        for (part, view, centre), edge in zip(parts, edges, strict=True)
    ]
    body, *bladders = shells
    inside, wall, face = body.inside, body.wall, body.face
    for bladder in bladders:
        showing = 1 - 0.6 * (body.inside / 4).clip(0, 1)
        inside = np.maximum(inside, bladder.inside)
        wall = wall * (1 - 0.5 * (bladder.inside / 4).clip(0, 1)) + 0.9 * bladder.wall * showing**2
        face = face + bladder.face * showing
    return inside, wall, face


def _dents(rng: np.random.Generator, depth: float) -> np.ndarray:
    orders = np.arange(2, 7)[:, None]
    waves = np.cos(orders * BEARINGS + rng.uniform(0, 2 * np.pi, orders.shape))
    return 1 + (waves * rng.uniform(0, depth, orders.shape) * 3 / orders).sum(0)


def _shell(
    rng: np.random.Generator, form: Morphology, view: Projection, edge: np.ndarray, points: np.ndarray, step: float
) -> Shell:
    ornament = form.ornament
    gap, thickening = apertures(form, view.directions(BEARINGS, np.ones(STEPS), np.zeros(STEPS)))
    notch = (0.9 if form.furrows and form.furrows.width > 2 else 0.3) * form.wall
    rounded_gap = np.convolve(np.pad(gap, 6, "wrap"), np.hanning(13) / 6, "valid")
    bearing, across, inside = view.locate(points, edge - rounded_gap * notch / view.radius)

    elements = round(2 * np.pi * view.radius / ornament.spacing)
    phase = BEARINGS * elements + 1.2 * np.sin(5 * BEARINGS + rng.uniform(0, 7))
    peaks = (1 - np.arccos(np.cos(phase)) / np.pi) ** 2 * (1 - rounded_gap)
    raised = ornament.height * peaks * (0.85 + 0.15 * np.sin(7 * BEARINGS + rng.uniform(0, 7)))
    outer = inside + along_edge(raised, bearing)
    body = (outer / step + 0.5).clip(0, 1)
    hollow = ((inside - along_edge(form.wall * (1 + 0.7 * thickening), bearing)) / max(step, 0.4) + 0.5).clip(0, 1)
    columns = 1 + 0.5 * ornament.contrast * (peaks - 0.33)
    wall = body * (1 - hollow) * along_edge((1 - 0.8 * gap) * columns, bearing)

    across = across.clip(max=1)
    up = np.sqrt(1 - across * across)
    upper = view.directions(bearing, across, up)
    if ornament.pattern == "stripes":  # along the meridians
        x, y = np.arctan2(upper[1], upper[0]) * view.radius, upper[2] * view.radius
    else:
        arc = 2 * view.radius * across / (1 + up) * 0.85
        x, y = arc * np.cos(bearing), arc * np.sin(bearing)
    shift_x, shift_y = rng.uniform(0, CELLS, 2)
    pattern = sample_pattern(ornament.pattern, x / ornament.spacing + shift_x, y / ornament.spacing + shift_y)
    opening, thickening = apertures(form, upper)
    near = (1 + 1.6 * ornament.contrast * pattern + 1.3 * thickening) * (1 - 0.95 * opening)
    opening, thickening = apertures(form, view.directions(bearing, across, -up))
    far = blur((1 + thickening) * (1 - opening), 0.8 / step)
    slant = 0.8 + 0.55 * across**4  # light crosses more wall near the edge
    return Shell(outer, wall, (0.68 * near + 0.32 * far) * slant * body * (0.3 + 0.7 * hollow))


def _creases(rng: np.random.Generator, inside: np.ndarray, step: float) -> np.ndarray:
    """Curved, spindle-shaped bands where the wall lies double."""
    radius = float(inside.max())
    centre = np.array(inside.shape, np.float32)[:, None, None] / 2
    y, x = (np.indices(inside.shape, np.float32) - centre) * step
    creases = np.zeros_like(inside)
    for _ in range(rng.integers(1, 3)):
        angle = rng.uniform(0, 2 * np.pi)
        cos, sin = np.cos(angle), np.sin(angle)
        along = (x * cos + y * sin) / radius + rng.uniform(-0.3, 0.3)
        aside = y * cos - x * sin + radius * (rng.uniform(-0.6, 0.6) + rng.uniform(-0.4, 0.4) * along**2)
        half_width = rng.uniform(0.7, 1.6) * (1 - along**2)
        creases += ((half_width - np.abs(aside)) / 0.5 + 0.5).clip(0, 1)
    return creases
