"""Where one field of a scan lies against its neighbour, from the pixels that they share."""

import cv2
import numpy as np

MIN_LIKENESS = 0.7  # correlation within the overlap
OVERLAPS = (0.02, 0.7)  # as shares of a side. A larger one would match the dust that all fields have
MAX_SKEW = 0.08  # offset across the direction of travel, as a share of a side
_NOISE_VARIANCE = 0.1  # in grey levels squared: keeps blank overlaps from correlating


def offset_of_neighbour(first: np.ndarray, second: np.ndarray) -> np.ndarray | None:
    """The x, y of a grey picture's corner in the first one, which it adjoins on any side. None if nothing matches."""
    shape = [cv2.getOptimalDFTSize(a + b) for a, b in zip(first.shape, second.shape, strict=True)]

    def correlation(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        spectra = [
            cv2.dft(np.pad(part, [(0, n - m) for n, m in zip(shape, part.shape, strict=True)])) for part in (one, other)
        ]
        return cv2.idft(
            cv2.mulSpectrums(spectra[0], spectra[1], 0, conjB=True), flags=cv2.DFT_SCALE | cv2.DFT_REAL_OUTPUT
        )

    (ys, apart_y, aligned_y), (xs, apart_x, aligned_x) = map(_offsets, shape, first.shape, second.shape)
    possible = np.outer(apart_y, aligned_x) | np.outer(aligned_y, apart_x)
    if not possible.any():
        return None
    one, other = _detail(first), _detail(second)
    energy_one = correlation(one * one + _NOISE_VARIANCE, np.ones_like(other))[possible]
    energy_other = correlation(np.ones_like(one), other * other + _NOISE_VARIANCE)[possible]
    likeness = correlation(one, other)[possible] / np.sqrt(np.maximum(energy_one * energy_other, 1))
    row, column = np.argwhere(possible)[likeness.argmax()]
    return np.array([xs[column], ys[row]], float) if likeness.max() >= MIN_LIKENESS else None


def _offsets(padded: int, first: int, second: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Along one axis: the offset at each place of a correlation, and if it puts the two side by side, or in line."""
    offsets = np.arange(padded)
    offsets[first:] -= padded
    shared = np.minimum(first, offsets + second) - np.maximum(offsets, 0)
    side = max(first, second)
    apart = (shared >= max(4, OVERLAPS[0] * side)) & (shared <= OVERLAPS[1] * side) & (abs(offsets) > MAX_SKEW * side)
    return offsets, apart, (abs(offsets) <= MAX_SKEW * side) & (shared > 0)


def _detail(grey: np.ndarray) -> np.ndarray:
    values = grey.astype(np.float32)
    return cv2.GaussianBlur(values, (0, 0), 0.7) - cv2.GaussianBlur(values, (0, 0), 2)
