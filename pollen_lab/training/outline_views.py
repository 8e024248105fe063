"""An outline model's training samples: views as it will be given them, each with the pixels that its grain covers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from pollen_lab.augment.patch import Patch
from pollen_lab.augment.plan import AugmentationPlan
from pollen_lab.datasets.contours import coverage
from pollen_lab.datasets.fields import Field
from pollen_lab.datasets.synthetic.crops import draw_crop
from pollen_lab.datasets.synthetic.optics import blur
from pollen_lab.imaging.reading import read_image
from pollen_lab.morphometry.outlining import FILL, View
from pollen_lab.training.pixel_store import PixelStore
from pollen_lab.training.samples import Sample, Samples

FIRST_LOOK_SHARE = 0.3  # of the views; the others are zoomed to their grain
EDGE_BLUR_PX = 0.6  # a soft edge lets the network place it between pixels
KEPT_VIEWS = 2  # the width of a labelled grain's stored surroundings, in zoomed views
GENERATED_EPOCH = 10_000  # views; none is ever repeated
FRAMED_SHARE, CUT_SHARE, EMPTY_SHARE = 0.4, 0.06, 0.015  # of generated views: near a crop's edge, across it, no grain


def _placing(rng: np.random.Generator, side: int) -> tuple[np.ndarray, float]:
    """The centre and radius of the circle around a view's grain."""
    if rng.random() < FIRST_LOOK_SHARE:
        radius = rng.uniform(0.14, 0.5)
        return side * (0.5 + rng.normal(0, 0.2 * min(radius, 0.55 - radius), 2)), side * radius
    return side * (0.5 + rng.normal(0, 0.015, 2)), side * FILL / 2 * rng.uniform(0.9, 1.08)


def _target(outline: np.ndarray, side: int) -> torch.Tensor:
    return torch.from_numpy(blur(coverage(outline, side), EDGE_BLUR_PX).clip(0, 1))


class OutlineViews(Samples):
    """Of labelled grains."""

    def __init__(
        self, fields: Sequence[Field], side: int, plan: AugmentationPlan | None, seed: int, file: Path
    ) -> None:
        super().__init__(fields, plan, seed)
        self.side = side
        self.outlines = [self._kept(o).from_image(o) for field in fields for o in field.outlines.values()]
        self.store = PixelStore(file, fields, self._surroundings)

    def _kept(self, outline: np.ndarray) -> View:
        zoomed = View.zoomed(outline, self.side)
        return replace(zoomed, span=KEPT_VIEWS * zoomed.span, side=round(1.5 * KEPT_VIEWS * self.side))

    def _surroundings(self, field: Field) -> Iterator[np.ndarray]:
        image = read_image(field.path)
        return (self._kept(outline).picture(image) for outline in field.outlines.values())

    def sample(self, grain: int, plan: AugmentationPlan | None, rng: np.random.Generator) -> Sample:
        outline, side = self.outlines[grain], self.side
        view = View.zoomed(outline, side)
        if plan:
            centre, radius = _placing(rng, side)
            span = view.span * FILL * side / (2 * radius)
            view = View(view.centre + (0.5 - centre / side) * span, span, side)

        def with_margin(margin: int) -> Patch:
            wider = replace(view, span=view.span * (1 + 2 * margin / side), side=side + 2 * margin)
            return Patch(wider.picture(self.store[grain]), [wider.from_image(outline)])

        patch = plan.apply(with_margin, side, 0, 0, rng) if plan else with_margin(0)
        return patch.image, _target(patch.outlines[0], side)


class GeneratedViews(Samples):
    """Each is drawn anew, so there is nothing to store or to augment."""

    def __init__(self, side: int, seed: int) -> None:
        self.side, self.seed, self.epoch_size = side, seed, GENERATED_EPOCH

    def __getitem__(self, number: int) -> Sample:
        return self.sample(number, None, np.random.default_rng([self.seed, 1, number]))

    def sample(self, grain: int, plan: AugmentationPlan | None, rng: np.random.Generator) -> Sample:
        empty = rng.random() < EMPTY_SHARE
        image, outline = draw_crop(rng, self.side, *_placing(rng, self.side), empty)
        if rng.random() < FRAMED_SHARE:
            _fill_beyond_a_frame(image, outline, rng)
        return image, _target(outline, self.side) * (not empty)

    def close(self) -> None:
        """There is no store."""


def _fill_beyond_a_frame(image: np.ndarray, outline: np.ndarray, rng: np.random.Generator) -> None:
    """A cut grain keeps its whole outline, so that one predicted across the frame gives it away."""
    angle, side = rng.uniform(0, 2 * np.pi) * (rng.random() < 0.75), len(image)
    normals = np.exp(1j * (angle + np.pi / 2 * rng.permutation(4)[: rng.integers(1, 5)]))
    normals = np.stack([normals.real, normals.imag])
    reach, size = (outline @ normals).max(0), np.ptp(outline, axis=0).max()
    limits = reach + size * (0.01 + rng.exponential(0.1, len(reach)))
    if rng.random() < CUT_SHARE / FRAMED_SHARE:
        limits[0] = reach[0] - size * rng.uniform(0, 0.35)
    places = np.arange(side, dtype=np.float32) + 0.5
    beyond = np.any([places * x + places[:, None] * y > far for (x, y), far in zip(normals.T, limits, strict=True)], 0)
    # Programs that turn or pad a crop fill it with black or white.
    fill = np.median(image[:: side - 1, ::4], axis=(0, 1)) if rng.random() < 0.85 else rng.choice([0, 255])
    image[beyond] = fill
