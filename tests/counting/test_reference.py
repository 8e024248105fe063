import cv2
import numpy as np
import pytest

from pollen_lab.core.detections import Detections
from pollen_lab.counting import count
from pollen_lab.counting.correction import corrected
from pollen_lab.counting.reference import read_reference, write_reference
from pollen_lab.evaluation.outcomes import Outcome
from pollen_lab.imaging.reading import read_image
from pollen_lab.inference.card import read_card
from pollen_lab.inference.predictor import Predictor


@pytest.fixture
def validated(model, network, tmp_path, draw):
    """Of 3 Pinus, one is named Betula and one is missed; of 2 Betula, one is doubtful. One bit of debris is named."""
    drawn = ["Pinus", "Betula", None, "Betula", "doubtful", "Pinus", "debris"]
    image = draw.save(tmp_path / "val.png", draw.paint([(k, 25 + 40 * n, 50) for n, k in enumerate(drawn) if k]))
    truth = Detections.of([[11 + 40 * n, 36, 40 + 40 * n, 65] for n in range(5)], [0, 0, 0, 1, 1])
    card = read_card(model)
    seen = Predictor(network, card.framing)(read_image(image))
    write_reference(model, card, [Outcome(image, truth, seen.best(), seen.runners_up())])
    return model


def test_the_reference_holds_each_grains_fate(validated):
    reference = read_reference(validated)
    assert reference.grain_threshold == pytest.approx((0.55 + 0.21) / 2)
    assert reference.confusion == [[1, 1, 0, 1], [0, 1, 1, 0], [1, 0, 0, 0]]


def test_corrected_counts_stand_beside_the_raw_ones(validated, scans, tmp_path):
    (scans / "broken").mkdir()
    (scans / "broken" / "a.png").touch()
    result = count(validated, scans, tmp_path / "out")
    intervals, table = result.table("intervals.csv"), result.table("counts_corrected.csv")
    assert intervals["counted"].tolist() == [3, 1, 0, 1]
    assert intervals["corrected"].between(intervals["lo95"], intervals["hi95"]).all()
    assert table[["Pinus", "Betula"]][:2].to_numpy().ravel().tolist() == intervals["corrected"].tolist()
    assert table["Pinus"].isna().tolist() == [False, False, True]
    assert not any("unlike" in note for note in result.record.notes)


@pytest.mark.parametrize(
    "difference",
    [
        "darker",
        "fields are yellower",
        "more blurred",
        "1.28 times",
        "100% of its grains are indeterminate",
        "100% of its grains are faint",
    ],
)
def test_a_sample_unlike_the_training_data_is_flagged(validated, tmp_path, draw, difference):
    kind = "doubtful" if "%" in difference else "Pinus"
    discs = [(kind, x, y) for x in range(30, 280, 48) for y in (40, 100, 160)]
    picture = draw.paint(discs, radius=18 if "times" in difference else 14)
    picture = cv2.GaussianBlur(picture, (0, 0), 2) if "blurred" in difference else picture
    tint = {"darker": 0.8, "fields are yellower": (1, 1, 0.8)}.get(difference, 1)
    draw.save(tmp_path / "odd.png", (picture * np.array(tint)).astype(np.uint8))
    notes = count(validated, tmp_path / "odd.png", tmp_path / "out", pictures=False).record.notes
    assert "Sample odd is unlike the training data" in notes[-1] and difference in notes[-1]


def test_correction_undoes_known_errors_with_honest_intervals():
    rng = np.random.default_rng(0)
    fates = np.array([[0.6, 0.25, 0, 0.05, 0.1], [0.02, 0.9, 0.02, 0.03, 0.03], [0, 0.1, 0.5, 0.3, 0.1]])
    debris = np.array([0.05, 0, 0, 0.02, 0])
    raw_error = error = 0
    covered = []
    for _ in range(30):
        truth = rng.multinomial(400, rng.dirichlet([2, 2, 2]))
        confusion = np.vstack([rng.multinomial(150, fates), rng.poisson(450 * debris)])
        counted = (rng.multinomial(truth, fates).sum(0) + rng.poisson(400 * debris))[:-1]
        estimate = corrected(counted, confusion)
        raw_error, error = raw_error + abs(counted[:-1] - truth).sum(), error + abs(estimate.median - truth).sum()
        covered += list((estimate.lo95 <= truth) & (truth <= estimate.hi95))
    assert error < raw_error / 3 and np.mean(covered) >= 0.88
