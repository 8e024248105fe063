from pollen_lab.datasets.fields import usual_size


def test_the_usual_size_is_the_commonest_after_scaling():
    assert usual_size([(90, 90, 1), (90, 90, 1), (200, 100, 0.5), (100, 50, 1), (50, 25, 2)]) == (100, 50)
