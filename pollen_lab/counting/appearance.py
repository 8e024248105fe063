"""A few figures on how a field looks, to tell scans that are unlike the training data."""

import cv2
import numpy as np

# For each figure: how far it may lie outside the range of the validation fields, and what it means below and above.
TRAITS = [
    (20, "darker", "brighter"),
    (8, "greener", "redder"),
    (10, "bluer", "yellower"),
    (0.25, "more blurred", "grainier"),
]


def appearance(picture: np.ndarray) -> np.ndarray:
    """The background's colour in CIELAB and the share of fine detail, of a picture at the model's scale."""
    background = np.median(picture[::8, ::8].reshape(-1, 3), axis=0).astype(np.uint8)
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).astype(np.float32)
    smooth = cv2.GaussianBlur(grey, (0, 0), 1)
    fine, coarse = cv2.norm(grey, smooth), cv2.norm(smooth, cv2.GaussianBlur(smooth, (0, 0), 2))
    return np.append(cv2.cvtColor(background[None, None], cv2.COLOR_RGB2LAB), np.log((fine + 1) / (coarse + 1)))


def differences(fields: np.ndarray, lowest: list[float], highest: list[float]) -> list[str]:
    """In words, how the median of these fields' figures lies outside a range."""
    return [
        f"its fields are {below if value < low else above}"
        for value, low, high, (slack, below, above) in zip(np.median(fields, 0), lowest, highest, TRAITS, strict=True)
        if not low - slack <= value <= high + slack
    ]
