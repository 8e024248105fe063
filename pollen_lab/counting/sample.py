"""One sample's frames put together: where each lies, and which of its grains count."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from pollen_lab.core.detections import box_iou
from pollen_lab.counting.findings import Findings
from pollen_lab.counting.overlaps import View, counted_once
from pollen_lab.counting.positions import Position
from pollen_lab.counting.scans import Frame, Scan
from pollen_lab.counting.searching import THUMBNAIL_SCALE, Search
from pollen_lab.counting.stage import place_fields
from pollen_lab.imaging.registration import offset_of_neighbour
from pollen_lab.inference.predictor import EDGE_PX


@dataclass(eq=False)
class Placed:
    """A frame alone, until its neighbours are known."""

    frame: Frame
    findings: Findings
    scale: float  # model pixels per pixel of the frame
    position: str = "unknown"  # as `Placement.basis`, or "exact" within a slide
    counted: np.ndarray = field(init=False)  # which grains are not counted in another frame instead

    def __post_init__(self) -> None:
        self.counted = np.ones(len(self.findings.grains), bool)

    def view(self, corner: Sequence[float] | np.ndarray = (0, 0)) -> View:
        shift, grains = np.array([*corner, *corner]), self.findings.grains
        return View(np.add((0, 0, *self.frame.size), shift), grains.boxes + shift, grains.scores, EDGE_PX / self.scale)

    @cached_property
    def boxes(self) -> np.ndarray:
        """In the pixels of the image, which is more than the frame if it is a slide."""
        return self.findings.grains.boxes + self.frame.corner * 2


def put_together(
    findings: Mapping[Frame, Findings], positions: Mapping[Scan, Position], search: Search
) -> list[Placed]:
    card = search.card
    placed = [Placed(frame, found, card.framing_for(frame.um_per_px).scale) for frame, found in findings.items()]
    slides: dict[object, list[Placed]] = defaultdict(list)
    for one in placed:
        if one.frame.region:
            slides[one.frame.scan].append(one)
        elif one.frame.scan in positions:
            slides[positions[one.frame.scan].slide, one.frame.um_per_px].append(one)
    for slide in slides.values():
        if slide[0].frame.region:
            corners, basis = np.array([one.frame.corner for one in slide]), "exact"
        elif len(slide) > 1:
            corners, basis = _on_stage(slide, [positions[one.frame.scan] for one in slide], search)
        else:
            continue
        views = [one.view(corner) for one, corner in zip(slide, corners, strict=True)]
        for one, counted in zip(slide, counted_once(views), strict=True):
            one.counted, one.position = counted, basis
    return placed


def repeated_fields(placed: Sequence[Placed]) -> list[tuple[str, str]]:
    """Consecutive images of unknown position that have their grains in the same places."""
    pairs = []
    for one, other in itertools.pairwise(one for one in placed if one.position == "unknown"):
        same = (box_iou(one.boxes, other.boxes) > 0.7).any(1).sum()
        if same >= max(2, len(one.boxes) / 2):
            pairs.append((one.frame.name, other.frame.name))
    return pairs


def _on_stage(slide: list[Placed], positions: list[Position], search: Search) -> tuple[np.ndarray, str]:
    def offset(first: int, second: int) -> np.ndarray | None:
        one, other = (
            cv2.imdecode(search.thumbnail(slide[index].frame, slide[index].findings), cv2.IMREAD_GRAYSCALE)
            for index in (first, second)
        )
        assert one is not None and other is not None
        found = offset_of_neighbour(one, other)
        return None if found is None else found / (THUMBNAIL_SCALE * slide[first].scale)

    um_per_px = 1 if positions[0].in_pixels else slide[0].frame.um_per_px or search.card.um_per_px
    placement = place_fields(
        np.array([(position.x, position.y) for position in positions]),
        np.max([one.frame.size for one in slide], axis=0),
        um_per_px and 1 / um_per_px,
        offset,
        promise=np.array([one.view().cut.sum() for one in slide]),
    )
    return placement.corners, placement.basis
