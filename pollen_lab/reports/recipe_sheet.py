"""A contact sheet of augmentation recipes: a grain as it is, after each step alone, and after all of them."""

import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from pollen_lab.augment.patch import Patch, bounds, ellipse_outline
from pollen_lab.augment.plan import AugmentationPlan
from pollen_lab.augment.recipe import Recipe, run_steps
from pollen_lab.datasets.fields import Field
from pollen_lab.datasets.synthetic import draw_field
from pollen_lab.datasets.synthetic.morphology import MORPHOLOGY
from pollen_lab.imaging import tiles
from pollen_lab.imaging.reading import read_image
from pollen_lab.reports.figures import new_figure, save_figure

WINDOW = 128
GRAIN = 72  # pixels that a grain's longer side is shown at
SURROUNDINGS = 3 * WINDOW
CELL_WIDTH, CELL_HEIGHT = WINDOW + 8, WINDOW + 60


@dataclass(frozen=True, eq=False)
class Example:
    """One grain among its surroundings."""

    scene: Patch
    grain: int

    def cut(self, margin: int) -> Patch:
        box = np.reshape(bounds(self.scene.outlines[self.grain]), (2, 2))
        x, y = (np.round(box.mean(axis=0)).astype(int) - WINDOW // 2 - margin).tolist()
        side = WINDOW + 2 * margin
        return Patch(tiles.cut(self.scene.image, x, y, side, side), [each - (x, y) for each in self.scene.outlines])


def generated_example(taxon: str, rng: np.random.Generator) -> Example:
    field = draw_field(rng, [taxon], SURROUNDINGS, SURROUNDINGS, MORPHOLOGY[taxon].length / GRAIN)
    return Example(Patch(field.planes[0], field.outlines), 0)


def labelled_example(fields: Sequence[Field], label: int, rng: np.random.Generator) -> Example:
    """A random grain of the taxon, if possible one that the edge of its image does not cut."""
    grains = [(field, int(index)) for field in fields for index in np.flatnonzero(field.grains.labels == label)]
    whole = [
        (field, index)
        for field, index in grains
        if min(box := field.grains.boxes[index]) > 1 and box[2] < field.width - 1 and box[3] < field.height - 1
    ]
    field, index = (whole or grains)[rng.integers(len(whole or grains))]
    side = max(1, round(float(field.grains.sizes[index].max()) * SURROUNDINGS / GRAIN))
    x, y = np.round(field.grains.centres[index] - side / 2).astype(int).tolist()
    image = tiles.rescale(tiles.cut(read_image(field.path), x, y, side, side), SURROUNDINGS / side)
    outlines = [field.outlines.get(number, ellipse_outline(box)) for number, box in enumerate(field.grains.boxes)]
    return Example(Patch(image, [(outline - (x, y)) * SURROUNDINGS / side for outline in outlines]), index)


def draw_recipe_sheet(
    plan: AugmentationPlan, example_of: Callable[[str], Example], source: str, path: Path, rng: np.random.Generator
) -> Path:
    """`example_of` gives a grain of a taxon, and `source` says where the grains are from."""
    example_of = cache(example_of)
    shown = _recipes_with_taxa(plan)
    cells = 2 + max(len(recipe.steps) for recipe, _ in shown)
    blocks = min(2, len(shown))
    rows = -(-len(shown) // blocks)
    width, height = max(blocks * (cells + 0.2), 4) * CELL_WIDTH, rows * CELL_HEIGHT
    figure = new_figure(width / 100, height / 100 + 0.5)
    figure.suptitle(f"aug={plan.name} on {source}\nEach step is forced to act. Grains are shown at about {GRAIN} px.")
    axes = figure.add_subplot(xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()
    for number, (recipe, taxon) in enumerate(shown):
        left, top = number // rows * (cells + 0.2) * CELL_WIDTH, number % rows * CELL_HEIGHT
        title = recipe.name if recipe.name == taxon else f"{recipe.name}, shown on {taxon}"
        axes.text(left, top + 12, title, weight="bold", in_layout=False)
        variants = [("as it is", []), *((step.label, [step]) for step in recipe.steps), ("together", recipe.steps)]
        example = example_of(taxon)
        for column, (caption, steps) in enumerate(variants):
            patch = run_steps(steps, example.cut, WINDOW, example.grain, rng)
            _draw_cell(axes, patch, caption, left + column * CELL_WIDTH, top + 16)
    return save_figure(figure, path, dpi=130)


def _recipes_with_taxa(plan: AugmentationPlan) -> list[tuple[Recipe, str]]:
    """Every recipe, with a taxon that uses it. Unused ones are shown on the taxa in turn."""
    rows = [row for row in plan.rows if row.grains]
    users = {row.recipe: row.taxon for row in reversed(rows)}
    recipes = plan.recipes + [plan.default] * (plan.default in users)
    return [(recipe, users.get(recipe, rows[number % len(rows)].taxon)) for number, recipe in enumerate(recipes)]


def _draw_cell(axes: Axes, patch: Patch, caption: str, left: float, top: float) -> None:
    axes.imshow(patch.image, extent=(left, left + WINDOW, top + WINDOW, top), in_layout=False)
    for outline in patch.outlines:
        x1, y1, x2, y2 = np.clip(bounds(outline), 0, WINDOW)
        if x1 < x2 and y1 < y2:
            axes.add_artist(Rectangle((left + x1, top + y1), x2 - x1, y2 - y1, fill=False, color="#00b050", lw=0.6))
    axes.text(left, top + WINDOW + 3, textwrap.fill(caption, 24), va="top", size=6.5, in_layout=False)
