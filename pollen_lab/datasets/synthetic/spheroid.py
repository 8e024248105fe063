"""A grain's body in three dimensions, and how it projects onto the image.

Directions are unit vectors in the grain's own frame, in the first axis of an array; z is the polar axis.
"""

from dataclasses import dataclass

import numpy as np

from pollen_lab.datasets.synthetic.morphology import Morphology, Pores

STEPS = 360
BEARINGS = np.linspace(-np.pi, np.pi, STEPS, endpoint=False, dtype=np.float32)
ELEVATIONS = np.linspace(-0.5, 0.5, 5, dtype=np.float32)[:, None]


@dataclass(frozen=True)
class Projection:
    """An ellipsoid seen from above is a unit sphere, turned by `frame`, whose disc is stretched by `stretch`."""

    stretch: np.ndarray  # (2, 2), to µm
    frame: np.ndarray  # (3, 3)

    @classmethod
    def of(cls, pose: np.ndarray, diameters: tuple[float, float, float]) -> "Projection":
        turn, radii, frame = np.linalg.svd(pose[:2] * diameters / 2)
        return cls((turn * radii).astype(np.float32), frame.T.astype(np.float32))

    @property
    def radius(self) -> float:
        return float(abs(np.linalg.det(self.stretch)) ** 0.5)

    def directions(self, bearing: np.ndarray, across: np.ndarray, up: np.ndarray) -> np.ndarray:
        """Where the sphere lies `across` from the disc's centre along a bearing, and `up` towards the viewer."""
        local = np.array(np.broadcast_arrays(across * np.cos(bearing), across * np.sin(bearing), up), np.float32)
        return (self.frame @ local.reshape(3, -1)).reshape(local.shape)

    def locate(self, points: np.ndarray, silhouette: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For (2, h, w) points in µm: the bearing, the share of the way to the edge, and µm inside the edge."""
        u, v = (np.linalg.inv(self.stretch) @ points.reshape(2, -1)).reshape(points.shape)
        bearing = np.arctan2(v, u)
        across = np.sqrt(u * u + v * v) / along_edge(silhouette, bearing)
        x, y = self.stretch @ (silhouette * [np.cos(BEARINGS), np.sin(BEARINGS)])
        dx, dy = np.roll(x, -4) - np.roll(x, 4), np.roll(y, -4) - np.roll(y, 4)
        to_tangent = np.abs(x * dy - y * dx) / np.hypot(dx, dy)
        return bearing, across, (1 - across) * along_edge(to_tangent, bearing)


def along_edge(profile: np.ndarray, bearing: np.ndarray) -> np.ndarray:
    """Looks up a value that is known for each of BEARINGS."""
    return profile.astype(np.float32).take(((bearing + np.pi) * (STEPS / 2 / np.pi) + 0.5).astype(int), mode="wrap")


def silhouette(form: Morphology, view: Projection) -> np.ndarray:
    """For each of BEARINGS, how far the body reaches, as a multiple of the plain spheroid."""
    directions = view.directions(BEARINGS, np.cos(ELEVATIONS), np.sin(ELEVATIONS))
    x, y, z = directions
    girth = x * x + y * y
    relief = 1 + form.angular * np.cos(form.corners * np.arctan2(y, x)) * girth**1.5
    relief += form.taper * z * girth * 1.4 + form.waist * girth * (4 * z * z - 0.4)
    if form.pores:
        from_pore = _pore_distance(form, form.pores, directions) / form.pores.width
        relief += form.pores.bulge / view.radius * np.exp(-((from_pore / 1.2).clip(max=3) ** 3))
    return (relief * np.cos(ELEVATIONS)).max(0)


def apertures(form: Morphology, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In each direction: how open the wall is, from 0 to 1, and how much it is thickened around an opening."""
    opening, thickening = np.zeros((2, *directions.shape[1:]), np.float32)
    if furrows := form.furrows:
        x, y, z = directions
        sector = np.arctan2(y, x) * (furrows.count / 2 / np.pi)
        aside = np.abs(sector - np.rint(sector)) * np.sqrt(x * x + y * y) * (np.pi * form.equatorial / furrows.count)
        extent = (1 - ((z - furrows.middle) / furrows.reach) ** 2).clip(0)
        opening = ((furrows.width / 2 * extent - aside) * 2 + 0.5).clip(0, 1) * (4 * extent).clip(0, 1)
        thickening = 0.45 * extent * (1 - np.abs(aside - furrows.width / 2 * extent - 0.7)).clip(0)
    if pores := form.pores:
        beyond = _pore_distance(form, pores, directions) - pores.width / 2
        opening = np.maximum(opening, (0.5 - 2 * beyond).clip(0, 1))
        thickening = thickening + pores.ring * (1 - (beyond / 2.6).clip(0, 1) ** 2)
    return opening, thickening


def _pore_distance(form: Morphology, pores: Pores, directions: np.ndarray) -> np.ndarray:
    """µm to the centre of the nearest pore."""
    index = np.arange(pores.count)
    if pores.place == "all over":  # a Fibonacci lattice
        longitude, z = index * np.pi * (3 - 5**0.5), 1 - (2 * index + 1) / pores.count
    else:
        longitude, z = index * 2 * np.pi / pores.count, np.full(pores.count, 0.8 if pores.place == "pole" else 0)
    girth = np.sqrt(1 - z * z)
    centres = np.array([girth * np.cos(longitude), girth * np.sin(longitude), z], np.float32)
    nearness = (centres.T @ directions.reshape(3, -1)).max(0).reshape(directions.shape[1:])
    return np.sqrt((2 - 2 * nearness).clip(0)) * (form.polar + form.equatorial) / 4
