"""Synthetic microscope slides of fossil pollen, with exact boxes and outlines."""

from pollen_lab.datasets.synthetic.field import DrawnField, draw_field
from pollen_lab.datasets.synthetic.morphology import MARKER, TAXA
from pollen_lab.datasets.synthetic.slides import cached_slides, write_slides

__all__ = ["MARKER", "TAXA", "DrawnField", "cached_slides", "draw_field", "write_slides"]
