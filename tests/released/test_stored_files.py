"""What users stored with a release must open in every later one. The files of v1/ are never to be changed."""

import hashlib
import json
from pathlib import Path

import pytest

from pollen_lab.counting.folder import CountFolder
from pollen_lab.counting.reference import read_reference
from pollen_lab.inference.card import read_card, read_classifier_card
from pollen_lab.models.building import build_detector
from pollen_lab.training.run_folder import RunFolder
from pollen_lab.training.settings import RunSettings
from pollen_lab.training.sweeps.record import read_sweep

V1 = Path(__file__).parent / "v1"
LAYOUTS = json.loads((V1 / "weight_layouts.json").read_text())


def test_a_run_and_its_model_cards_open():
    assert RunSettings(**RunFolder(V1).stored_config()).aug["name"] == "basic"
    assert len(read_card(V1).taxa) == len(read_reference(V1).grain_px) == 23
    assert read_classifier_card(V1).classes[-1] == "Nonpollen"


def test_a_count_and_a_sweep_open():
    assert CountFolder(V1).record().finished
    assert read_sweep(V1).jobs[0].row == "model=yolo11n"


@pytest.mark.parametrize("name", LAYOUTS)
def test_stored_weights_still_fit_their_model(name):
    """Weights are too large to keep here, so their names and shapes stand in for them."""
    weights = build_detector(LAYOUTS[name]["model"], 23).state_dict()
    layout = sorted((key, list(tensor.shape)) for key, tensor in weights.items())
    assert hashlib.sha256(json.dumps(layout).encode()).hexdigest()[:16] == LAYOUTS[name]["digest"]
