import json
import shutil

import pytest

from pollen_lab.core.errors import UserError
from pollen_lab.inference.card import read_card
from pollen_lab.inference.saved import load_model


@pytest.fixture
def model(fitted_run, tmp_path):
    return shutil.copytree(fitted_run / "model", tmp_path / "model")


def edit_card(model, /, **changes):
    (model / "model.json").write_text(json.dumps(json.loads((model / "model.json").read_text()) | changes))


def test_a_strangers_model_runs_no_code(model, tmp_path):
    edit_card(model, model={"_target_": "os.mkdir", "path": str(tmp_path / "made")})
    with pytest.raises(UserError, match="no installed package has declared"):
        load_model(model)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format_version": 2}, "Upgrade"), ({"threshold": 7}, "threshold"), ({"taxa": ["one"]}, "another model")],
)
def test_a_wrong_card_is_named(model, change, message):
    edit_card(model, **change)
    with pytest.raises(UserError, match=message):
        load_model(model)


def test_truncated_weights_are_named(model):
    weights = model / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:5000])
    with pytest.raises(UserError, match=r"model\.safetensors is damaged"):
        load_model(model)


def test_finer_images_are_shrunk_more(model):
    card = read_card(model)
    assert card.framing_for(0.25).scale == card.framing.scale / 4
    assert card.framing_for(None) == card.framing
