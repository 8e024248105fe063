"""Between outlines and pixels, to a fraction of a pixel. Pixel (i, j) covers x from j to j + 1, y from i to i + 1."""

import cv2
import numpy as np
from skimage.measure import find_contours

_FINER, _FRACTION_BITS = 4, 4
# A corner lies between two straight flanks, which run from near it to far from it.
_FLANK_PX, _MOST_BEND_PX = (4, 9, 14), 0.15
_LEAST_TURN, _MOST_BLUNTING_PX = np.radians(80), 2.5


def coverage(outline: np.ndarray, side: int) -> np.ndarray:
    """(side, side) float32: the share of each pixel that lies inside a (k, 2) polygon."""
    points = [np.rint((outline * _FINER - 0.5) * 2**_FRACTION_BITS).astype(np.int32)]
    fine = cv2.fillPoly(np.zeros((side * _FINER,) * 2, np.uint8), points, (254,), shift=_FRACTION_BITS)
    cv2.polylines(fine, points, True, (127,), shift=_FRACTION_BITS)  # filling takes all of the pixels on the line
    for _ in range(_FINER // 2):  # OpenCV halves much faster than it quarters
        fine = cv2.resize(fine, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return fine.astype(np.float32) / 254


def largest_outline(inside: np.ndarray) -> np.ndarray | None:
    """The (k, 2) polygon of x, y around the largest region where a smooth map is positive."""
    contours = find_contours(np.pad(inside, 1, constant_values=-abs(inside).max() - 1), 0)
    outlines = [contour[:-1, ::-1] - 0.5 for contour in contours if len(contour) > 3]
    return _with_corners(max(outlines, key=area)) if outlines else None


def _with_corners(outline: np.ndarray) -> np.ndarray:
    """Pixels blunt a sharp corner. It is put back where its flanks meet; a curved wall has no such flanks."""
    points = outline @ [1, 1j]
    along = np.cumsum(abs(points - np.roll(points, 1)))
    flanks = along + np.multiply.outer(_FLANK_PX, [-1, 1])[..., None]
    near, middle, far = np.interp(flanks, along, points, period=along[-1])
    with np.errstate(divide="ignore", invalid="ignore"):  # parallel flanks meet nowhere
        before, after = inwards = (near - far) / abs(near - far)
        tips = near[0] + before * ((near[1] - near[0]) / after).imag / (before / after).imag
        straight = (abs(((middle - far) / inwards).imag) < _MOST_BEND_PX).all(0)
        blunting = np.where(straight & (abs(np.angle(-after / before)) > _LEAST_TURN), abs(tips - points), np.inf)
    kept = np.ones(len(points), bool)
    while blunting[corner := blunting.argmin()] < _MOST_BLUNTING_PX:
        distance = abs((along - along[corner] + along[-1] / 2) % along[-1] - along[-1] / 2)
        kept &= distance > _FLANK_PX[0]
        points[corner], kept[corner], blunting[distance < _FLANK_PX[-1]] = tips[corner], True, np.inf
    return np.column_stack([points.real, points.imag])[kept]


def area(outline: np.ndarray) -> float:
    return cv2.contourArea((outline - outline[0]).astype(np.float32))
