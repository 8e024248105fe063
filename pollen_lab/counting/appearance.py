"""A few figures on how a field looks, to tell scans that are unlike the training data."""

import cv2
import numpy as np

# For each figure: how far it may lie outside the range of the validation fields, and what it means below and above.
TRAITS = [
    (20, "fields are darker", "fields are brighter"),
    (6, "fields are greener", "fields are redder"),
    (8, "fields are bluer", "fields are yellower"),
    (0.2, "fields are more blurred", "fields are grainier"),
    (15, "grains are darker", "grains are paler"),
    (6, "grains are less red", "grains are redder"),
    (8, "grains are less yellow", "grains are yellower"),
]
NOT_JUDGED = np.full(len(TRAITS), np.nan)
FIELD_TRAITS = 4  # the first ones need no grains
DETAIL_PX = 1024  # detail is judged on a square this large at most


def appearance(picture: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """The background's colour, the share of fine detail and the grains' colour, at the model's scale."""
    top, left = (max(0, side - DETAIL_PX) // 2 for side in picture.shape[:2])
    grey = cv2.cvtColor(picture[top : top + DETAIL_PX, left : left + DETAIL_PX], cv2.COLOR_RGB2GRAY).astype(np.float32)
    smooth = cv2.GaussianBlur(grey, (0, 0), 1)
    fine, coarse = cv2.norm(grey, smooth), cv2.norm(smooth, cv2.GaussianBlur(smooth, (0, 0), 2))
    shares = np.linspace(0.3, 0.7, 5)[:, None, None]
    x, y = (boxes[:, :2] * (1 - shares) + boxes[:, 2:] * shares).astype(int).reshape(-1, 2).T
    in_grains = picture[y.clip(0, len(picture) - 1), x.clip(0, picture.shape[1] - 1)]
    return np.array([*_colour(picture[::8, ::8]), np.log((fine + 1) / (coarse + 1)), *_colour(in_grains)], float)


def differences(fields: np.ndarray, lowest: list[float], highest: list[float]) -> list[str]:
    """In words, how the median of these fields' figures lies outside a range."""
    medians = np.ma.median(np.ma.masked_invalid(fields), axis=0).filled(np.nan)
    return [
        f"its {below if value < low else above}"
        for value, low, high, (slack, below, above) in zip(medians, lowest, highest, TRAITS, strict=False)
        if value < low - slack or value > high + slack
    ]


def _colour(pixels: np.ndarray) -> np.ndarray:
    """The median in CIELAB, from 0 to 255."""
    if not pixels.size:
        return np.full(3, np.nan)
    return cv2.cvtColor(np.median(pixels.reshape(1, -1, 3), axis=1).astype(np.uint8)[None], cv2.COLOR_RGB2LAB)[0, 0]
