import hashlib
import json
import shutil
from unittest import mock

import pandas as pd
import pytest
import tifffile
import yaml

from pollen_lab.datasets.loading import load_dataset
from pollen_lab.imaging.reading import read_image

HEADLINE = ("precision", "recall", "f1", "map50", "map50_95")


def metrics(folder):
    return json.loads((folder / "metrics.json").read_text())


def contents(folder):
    return {file: hashlib.sha256(file.read_bytes()).digest() for file in folder.rglob("[!.]*") if file.is_file()}


def test_a_run_learns_and_writes_every_result(fitted_run):
    assert metrics(fitted_run)["map50"] >= 0.9
    assert set(metrics(fitted_run)["per_class"]) == {"Asteraceae", "Elaeagnaceae", "Apiaceae"}
    assert yaml.safe_load((fitted_run / "config.yaml").read_text())["model"]["backbone"]["_target_"]
    record = json.loads((fitted_run / "run.json").read_text())
    assert record["stage"] == "finished" and record["data_fingerprint"] and record["versions"]["torch"]
    page = (fitted_run / "report.html").read_text()
    assert page.count('src="data:image') == page.count("<img") == 7
    assert not list(fitted_run.glob("checkpoint*")) + list(fitted_run.glob(".pixels*"))


def test_curves_tables_and_pictures_reach_wandb_offline(fitted_run, wandb_log):
    _, logged, files = wandb_log(fitted_run)
    assert logged["val/map50"] == pytest.approx(pd.read_csv(fitted_run / "history.csv")["val/map50"].iloc[-1])
    assert len(json.loads((files / logged["per_taxon.path"]).read_text())["data"]) == 3
    assert all((files / logged[f"{name}.path"]).stat().st_size > 1000 for name in ("confusion", "grad_cam_grains"))


def test_eval_repeats_the_runs_scores(cli, fitted_run, few_fields, tmp_path):
    before = contents(few_fields)
    assert cli("eval", fitted_run, few_fields, "--out", tmp_path / "out") == 0
    assert [metrics(tmp_path / "out")[name] for name in HEADLINE] == pytest.approx(
        [metrics(fitted_run)[name] for name in HEADLINE]
    )
    assert contents(few_fields) == before
    assert cli("eval", fitted_run, few_fields, "--out", tmp_path / "out") == 2


def test_eval_matches_taxa_by_name_and_scores_unsplit_data_whole(cli, fitted_run, few_fields, tmp_path):
    data = shutil.copytree(few_fields / "val", tmp_path / "data")
    (data / "classes.txt").write_text("ASTERACEAE \n=Unknown<script>\napiaceae\n")
    assert cli("eval", fitted_run, data, "--out", tmp_path / "out") == 0
    scores = metrics(tmp_path / "out")
    assert (scores["split"], scores["images"]) == ("all", 4)
    assert scores["per_class"]["Asteraceae"] == metrics(fitted_run)["per_class"]["Asteraceae"]
    assert scores["per_class"]["Elaeagnaceae"]["map50"] is None
    assert scores["per_class"]["=Unknown<script>"]["recall"] == 0
    assert "<script>" not in (tmp_path / "out" / "report.html").read_text()
    assert "\n=" not in (tmp_path / "out" / "per_taxon.csv").read_text()


