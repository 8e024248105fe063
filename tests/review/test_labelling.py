"""Raw scans, and what is exported for training."""

import shlex
import shutil
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from pollen_lab.datasets.loading import load_dataset
from pollen_lab.inference.card import read_card, write_card
from pollen_lab.review.describing import exported


def test_raw_scans_get_a_folder_of_their_own_and_then_a_models_proposals(
    review, scans, model, draw, tmp_path, monkeypatch, counts
):
    (scans / "samples.csv").write_text("sample,depth,marker\n2 cm,2,Lycopodium\n10 cm,10,Lycopodium\n")
    (scans / "2 cm" / "cut.png").write_bytes(b"\x89PNG")
    monkeypatch.chdir(tmp_path)
    before, folder = sorted(scans.rglob("*")), tmp_path / "reviews" / "scans"
    with review(scans) as tab:
        assert tab.grains() == [] and "1 image(s) could not be read" in tab.get("overview")["notices"][0]
        tab.draw("2 cm/a.png", [35, 35, 66, 66], "Picea")
    assert counts(folder)[1:] == ["2 cm,2.0,Lycopodium,1,1,0", "10 cm,10.0,Lycopodium,0,0,0"]
    assert sorted(scans.rglob("*")) == before
    for file in (scans / "samples.csv", scans / "2 cm" / "cut.png"):
        file.unlink()
    with review(scans, model=model) as tab:
        assert counts(folder) == ["sample,Pinus,Betula,Picea,Indeterminate", "2 cm,2,1,1,0", "10 cm,0,1,0,1"]
        tab.edit("reject", tab.grains()[:1])
    draw.save(scans / "10 cm" / "b.png", draw.paint([("Pinus", 50, 50)], seed=9))
    with review(folder):
        assert counts(folder)[1:] == ["2 cm,2,1,1,0", "10 cm,1,1,0,0"]
    monkeypatch.chdir(scans)
    with review(scans) as tab:
        assert tab.desk.folder == tmp_path / "scans-review"


def test_of_a_partly_checked_field_only_crops_are_exported(review, counted, tmp_path):
    with review(counted) as tab:
        tab.tick(tab.field("10 cm/a.png"))
        tab.edit("confirm", [tab.at("2 cm/b (é).PNG", 90, 90)])  # all its grains, but some may be missing
        tab.edit("rename", [tab.at("2 cm/a.png", 150, 120)], taxon="../Picea/Abies")
        tab.edit("reject", [tab.at("2 cm/a.png", 50, 50)])
        tab.draw("2 cm/a.png", [245, 55, 255, 65], "Betula")
        tab.edit("reject", [grain for grain in tab.grains(state="checked") if grain["verdict"] == "drawn"])
        assert "1 wholly checked field(s) and 4 crop(s)" in tab.post("export").json()["summary"]
    (data,) = (counted / "datasets").iterdir()
    fields, crops = load_dataset(data / "fields"), load_dataset(data / "crops", crops=True)
    assert [[fields.taxa[n] for n in field.grains.labels] for field in fields.fields] == [["Betula", "Indeterminate"]]
    assert crops.taxa == ["_._Picea_Abies", "Betula", "Nonpollen", "Pinus"] and len(crops.fields) == 4


def test_a_field_is_exported_with_the_grains_that_its_neighbour_counts(review, model, overlapping, tmp_path):
    with review(overlapping, model=model, out=tmp_path / "out") as tab:
        for image in ("s/x0 y0.png", "s/x220 y0.png"):
            tab.tick(tab.field(image))
        tab.desk.export(tmp_path / "data")
    left, right = (sorted(field.grains.centres.tolist()) for field in load_dataset(tmp_path / "data" / "fields").fields)
    assert np.array([left, right]) == pytest.approx(np.array([[[60, 60], [260, 100]], [[40, 100], [230, 150]]]), abs=2)


def test_label_train_count(review, cli, few_fields, fitted_run, tmp_path, capsys, monkeypatch):
    # With batch statistics taken afresh from two fields, the parent would forget the other two.
    monkeypatch.setattr("pollen_lab.training.learner.Learner.on_train_batch_start", lambda *_: None)
    truth = load_dataset(few_fields, warn=False)
    fields = truth.splits["train"]
    for number, field in enumerate(fields):
        (tmp_path / "my scans" / ("train", "test")[number % 2]).mkdir(parents=True, exist_ok=True)
        shutil.copy(field.path, tmp_path / "my scans" / ("train", "test")[number % 2])
    with review(tmp_path / "my scans", out=tmp_path / "labelled", um_per_px=1) as tab:
        for number, field in enumerate(fields):
            image = f"{('train', 'test')[number % 2]}/{field.path.name}"
            for box, label in zip(field.grains.boxes.tolist(), field.grains.labels, strict=True):
                tab.draw(image, box, truth.taxa[label])
            tab.tick(tab.field(image))
    assert cli("review", tmp_path / "labelled", "--export", tmp_path / "my data") == 0
    data = load_dataset(tmp_path / "my data" / "fields", warn=False)
    drawn = Counter(truth.taxa[label] for field in fields for label in field.grains.labels)
    assert Counter(data.taxa[label] for field in data.fields for label in field.grains.labels) == drawn
    assert Counter(pd.read_csv(tmp_path / "labelled" / "grains.csv")["taxon"]) == drawn
    command = shlex.split(next(line for line in capsys.readouterr().err.splitlines() if "fields" in line))
    briefly = [f"schedule.{setting}" for setting in ("max_steps=2", "lr=1e-5", "batch_size=4", "window=128")]
    briefly += ["aug=none", "logger=none", "data.scale=1"]
    assert cli(*command[1:], f"init_from={fitted_run}", *briefly, f"run_dir={tmp_path / 'run'}") == 0
    assert (read_card(tmp_path / "run").taxa, read_card(tmp_path / "run").um_per_px) == (sorted(truth.taxa), 1)
    options = ["--out", tmp_path / "counted", "--no-pictures", "--runtime", "pytorch"]
    assert cli("count", tmp_path / "run", tmp_path / "my scans", *options) == 0
    found, labelled = (pd.read_csv(tmp_path / name / "counts.csv", index_col=0) for name in ("counted", "labelled"))
    assert found.index.equals(labelled.index) and found.columns.equals(labelled.columns)
    assert abs(found - labelled).to_numpy().sum() <= 2  # the threshold is chosen anew, on two fields


def test_the_printed_command_starts_from_the_model_only_if_it_has_weights(review, counted, model, tmp_path):
    with review(counted) as tab:
        tab.tick(tab.field("10 cm/a.png"))
        result = tab.desk.export(tmp_path / "data")
        assert shlex.split(exported(tab.desk, result)["commands"][0])[2] == "model=pollen_lite"
        (model / "model.safetensors").touch()
        assert shlex.split(exported(tab.desk, result)["commands"][0])[2] == f"init_from={model.as_posix()}"
        write_card(model, read_card(model).model_copy(update={"model": {"name": "pollen_lite"}}))
        assert "train model=pollen_lite init_from=" in exported(tab.desk, result)["commands"][0].replace("'", "")
