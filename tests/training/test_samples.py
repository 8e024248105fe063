import pickle
from collections import Counter
from itertools import islice

import numpy as np
import pytest
import tifffile
import yaml
from PIL import Image

from pollen_lab.augment.plan import plan_augmentation
from pollen_lab.core.detections import Detections
from pollen_lab.core.files import shipped_folder
from pollen_lab.datasets.fields import Field
from pollen_lab.inference.framing import Framing
from pollen_lab.inference.viewing import Viewing
from pollen_lab.training.grain_views import GrainViews
from pollen_lab.training.learner import MicroBatches
from pollen_lab.training.samples import ANYWHERE
from pollen_lab.training.windows import Windows

BOXES = [[40, 40, 100, 100], [400, 60, 460, 120], [700, 300, 760, 360], [300, 500, 360, 560]]
LABELS = [0, 0, 0, 1]


def plan(name="basic"):
    config = yaml.safe_load((shipped_folder("conf") / "aug" / f"{name}.yaml").read_text())
    return plan_augmentation(config, ["a", "b"], [3, 1])


def discs():
    y, x = np.mgrid[:600, :800] + 0.5
    inside = np.any([np.hypot(x - box[0] - 30, y - box[1] - 30) < 30 for box in BOXES], axis=0)
    return np.repeat(np.where(inside, 30, 220).astype(np.uint8)[..., None], 3, axis=2)


@pytest.fixture
def windows(tmp_path):
    Image.fromarray(discs()).save(tmp_path / "a.png")
    field = Field(tmp_path / "a.png", 800, 600, Detections.of(BOXES, LABELS), {}, "a")
    return Windows([field], Framing(scale=0.5, window=96, tile=96, overlap=32), plan(), 0, 0.5, tmp_path / "pixels")


def test_boxes_stay_tight_on_round_grains_under_any_rotation(windows):
    checked = 0
    for number in range(60):
        image, target = windows[number]
        rows, columns = np.nonzero(image[..., 1] < 125)
        if len(target.boxes) == 1 and len(rows) > 600:
            assert target.boxes[0].tolist() == pytest.approx(
                [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], abs=1.5
            )
            checked += 1
    assert checked >= 35


def test_an_epoch_draws_each_taxon_by_its_factor_and_some_background(windows):
    order = windows.epoch_order(0)
    assert Counter(order[:, 0].tolist()) == {0: 1, 1: 1, 2: 1, 3: 3, ANYWHERE: 3}
    assert sorted(order[order[:, 1] == 1, 0]) == [0, 1, 2, 3]


def test_draws_differ_between_epochs_and_repeat_after_pickling(windows):
    images = [windows[number][0].tobytes() for number in range(3 * windows.epoch_size) if len(windows[number][1].boxes)]
    assert len(set(images)) == len(images)
    copy = pickle.loads(pickle.dumps(windows))
    assert all((copy[number][0] == windows[number][0]).all() for number in (20, 3, 11))


def test_a_step_sees_the_same_samples_however_it_is_divided():
    whole = next(iter(MicroBatches(5, 8, 8, 0, 1)))
    parts = [number for rank in (0, 1) for part in islice(MicroBatches(5, 8, 2, rank, 2), 2) for number in part]
    assert sorted(parts) == whole == list(range(40, 48))


def test_a_classifier_sees_the_four_sharpest_planes_moved_alike(tmp_path):
    contrasts = [0.1, 0.6, 1.0, 0.2, 0.8, 0.4]
    planes = np.stack([(220 - (220 - discs()) * contrast).astype(np.uint8) for contrast in contrasts])
    tifffile.imwrite(tmp_path / "a.tif", planes, photometric="rgb")
    fields = [Field(tmp_path / "a.tif", 800, 600, Detections.of(BOXES, LABELS), {}, "a")]
    viewing = Viewing(side=64, planes=4, large_grain_px=60)
    clean, _ = GrainViews(fields, viewing, None, 0, tmp_path / "clean")[0]
    assert clean[32::64, 32::64, 0].ravel().tolist() == pytest.approx([30, 68, 106, 144], abs=1)
    moved = GrainViews(fields, viewing, plan(), 0, tmp_path / "moved")[1][0][..., 0].astype(float)
    assert np.corrcoef(moved[:64, :64].ravel(), moved[64:, 64:].ravel())[0, 1] > 0.99
