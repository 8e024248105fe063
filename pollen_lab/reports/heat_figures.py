"""Class activation maps over a field (the paper's Fig. 18) and over single grains (Fig. 19)."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from pollen_lab.evaluation.explanation import Explanation
from pollen_lab.imaging.tiles import cut, rescale
from pollen_lab.reports.figures import new_figure

FIELD_PX = 1400
PANEL_PX = 160
PANELS_PER_ROW = 4


def field_map(explanation: Explanation, title: str) -> Figure:
    height, width = explanation.image.shape[:2]
    image = rescale(explanation.image, min(1, FIELD_PX / max(width, height)))
    figure = new_figure(11, min(5.5 * height / width, 11) + 0.4)
    figure.suptitle(title)
    plain, heated = figure.subplots(1, 2)
    for axes, picture in ((plain, image), (heated, _overlaid(image, explanation.heat))):
        axes.imshow(picture, extent=(0, width, height, 0))
        axes.set_axis_off()
    for x1, y1, x2, y2 in explanation.grains.boxes:
        plain.add_patch(Rectangle((x1, y1), x2 - x1, y2 - y1, fill=False, color="#00a651"))
    return figure


def grain_panels(explanation: Explanation, taxa: Sequence[str], most: int) -> Figure:
    """The surest grains, each beside its own map."""
    maps = explanation.maps[:most]
    rows = max(1, math.ceil(len(maps) / PANELS_PER_ROW))
    figure = new_figure(11, 1.75 * rows)
    for number, heat_map in enumerate(maps):
        grain = explanation.grains[[heat_map.grain]]
        side = math.ceil(1.6 * grain.sizes.max()) + 2
        x, y = (grain.centres[0] - side / 2).round().astype(int).tolist()
        crop = cv2.resize(cut(explanation.image, x, y, side, side), (PANEL_PX, PANEL_PX))
        heat = heat_map.over(np.array([x, y, x + side, y + side]), PANEL_PX, PANEL_PX)
        title = f"{taxa[grain.labels[0]]} {grain.scores[0]:.2f}"
        if heat_map.taxon != grain.labels[0]:
            title += f"\nmap: {taxa[heat_map.taxon]} {heat_map.score:.2f}"
        axes = figure.add_subplot(rows, PANELS_PER_ROW, number + 1)
        axes.imshow(np.hstack([crop, _overlaid(crop, heat)]))
        axes.set_title(title, fontsize=8)
        axes.set_axis_off()
    return figure


def _overlaid(image: np.ndarray, heat: np.ndarray) -> np.ndarray:
    colours = colormaps["turbo"](cv2.resize(heat, image.shape[1::-1]), bytes=True)[..., :3]
    return cv2.addWeighted(image, 0.55, np.ascontiguousarray(colours), 0.45, 0)
