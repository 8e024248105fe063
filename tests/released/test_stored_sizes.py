"""A measure folder and an outline model of format version 1, made from generated grains."""

import hashlib
import json
from pathlib import Path

import pytest

from pollen_lab.inference.card import read_outline_card
from pollen_lab.models.outline import build_outline_network
from pollen_lab.morphometry.folder import MeasureFolder
from pollen_lab.morphometry.geometry import measures

V1 = Path(__file__).parent / "v1"
LIGHT_LAYOUT = "4c2e2af22ce65295"


def test_a_measure_folder_opens():
    folder = MeasureFolder(V1 / "measured")
    grain = folder.sizes().query("suitable").iloc[0]
    again = measures(folder.outlines()[grain["grain"]], folder.record().um_per_px)
    assert again["area_um2"] == pytest.approx(grain["area_um2"], rel=1e-3)


def test_an_outline_models_weights_still_fit():
    weights = build_outline_network(read_outline_card(V1).backbone, pretrained=False).state_dict()
    layout = sorted((key, list(tensor.shape)) for key, tensor in weights.items())
    assert hashlib.sha256(json.dumps(layout).encode()).hexdigest()[:16] == LIGHT_LAYOUT
