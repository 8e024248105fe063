"""Generated crops of single grains, with exact outlines.

They are far more varied than any one lab's, so that a model which outlines them all also outlines real grains.
"""

from pollen_lab.datasets.synthetic.crops.scene import cached_crops, draw_crop

__all__ = ["cached_crops", "draw_crop"]
