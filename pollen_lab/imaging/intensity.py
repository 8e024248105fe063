"""From the camera's numbers to 8-bit RGB."""

import math

import cv2
import numpy as np

INTENSITY_RULE = "bit-depth-v1"  # saved models record this: a change to `to_eight_bits` needs a new name
HOT_PIXEL_RATIO = 4  # a lone pixel this much brighter than every 2×2 patch is a sensor fault


def to_eight_bits(planes: np.ndarray, like: np.ndarray | None = None) -> np.ndarray:
    """Scales a (p, h, w, c) stack as a whole: white is the top of the smallest bit depth that holds its values.

    A part of a slide is scaled `like` a sample of the whole slide.
    """
    if planes.dtype == np.uint8:
        return planes
    rows = _rows(planes)
    white = _white(rows if like is None else _rows(like))
    return cv2.convertScaleAbs(rows, alpha=255 / white).reshape(planes.shape)


def _rows(planes: np.ndarray) -> np.ndarray:
    rows = planes.reshape(-1, *planes.shape[2:]).astype(np.float32)
    if planes.dtype.kind != "u":
        np.nan_to_num(rows, copy=False, posinf=0, neginf=0)
        rows -= min(rows.min(), 0)
    return rows


def _white(rows: np.ndarray) -> float:
    peak = float(rows.max())
    patch_peak = float(cv2.erode(rows, np.ones((2, 2), np.uint8), borderType=cv2.BORDER_REFLECT_101).max())
    if peak > HOT_PIXEL_RATIO * patch_peak > 0:
        peak = patch_peak
    white = 2.0 ** math.ceil(math.log2(peak)) if peak else 1.0
    return white - 1 if white >= 256 else white


def to_rgb(planes: np.ndarray, like: np.ndarray | None = None) -> np.ndarray:
    """(p, h, w, 3) uint8 from (p, h, w, c) grey or colour planes of any depth. Alpha is dropped."""
    colours = 3 if planes.shape[-1] >= 3 else 1
    scaled = to_eight_bits(planes[..., :colours], None if like is None else like[..., :colours])
    if colours == 3:
        return scaled
    return cv2.cvtColor(scaled.reshape(-1, scaled.shape[2]), cv2.COLOR_GRAY2RGB).reshape(*scaled.shape[:3], 3)
