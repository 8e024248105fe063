"""The look that all figures share, and saving them."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from pollen_lab.core.files import atomic

matplotlib.rcParams.update(
    {
        "text.parse_math": False,  # a `$` in a user's name stays text
        "axes.spines.top": False,
        "axes.spines.right": False,
        "font.size": 9,
        "pdf.fonttype": 42,
        "svg.fonttype": "none",
    }
)


def new_figure(width_inches: float, height_inches: float) -> Figure:
    return Figure(figsize=(width_inches, height_inches), layout="constrained")


def save_figure(figure: Figure, path: Path, dpi: int = 110) -> Path:
    with atomic(path) as partial:
        figure.savefig(partial, dpi=dpi)
    return path
