import json

import numpy as np
import pytest
from PIL import Image, ImageOps


@pytest.fixture
def data(tmp_path):
    labels = {"train/s1_a": "0 .5 .5 .25 .125", "train/s2_b": "", "val/s1_c": "1 .5 .5 .5 .5", "val/s3_d": ""}
    for seed, (name, text) in enumerate(labels.items()):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        pixels = np.random.default_rng(seed).integers(0, 255, (16, 16), np.uint8)
        Image.fromarray(pixels).resize((64, 64)).save(tmp_path / f"{name}.jpg")
        (tmp_path / f"{name}.txt").write_text(text)
    ImageOps.mirror(Image.open(tmp_path / "train/s2_b.jpg")).save(tmp_path / "val/s3_d.jpg")
    Image.new("RGB", (8, 8)).save(tmp_path / "train/s4_e.jpg")
    (tmp_path / "classes.txt").write_text("Pinus\n[bold]Betula\nTilia\n")
    return tmp_path


def test_json_holds_counts_sizes_and_problems(cli, data, capsys):
    assert cli("check", data, "--json", "--group", r"(s\d)_") == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["images"], result["boxes"]) == (4, 2)
    assert result["classes"] == {"Pinus": 1, "[bold]Betula": 1, "Tilia": 0}
    assert (result["box_sizes"]["Pinus"]["median"], result["box_sizes"]["Tilia"]) == (16, None)
    assert [(problem["kind"], problem["file"]) for problem in result["problems"]] == [
        ("unlabelled", "train/s4_e.jpg"),
        ("near_duplicate", "val/s3_d.jpg"),
        ("shared_group", "val/s1_c.jpg"),
        ("untrained_taxon", "."),
    ]


def test_text_names_both_copies_and_keeps_class_names_as_typed(cli, data, capsys):
    assert cli("check", data) == 0
    text = capsys.readouterr().out
    assert "val/s3_d.jpg: It is a copy of train/s2_b.jpg" in text
    assert "[bold]Betula" in text.partition("unlabelled")[0]


def test_a_folder_without_labels_is_a_mistake(cli, tmp_path, capsys):
    assert cli("check", tmp_path) == 2
    assert "Looked for YOLO" in capsys.readouterr().err


@pytest.mark.realdata
@pytest.mark.parametrize("name", ["bccd", "polen23_fields"])
def test_real_sets_raise_no_false_alarm(cli, real_data, name, capsys):
    assert cli("check", real_data / name, "--json") == 0
    assert "near_duplicate" not in {problem["kind"] for problem in json.loads(capsys.readouterr().out)["problems"]}