def test_the_test_split_is_scored_at_the_validation_threshold_and_a_run_is_never_overwritten(
    cli, quick, tmp_path, capsys
):
    command = ["train", *quick, "model=yolo11n", f"run_dir={tmp_path}"]
    assert cli(*command) == 0
    scores, written = metrics(tmp_path), contents(tmp_path)
    assert scores["split"] == "test" and scores["synthetic"]
    assert scores["threshold"] == scores["other_splits"]["val"]["threshold"]
    assert "test split, synthetic" in (tmp_path / "report.html").read_text()
    assert cli(*command) == 0
    assert cli(*command, "schedule.lr=0.1") == 2
    assert "schedule.lr was 0.002, now 0.1" in capsys.readouterr().err
    assert contents(tmp_path) == written


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("schedule.max_minuts=1", "Did you mean 'schedule.max_minutes'"),
        ("model=yolo12", "yolo11n"),
        ("schedule.lr=-1", "schedule.lr: Input should be greater than 0"),
        ("data.root=/no/such (folder)", "/no/such (folder) does not exist"),
        ("init_from=/no/run", "holds no detector"),
        ("resume=/no/run", "nothing beside it"),
    ],
)
def test_a_mistake_gets_a_short_message_and_leaves_nothing(cli, quick, tmp_path, capsys, override, message):
    assert cli("train", *quick, override, f"run_dir={tmp_path / 'run'}") == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_a_folder_with_other_files_is_refused(cli, quick, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert cli("train", *quick, f"run_dir={tmp_path}") == 2
    assert [file.name for file in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.realdata
@pytest.mark.parametrize("name", ["bccd", "tofsi_fields"])
def test_real_data_trains_as_it_is(cli, real_data, tmp_path, name):
    overrides = ["model=yolo11n", "schedule.max_steps=1", "schedule.batch_size=2", "logger=none"]
    assert cli("train", f"data.root={real_data / name}", *overrides, f"run_dir={tmp_path}") == 0
    assert metrics(tmp_path)["images"] == {"bccd": 87, "tofsi_fields": 1}[name]


def test_a_damaged_image_is_named_and_left_out_and_training_images_are_marked(cli, tiny_slides, quick, tmp_path):
    data = shutil.copytree(tiny_slides / "train", tmp_path / "data")
    broken = sorted(data.glob("*.jpg"))[0]
    tifffile.imwrite(broken, read_image(broken), compression="zlib")
    content = broken.read_bytes()
    broken.write_bytes(content[:2000] + bytes(2000) + content[4000:])
    run = tmp_path / "run"
    assert cli("train", *quick, "model=yolo11n", f"data.root={data}", f"run_dir={run}") == 0
    assert [(p["kind"], p["file"]) for p in metrics(run)["problems"]] == [("damaged_image", broken.name)]
    assert cli("eval", run, data, "--out", tmp_path / "all") == 0
    assert metrics(tmp_path / "all")["images"] == 7
    assert "trained on these images" in (tmp_path / "all" / "report.html").read_text()
    with mock.patch("pollen_lab.training.data.load_dataset", wraps=load_dataset) as loading:
        assert cli("eval", run, data, "--split", "val", "--out", tmp_path / "val") == 0
    assert loading.call_count == 1
    assert metrics(tmp_path / "val")["grains"] == metrics(run)["grains"] and not metrics(tmp_path / "val")["notes"]
    sorted(data.glob("*.jpg"))[-1].unlink()  # a new split would put images that were trained on into val
    assert cli("eval", run, data, "--split", "val", "--out", tmp_path / "changed") == 2
    for image in sorted(data.glob("*.jpg"))[2:]:
        image.unlink()
    assert cli("explain", run, data, "--out", tmp_path / "maps") == 0
    assert pd.read_csv(tmp_path / "maps" / "heat.csv")["fault"].notna().tolist() == [True, False]


def test_a_backbone_that_the_model_would_ignore_is_refused(cli, capsys):
    assert cli("train", "model=yolov4", "backbone=resnet18") == 2
    assert "has its own backbone" in capsys.readouterr().err


def test_a_pollen_lite_run_ends_with_an_int8_export_that_count_takes(cli, quick, tiny_slides, tmp_path, monkeypatch):
    monkeypatch.setattr("pollen_lab.inference.runtimes.int8.FEWEST_GRAINS", 1)
    monkeypatch.setattr("pollen_lab.inference.runtimes.int8.LARGEST_LOSS", 1)
    monkeypatch.setattr("pollen_lab.inference.opening.has_gpu", lambda: False)
    assert cli("train", *quick, "model=pollen_lite", "task.explained_grains=0", f"run_dir={tmp_path / 'run'}") == 0
    assert cli("count", tmp_path / "run", tiny_slides / "val", "--out", tmp_path / "out", "--no-pictures") == 0
    assert json.loads((tmp_path / "out" / "count.json").read_text())["settings"]["runtime"] == "openvino-int8"
