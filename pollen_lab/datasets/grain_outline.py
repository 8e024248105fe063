"""The outline of the one grain in a crop, without a trained model.

Rays run out from the grain's centre. The outline is the smooth closed path across them along which the picture
falls back most to the colour of the slide. It bridges faint stretches of wall and cuts off touching debris.
"""

import cv2
import numpy as np

SIDE = 96  # the crop is resized until its mean side is this long
RAYS = 64
RADII = np.geomspace(0.1 * SIDE, 1.1 * SIDE, 120, dtype=np.float32)  # in equal ratios, so that size is not judged
MAX_STEP = 7  # radii, from one ray to the next
STIFFNESS = 0.008  # cost of a step, per squared radius
BAND = 4  # radii on either side of a wall that are compared
HALO_WEIGHT = 0.3  # of what is brighter than the slide, which is mostly the halo outside a wall
MIN_CONTRAST = 5  # grey levels
MIN_WALL = 0.1  # mean score along the path
_ANGLES = np.linspace(0, 2 * np.pi, RAYS, endpoint=False)
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], 1).astype(np.float32)


def grain_outline(crop: np.ndarray, tight: bool = False) -> np.ndarray:
    """(k, 2) float32 polygon in the pixels of an RGB crop. The inscribed ellipse where no grain stands out.

    A `tight` one may cut off faint tips, but is less often led astray by pale debris. It suits a view of the grain.
    """
    size = np.array(crop.shape[1::-1])
    small_size = np.maximum(size * SIDE / size.mean(), 8).round().astype(int)
    small = cv2.resize(crop, small_size.tolist(), interpolation=cv2.INTER_AREA).astype(np.float32)
    found = _traced(cv2.GaussianBlur(small, (0, 0), 0.7), tight)
    outline = (_DIRECTIONS + 1) / 2 if found is None else (found + 0.5) / small_size
    return (outline.clip(0, 1) * size).astype(np.float32)


def _traced(image: np.ndarray, tight: bool) -> np.ndarray | None:
    difference = slide_colour(image) - image
    matter = np.maximum(difference.max(2), -HALO_WEIGHT * difference.min(2))
    contrast = np.percentile(matter, 95)
    if contrast < MIN_CONTRAST:
        return None
    # Strong contrast counts only so far, or the walls inside a grain would outbid its edge.
    weighed = (matter / contrast).clip(max=1.3) / 1.5 if tight else matter / (matter + 0.5 * contrast)
    matter = weighed.astype(np.float32)
    centre = _likely_centre(matter)
    for _ in range(2):  # the second time from the grain's own centre
        scores = _wall_scores(matter, centre)
        path = _best_loop(scores)
        outline = centre + _DIRECTIONS * RADII[path, None]
        centre = (outline.min(0) + outline.max(0)) / 2
    if scores[np.arange(RAYS), path].mean() < MIN_WALL:
        return None
    return (np.roll(outline, 1, 0) + 4 * outline + np.roll(outline, -1, 0)) / 6


def slide_colour(image: np.ndarray) -> np.ndarray:
    """From the corners, which even a tight crop leaves free."""
    y, x = np.ogrid[-1 : 1 : image.shape[0] * 1j, -1 : 1 : image.shape[1] * 1j]
    return np.median(image[x**2 + y**2 > 1.2], axis=0)


def _likely_centre(matter: np.ndarray) -> np.ndarray:
    """The centre of mass, in which the middle of the crop counts most."""
    height, width = matter.shape
    moments = cv2.moments(matter**2 * np.outer(np.hanning(height + 2)[1:-1], np.hanning(width + 2)[1:-1]))
    return np.array([moments["m10"], moments["m01"]], np.float32) / moments["m00"]


def _wall_scores(matter: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """(rays, radii): how much more matter lies just inside each point than just outside."""
    points = centre + _DIRECTIONS[:, None] * RADII[:, None]
    rays = cv2.remap(matter, points, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    beyond = np.maximum(-0.5 - points, points + 0.5 - matter.shape[::-1]).max(2)
    rays[beyond > 0] *= 0.5  # the crop's edge is a weak wall, for grains that touch it
    kernel = np.repeat([1, 0, -1], [BAND, 1, BAND]).astype(np.float32) / BAND
    scores = cv2.filter2D(rays, -1, kernel[None], borderType=cv2.BORDER_REPLICATE)
    return scores - 0.2 * beyond.clip(min=0)


def _best_loop(scores: np.ndarray) -> np.ndarray:
    """A radius for each ray, by dynamic programming. A run-up and a run-out make the two ends meet."""
    overlap = RAYS // 4
    steps = np.arange(-MAX_STEP, MAX_STEP + 1)
    sources = (np.arange(len(RADII)) + steps[:, None]).clip(0, len(RADII) - 1)
    costs = STIFFNESS * steps[:, None] ** 2
    totals = [np.zeros(len(RADII))]
    for ray in range(-overlap, RAYS + overlap):
        totals.append((totals[-1][sources] - costs).max(0) + scores[ray % RAYS])
    path = [totals.pop().argmax()]
    for total in reversed(totals[1:]):
        options = sources[:, path[-1]]
        path.append(options[(total[options] - costs[:, 0]).argmax()])
    return np.array(path[::-1][overlap:-overlap])
