"""Saving a figure for print and for the screen."""

from pathlib import Path

from matplotlib.figure import Figure

from pollen_lab.reports.figures import save_figure


def save_for_print(figure: Figure, folder: Path, name: str) -> None:
    """As SVG and PDF with editable text, and as PNG of 200 dpi, or less if that would pass 6,000 pixels."""
    dpi = int(min(200, 6000 / figure.get_size_inches().max()))
    for suffix in ("svg", "pdf", "png"):
        save_figure(figure, folder / f"{name}.{suffix}", dpi)
        figure.set_layout_engine(None)  # the first layout serves all three
