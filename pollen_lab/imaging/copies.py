"""Finding copies of one image: saved again, resized, brightened, mirrored, turned by right angles or slightly cropped.

Microscope fields share their lighting, their dust and most of their emptiness, so a likeness over the whole
picture only makes a candidate. A pair is a copy when no single spot, such as one grain, tells the two apart.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

SIDE = 128  # of the thumbnail that spots are compared on
SKETCH_SIDE = 16  # of the one that finds candidates
MIN_LIKENESS = 0.7  # correlation between sketches
MIN_CONTRAST = 6  # grey levels; a blanker field is a copy only of its very pixels
MAX_DIFFERENCE = 0.2  # at any spot, as a share of the strongest contrast
CANDIDATES = 16  # compared per image, the likeliest first
ALIGNED_CANDIDATES = 2  # how many of them are also tried shifted and stretched
MIN_SPOTS = 6  # for that; one round grain can be stretched onto any other
_BLOCK = 256  # images matched at a time


@dataclass(frozen=True, eq=False)
class Thumbnail:
    grey: np.ndarray
    digest: bytes  # of the full pixels

    @classmethod
    def of(cls, image: np.ndarray) -> "Thumbnail":
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        return cls(cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA), hashlib.sha256(grey.data).digest())


def find_copies(thumbnails: Sequence[Thumbnail]) -> list[tuple[int, int]]:
    """Pairs of indices, the earlier first. All copies of one image are connected, though not always pair by pair."""
    first_with: dict[bytes, int] = {}
    pairs = [(first_with.setdefault(thumbnail.digest, index), index) for index, thumbnail in enumerate(thumbnails)]
    pairs = [(first, second) for first, second in pairs if first != second]
    distinct = list(first_with.values())
    greys = [thumbnails[index].grey for index in distinct]
    for first, second, turn, rank in _candidates(greys):
        one, other = _turned(greys[first], turn), greys[second]
        if _same_everywhere(one, other) or (rank < ALIGNED_CANDIDATES and _same_once_aligned(one, other)):
            pairs.append((distinct[first], distinct[second]))
    return sorted(set(pairs))


def _turned(square: np.ndarray, turn: int) -> np.ndarray:
    """One of the eight ways to lay down the last two axes."""
    return np.rot90(square[..., ::-1] if turn >= 4 else square, turn, axes=(-2, -1))


def _detail(grey: np.ndarray) -> np.ndarray:
    """What is left without the lighting and the noise."""
    values = np.ascontiguousarray(grey, np.float32)
    return cv2.GaussianBlur(values, (3, 3), 0) - cv2.blur(values, (15, 15))


def _candidates(greys: Sequence[np.ndarray]) -> Iterator[tuple[int, int, int, int]]:
    """Yields an earlier image, a later one that resembles it, the turn that matches them, and the match's rank."""
    size = (SKETCH_SIDE, SKETCH_SIDE)
    sketches = np.array([cv2.resize(_detail(grey), size, interpolation=cv2.INTER_AREA) for grey in greys])
    sketches = sketches.reshape(-1, *size)
    sketches = sketches / (np.linalg.norm(sketches, axis=(1, 2), keepdims=True) + 1e-6)
    turned = np.stack([_turned(sketches, turn) for turn in range(8)], axis=1).reshape(-1, SKETCH_SIDE**2)
    for start in range(0, len(greys), _BLOCK):
        block = turned[8 * start : 8 * (start + _BLOCK) : 8] @ turned[: 8 * (start + _BLOCK)].T
        for second, likeness in enumerate(block, start):
            alike = np.flatnonzero(likeness[: 8 * second] > MIN_LIKENESS)
            for rank, match in enumerate(alike[np.argsort(-likeness[alike])[:CANDIDATES]].tolist()):
                yield match // 8, second, match % 8, rank


def _same_everywhere(first: np.ndarray, second: np.ndarray) -> bool:
    first, second = _detail(first), _detail(second)
    contrast = np.abs(second).max()
    if min(contrast, np.abs(first).max()) < MIN_CONTRAST:
        return False
    gain = (first * second).sum() / (first * first).sum()
    return bool(np.abs(second - gain * first).max() < MAX_DIFFERENCE * contrast)


def _same_once_aligned(first: np.ndarray, second: np.ndarray) -> bool:
    detail = _detail(second)
    marked = (np.abs(detail) > max(MIN_CONTRAST, np.abs(detail).max() / 3)).astype(np.uint8)
    if cv2.connectedComponents(cv2.dilate(marked, np.ones((3, 3), np.uint8)))[0] - 1 < MIN_SPOTS:
        return False
    until = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 1e-3)
    try:
        _, warp = cv2.findTransformECC(detail, _detail(first), np.eye(2, 3, dtype=np.float32), cv2.MOTION_AFFINE, until)
    except cv2.error:  # no alignment was found
        return False
    # Where the first image does not reach, the second stands in for it.
    aligned = (second * (first.mean() / second.mean())).astype(np.float32)
    source = np.ascontiguousarray(first, np.float32)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    cv2.warpAffine(source, warp, (SIDE, SIDE), aligned, flags, cv2.BORDER_TRANSPARENT)
    return _same_everywhere(aligned, second)
