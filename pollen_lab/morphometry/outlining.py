"""A grain's outline: a first look finds the grain, then several turned views, zoomed to its size, vote on its edge."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from pollen_lab.datasets.contours import area, largest_outline
from pollen_lab.inference.card import OutlineCard
from pollen_lab.inference.views import ViewNetwork

FILL = 0.76  # of a zoomed view's side that the circle around the grain spans
MOST_ZOOMS = 3
SETTLED = 0.04  # of a view's side: how far the grain's circle may lie from where the zoom put it
SMALLEST = 0.01  # of a view's area; anything less is no grain
MOST_DOUBT = 0.075
JURY = 4  # views are compared this many at a time, so that more of them raise no more doubt
CLOSE_CALL = 0.04, 0.1  # with doubt between these, the edge hangs on the angles of the views and on their zoom
CLOSER_LOOKS = 3, 3  # so it is looked at again, each time with this many times the views


@dataclass(frozen=True)
class View:
    """A square of an image, `span` pixels wide, as a picture of `side` pixels."""

    centre: np.ndarray
    span: float
    side: int
    angle: float = 0.0
    mirrored: bool = False

    @classmethod
    def zoomed(cls, outline: np.ndarray, side: int) -> "View":
        centre, radius = cv2.minEnclosingCircle((outline - outline[0]).astype(np.float32))
        return cls(outline[0] + centre, 2 * radius / FILL, side)

    @property
    def matrix(self) -> np.ndarray:
        """(3, 3), from the image's coordinates to the view's."""
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        turn = np.array([[cos, -sin], [sin, cos]]) * [-1 if self.mirrored else 1, 1] * self.side / self.span
        return np.vstack([np.column_stack([turn, self.side / 2 - turn @ self.centre]), [0, 0, 1]])

    def from_image(self, points: np.ndarray) -> np.ndarray:
        return _moved(points, self.matrix)

    def to_image(self, points: np.ndarray) -> np.ndarray:
        return _moved(points, np.linalg.inv(self.matrix))

    def picture(self, image: np.ndarray) -> np.ndarray:
        return self.pictures(image, [self])[0]

    def pictures(self, image: np.ndarray, turns: list["View"]) -> np.ndarray:
        """Of this view's turns. What lies outside the image gets the colour of the image's rim."""
        left, top = np.clip(self.centre - 0.75 * self.span, 0, np.subtract(image.shape[1::-1], 1)).astype(int)
        right, bottom = np.maximum(self.centre + 0.75 * self.span, (left, top)).astype(int) + 1
        near, step = image[top:bottom, left:right], self.span / self.side
        fill = np.median(np.concatenate([near[0], near[-1], near[:, 0], near[:, -1]]), axis=0).tolist()
        if step > 1.2:  # against aliasing
            near = cv2.GaussianBlur(near, (0, 0), 0.35 * math.sqrt(step**2 - 1))
        return np.stack([_warped(near, turn.matrix @ _shift(left, top), self.side, fill) for turn in turns])

    def turns(self, count: int) -> list["View"]:
        """Spread around the circle. If they come in fours, an image turned by a right angle has the same ones."""
        return [
            replace(self, angle=2 * math.pi * index / count, mirrored=index % _juries(count) % 2 == 1)
            for index in range(count)
        ]


def _shift(x: float, y: float) -> np.ndarray:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def _moved(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return points @ matrix[:2, :2].T + matrix[:2, 2]


def _warped(image: np.ndarray, matrix: np.ndarray, side: int, fill: list[float]) -> np.ndarray:
    between_middles = _shift(-0.5, -0.5) @ matrix @ _shift(0.5, 0.5)  # OpenCV counts from a pixel's middle
    return cv2.warpAffine(image, between_middles[:2], (side, side), borderValue=fill)


@dataclass(frozen=True)
class Outline:
    points: np.ndarray  # (k, 2) x, y in the image
    doubt: float  # the area on which the views disagree, over the grain's; 1 if the zoom never settled

    @property
    def is_doubtful(self) -> bool:
        return self.doubt > MOST_DOUBT


@dataclass(frozen=True)
class Outliner:
    card: OutlineCard
    network: ViewNetwork

    def __call__(self, image: np.ndarray, box: np.ndarray | None = None) -> Outline | None:
        """Of the grain in an xyxy box, or else of the one in the middle of a crop. None if no grain is seen."""
        if box is None:
            view = View(np.array(image.shape[1::-1]) / 2, max(image.shape[:2]), self.card.side)
        else:
            view = View((box[:2] + box[2:]) / 2, max(box[2:] - box[:2]) / FILL, self.card.side)
        found = self._look(image, view, 1)
        if found and self.card.turns > JURY:  # so that the vote does not hang on where one rough look put the grain
            found = self._look(image, View.zoomed(found.points, self.card.side), JURY)
        for _ in range(MOST_ZOOMS):
            if found is None:
                return None
            view = View.zoomed(found.points, self.card.side)
            found = self._look(image, view, self.card.turns)
            if found and _is_settled(view, View.zoomed(found.points, self.card.side)):
                return self._confirmed(image, found)
        return found and replace(found, doubt=1.0)

    def _confirmed(self, image: np.ndarray, found: Outline) -> Outline:
        for times in CLOSER_LOOKS:
            if CLOSE_CALL[0] < found.doubt < CLOSE_CALL[1]:
                closer = self._look(image, View.zoomed(found.points, self.card.side), times * self.card.turns)
                found = closer or replace(found, doubt=1.0)
        return found

    def _look(self, image: np.ndarray, view: View, count: int) -> Outline | None:
        turns = view.turns(count)
        answers = zip(turns, self.network(view.pictures(image, turns)), strict=True)
        votes = np.stack(
            [_warped(inside, view.matrix @ np.linalg.inv(t.matrix), view.side, [0]) for t, inside in answers]
        )
        points = largest_outline(votes.mean(0) - 0.5)
        if points is None or area(points) < SMALLEST * view.side**2:
            return None
        juries = _juries(count)
        disputed = np.mean([np.ptp(votes[first::juries], axis=0).sum() for first in range(juries)])
        return Outline(view.to_image(points), float(disputed) / area(points))


def _juries(views: int) -> int:
    return max(1, views // JURY)


def views_per_grain(turns: int) -> int:
    """That an `Outliner` looks at, if its zoom settles at once and the edge is clear."""
    return 1 + JURY * (turns > JURY) + turns


def _is_settled(view: View, wanted: View) -> bool:
    return math.dist(view.centre, wanted.centre) + FILL * abs(view.span - wanted.span) / 2 < SETTLED * view.span
