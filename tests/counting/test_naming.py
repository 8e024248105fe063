import numpy as np

from pollen_lab.counting.naming import Naming
from pollen_lab.inference.sightings import Sightings

NAMING = Naming(grain_threshold=0.3, taxon_threshold=0.4)


def test_a_taxon_needs_a_high_score_and_a_clear_lead():
    assert NAMING.labels(np.array([[0.1, 0.5], [0.35, 0.0], [0.6, 0.55]])).tolist() == [1, 2, 2]


def test_a_model_of_one_taxon_has_no_doubt():
    assert NAMING.labels(np.array([[0.35]])).tolist() == [0]


def test_a_part_of_a_grain_is_dropped_but_never_the_whole_or_a_neighbour():
    boxes = np.array([[0, 0, 100, 100], [5, 25, 55, 75], [0, 0, 20, 20], [60, 40, 80, 60]], float)
    kept = NAMING.grains(Sightings(boxes, np.array([[0.8], [0.6], [0.6], [0.9]])))
    assert kept.boxes.tolist() == boxes[[0, 2, 3]].tolist()
