"""Finds the grains of a whole image, through tiles, with any network."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pollen_lab.core.detections import box_areas, box_intersection
from pollen_lab.imaging.tiles import Tile, rescale, tile_grid
from pollen_lab.inference.framing import SMALLEST_GRAIN_PX, Framing
from pollen_lab.inference.sightings import LOWEST_SCORE, VOTER_SCORE, Sightings

BATCH_PIXELS = 640 * 640 * 2
SEAM_SLACK_PX = 4  # two tiles disagree a little on a grain's centre; both may claim it, but not neither
EDGE_PX = 2


class Network(Protocol):
    """A detector in some runtime: (b, h, w, 3) uint8 tiles in, boxes (b, n, 4) and scores (b, n, taxa) out."""

    @property
    def name(self) -> str: ...

    @property
    def size_multiple(self) -> int: ...

    def __call__(self, tiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...


@dataclass(frozen=True)
class Predictor:
    network: Network
    framing: Framing

    def __call__(self, image: np.ndarray, lowest_score: float = LOWEST_SCORE) -> Sightings:
        """Each grain once, surest first, in the pixels of `image`."""
        scaled, size = rescale(image, self.framing.scale), image.shape[1::-1]
        seen = {tile: self._grains(candidates, tile, lowest_score) for tile, candidates in self._candidates(scaled)}
        if len(seen) == 1:  # no seams
            return _inside(seen.popitem()[1], scaled).distinct().resized(scaled, size)
        whole, fragments = [], []
        for tile, grains in seen.items():
            boxes = grains.boxes + np.array((tile.x, tile.y) * 2, np.float32)
            owned = tile.owns((boxes[:, :2] + boxes[:, 2:]) / 2, SEAM_SLACK_PX)
            grains = _inside(Sightings(boxes, grains.taxon_scores)[owned], scaled)
            at_seam = _cut_by_seam(grains.boxes, tile)
            whole.append(grains[~at_seam])
            fragments.append(grains[at_seam])
        return _with_fragments(Sightings.merge(whole).distinct(), Sightings.merge(fragments)).resized(scaled, size)

    def tiles(self, width: int, height: int) -> list[Tile]:
        """The tiles of an image that is already at the model's scale."""
        return tile_grid(width, height, self.framing.tile, self.framing.overlap, self.network.size_multiple)

    def _candidates(self, scaled: np.ndarray) -> Iterator[tuple[Tile, Sightings]]:
        tiles = self.tiles(scaled.shape[1], scaled.shape[0])
        per_batch = max(1, BATCH_PIXELS // (tiles[0].width * tiles[0].height))
        for first in range(0, len(tiles), per_batch):
            batch = tiles[first : first + per_batch]
            pixels = [tile.pixels(scaled) for tile in batch]
            boxes, scores = self.network(np.stack(pixels) if len(batch) > 1 else pixels[0][None])
            yield from zip(batch, map(Sightings, boxes, scores), strict=True)

    def _grains(self, candidates: Sightings, tile: Tile, lowest_score: float) -> Sightings:
        """The distinct grains among a tile's candidates."""
        taxa, may_vote = candidates.taxon_scores.shape[1], candidates.taxon_scores >= VOTER_SCORE * lowest_score
        likely = candidates[np.unique(np.flatnonzero(may_vote) // taxa)]  # faster than a max
        scores = likely.scores
        usable = np.flatnonzero(np.isfinite(likely.boxes.sum(1) + scores))
        # An untrained model sees grains everywhere. No tile can hold more than this many real ones.
        room = tile.width * tile.height // SMALLEST_GRAIN_PX**2
        surest = usable[np.argsort(-scores[usable], kind="stable")[: 4 * room]]
        grains = likely[surest[scores[surest] >= lowest_score]].distinct()[:room]
        return grains.voted_on(likely[surest]) if self.framing.voting else grains


def _inside(seen: Sightings, image: np.ndarray) -> Sightings:
    boxes = np.minimum(np.maximum(seen.boxes, 0), np.array(image.shape[1::-1] * 2, np.float32))
    return Sightings(boxes, seen.taxon_scores)[box_areas(boxes) > 0]


def _cut_by_seam(boxes: np.ndarray, tile: Tile) -> np.ndarray:
    to_edges = np.hstack([boxes[:, :2] - (tile.x, tile.y), (tile.x + tile.width, tile.y + tile.height) - boxes[:, 2:]])
    return np.asarray(((to_edges < EDGE_PX) & np.isfinite(tile.core)).any(1))


def _with_fragments(grains: Sightings, fragments: Sightings) -> Sightings:
    """Adds the boxes that a seam cut, largest first, unless they are part of a grain that is about as sure."""
    for index in np.argsort(-box_areas(fragments.boxes)):
        fragment = fragments[index : index + 1]
        covered = box_intersection(grains.boxes, fragment.boxes) > 0.5 * box_areas(fragment.boxes)
        if not (grains[covered].scores >= fragment.scores / 2).any():
            grains = Sightings.merge([grains, fragment])
    return grains[np.argsort(-grains.scores, kind="stable")]
