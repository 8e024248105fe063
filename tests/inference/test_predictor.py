import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pollen_lab.core.detections import Detections, box_iou
from pollen_lab.inference.framing import Framing, frame_grains, suitable_scale
from pollen_lab.inference.predictor import Predictor


class BlobNetwork:
    """Boxes each grey level that it sees, twice, as two taxa. It is surer of a fragment than of a whole grain."""

    size_multiple = 32
    name = "blobs"

    def __call__(self, tiles):
        boxes, scores = np.zeros((len(tiles), 600, 4), np.float32), np.zeros((len(tiles), 600, 2), np.float32)
        for number, tile in enumerate(tiles[..., 0]):
            count = 0
            for level in np.unique(tile)[1:]:
                for x, y, w, h, _ in cv2.connectedComponentsWithStats((tile == level).astype(np.uint8))[2][1:]:
                    sureness = 0.9 if w != h else 0.8
                    boxes[number, count : count + 2] = x, y, x + w, y + h
                    scores[number, count : count + 2] = [[sureness, 0.1], [0.1, sureness - 0.1]]
                    count += 2
        return boxes, scores


def drawn(boxes, width, height):
    image = np.zeros((height, width, 3), np.uint8)
    for number, (x1, y1, x2, y2) in enumerate(boxes):
        image[y1:y2, x1:x2] = 50 + number % 7 * 20
    return image


def test_hundreds_of_touching_grains_are_each_found_once():
    corners = [(x + dx, y) for y in range(3, 950, 47) for x in range(5, 1100, 71) for dx in (0, 24)]
    boxes = np.array([(x, y, x + 24, y + 24) for x, y in corners])
    found = Predictor(BlobNetwork(), Framing(scale=1, window=64, tile=192, overlap=32))(drawn(boxes, 1200, 1000)).best()
    assert len(found) == len(boxes) > 600
    assert (box_iou(boxes, found.boxes).max(1) == 1).all()
    assert set(found.labels) == {0}


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.integers(64, 600), st.integers(64, 400), st.sampled_from([128, 192, 256]), st.integers(0, 1000))
def test_any_tiling_gives_each_grain_once_and_whole(width, height, tile, seed):
    random = np.random.default_rng(seed)
    cells = np.array([(x, y) for x in range(0, width - 45, 45) for y in range(0, height - 45, 45)])
    corners = cells + random.integers(0, 14, cells.shape)
    boxes = np.hstack([corners, corners + random.integers(10, 31, (len(cells), 1))])
    found = Predictor(BlobNetwork(), Framing(scale=1, window=64, tile=tile, overlap=32))(drawn(boxes, width, height))
    assert sorted(found.boxes.tolist()) == sorted(boxes.tolist())


@pytest.mark.parametrize("x", range(120, 200, 8))
def test_a_grain_wider_than_the_overlap_is_found_once(x):
    image = drawn([(x, 40, x + 48, 88)], 352, 128)
    assert len(Predictor(BlobNetwork(), Framing(scale=1, window=64, tile=192, overlap=32))(image)) == 1


def test_boxes_come_back_in_the_pixels_of_the_image():
    found = Predictor(BlobNetwork(), Framing(scale=0.5, window=64, tile=192, overlap=32))(
        drawn([(600, 300, 640, 340)], 900, 500)
    )
    assert found.boxes.tolist() == [[600, 300, 640, 340]]


class FixedNetwork(BlobNetwork):
    """Two cells on one grain, a far less sure one, one that fits it badly, and a neighbour that overlaps it."""

    def __call__(self, tiles):
        boxes = [[20, 20, 60, 60], [25, 20, 65, 60], [20, 22, 60, 62], [10, 20, 50, 60], [40, 20, 80, 60]]
        return np.array([boxes], np.float32), np.array([[[0.9], [0.6], [0.4], [0.8], [0.85]]], np.float32)


@pytest.mark.parametrize("lowest_score", [0, 0.7])
@pytest.mark.parametrize(("voting", "shift"), [(False, 0), (True, 2)])
def test_only_sure_cells_that_agree_vote_on_a_box_whatever_the_threshold(voting, shift, lowest_score):
    framing = Framing(scale=1, window=64, tile=192, overlap=32, voting=voting)
    found = Predictor(FixedNetwork(), framing)(drawn([], 96, 96), lowest_score)
    np.testing.assert_allclose(found.boxes, [[20 + shift, 20, 60 + shift, 60], [40, 20, 80, 60]])
    np.testing.assert_allclose(found.scores, [0.9, 0.85])


@pytest.mark.parametrize(("grain_px", "scale"), [(40, 0.8), (128, 0.25), (20, 1.0), (6, 2.0)])
def test_the_scale_follows_the_grains_and_not_the_field(grain_px, scale):
    grains = Detections.of([[3000, 2000, 3000 + grain_px, 2000 + grain_px]] * 5, [0] * 5)
    assert suitable_scale(grains, 32) == scale
    framing = frame_grains(grains, scale, None, None, 32, "sharpest")
    assert grain_px * scale < framing.overlap < framing.window <= framing.tile
