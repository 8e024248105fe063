import numpy as np
import pytest

from pollen_lab.core.detections import Detections, box_iou


@pytest.mark.parametrize(
    ("boxes", "labels"), [([[5, 0, 1, 4]], [0]), ([[0, 0, np.nan, 4]], [0]), ([[0, 0, 1, 1]], [0, 1])]
)
def test_invalid_detections_are_refused(boxes, labels):
    with pytest.raises(ValueError):
        Detections.of(boxes, labels)


def test_merging_and_indexing():
    merged = Detections.merge(
        [Detections.of([0, 0, 2, 4], [3]), Detections.empty(), Detections.of([1, 1, 3, 3], [1], [0.5])]
    )
    assert merged[merged.scores < 1].labels.tolist() == [1]
    assert merged.centres.tolist() == [[1, 2], [2, 2]]
    assert box_iou(merged.boxes, merged.boxes)[0].tolist() == pytest.approx([1, 2 / 10])
