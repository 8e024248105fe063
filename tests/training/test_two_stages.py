import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from pollen_lab.core.detections import box_iou
from pollen_lab.datasets.loading import load_dataset
from pollen_lab.datasets.relabelling import with_debris_boxes
from pollen_lab.datasets.synthetic import draw_field
from pollen_lab.inference.card import read_classifier_card

SMALL = ["model.pretrained=false", "classifier.backbone=resnet10t", "classifier.side=48", "logger=none", "aug=none"]


def metrics(folder):
    return json.loads((folder / "metrics.json").read_text())


@pytest.fixture(scope="module")
def classifier_run(cli, few_fields, tmp_path_factory):
    run = tmp_path_factory.mktemp("classifier")
    schedule = ["schedule.max_steps=60", "schedule.batch_size=12", "classifier.other=[apiaceae]"]
    assert cli("train", "task=classifier", f"data.root={few_fields}", *SMALL, *schedule, f"run_dir={run}") == 0
    return run


@pytest.fixture(scope="module")
def crops(tmp_path_factory):
    root = tmp_path_factory.mktemp("crops")
    for taxon in ("Asteraceae", "Poaceae"):
        (root / "grains" / taxon).mkdir(parents=True)
        for number in range(5):
            field = draw_field(np.random.default_rng([number, len(taxon)]), [taxon], 70 + number, 72, 1.0)
            Image.fromarray(field.planes[0]).save(root / "grains" / taxon / f"{taxon}{number}.png")
    (root / "debris").mkdir()
    for number in range(2):
        Image.fromarray(draw_field(np.random.default_rng(number), [], 256, 256, 1.0).planes[0]).save(
            root / "debris" / f"{number}.png"
        )
    return root


def test_a_classifier_learns_from_boxes_with_other_and_nonpollen(classifier_run):
    assert read_classifier_card(classifier_run).classes == ["Asteraceae", "Elaeagnaceae", "Other", "Nonpollen"]
    assert all(
        metrics(classifier_run)["per_class"][name]["recall"] == 1 for name in ("Asteraceae", "Elaeagnaceae", "Other")
    )


def test_it_follows_another_detector_in_eval_and_count(cli, classifier_run, fitted_run, few_fields, tmp_path):
    assert cli("eval", fitted_run, few_fields, "--classifier", classifier_run, "--out", tmp_path / "eval") == 0
    assert metrics(tmp_path / "eval")["per_class"]["Other"]["map50"] > 0.9
    options = ["--classifier", classifier_run, "--runtime", "pytorch", "--no-pictures"]
    assert cli("count", fitted_run, few_fields / "val", *options, "--out", tmp_path / "count") == 0
    counts = pd.read_csv(tmp_path / "count" / "counts.csv")
    assert "Apiaceae" not in counts and "Nonpollen" not in counts and counts["Other"][0] >= 3


def test_tofsi_is_one_model_that_counts_by_taxon(cli, few_fields, tmp_path):
    run = tmp_path / "run"
    schedule = ["schedule.max_steps=2", "schedule.batch_size=4", "task.explained_grains=0"]
    assert cli("train", "model=tofsi", f"data.root={few_fields}", *SMALL, *schedule, f"run_dir={run}") == 0
    assert list(metrics(run / "detector")["per_class"]) == ["Pollen"]
    assert json.loads((run / "model" / "model.json").read_text())["framing"]["planes"] == "fused"
    assert cli("eval", run / "detector", few_fields, "--out", tmp_path / "first") == 0
    assert metrics(tmp_path / "first")["per_class"] == metrics(run / "detector")["per_class"]
    assert cli("train", f"init_from={run}", f"data.root={few_fields}", f"run_dir={tmp_path / 'no'}") == 2
    assert (
        cli("train", "model=tofsi", "classifier.backbone=typo", f"data.root={few_fields}", f"run_dir={tmp_path / 'no'}")
        == 2
    )
    assert not (tmp_path / "no").exists()
    assert cli("eval", run, few_fields, "--out", tmp_path / "eval") == 0
    assert metrics(tmp_path / "eval")["per_class"] == metrics(run)["per_class"]
    assert (
        cli("count", run, few_fields / "val", "--runtime", "pytorch", "--no-pictures", "--out", tmp_path / "count") == 0
    )
    assert list(pd.read_csv(tmp_path / "count" / "counts.csv"))[1:4] == list(metrics(run)["per_class"])


def test_crops_train_a_classifier_and_a_detector(cli, crops, tmp_path):
    common = [f"data.root={crops / 'grains'}", "schedule.max_steps=1", "schedule.batch_size=2"]
    assert cli("train", "task=classifier", *common, *SMALL, f"run_dir={tmp_path / 'a'}") == 0
    assert metrics(tmp_path / "a")["images"] == 2
    assert read_classifier_card(tmp_path / "a").viewing.large_grain_px is None
    composing = [
        f"data.backgrounds={crops / 'debris'}",
        "data.composed_fields=6",
        "logger=none",
        "task.explained_grains=0",
    ]
    assert cli("train", "model=yolo11n", *common, *composing, f"run_dir={tmp_path / 'b'}") == 0
    assert metrics(tmp_path / "b")["composited"] and list(metrics(tmp_path / "b")["per_class"]) == [
        "Asteraceae",
        "Poaceae",
    ]


def test_boxes_on_debris_keep_clear_of_grains(tiny_slides):
    dataset = with_debris_boxes(load_dataset(tiny_slides), share=1.0)
    debris_boxes = 0
    for field in dataset.fields:
        on_debris = field.grains.labels == dataset.taxa.index("Nonpollen")
        assert box_iou(field.grains.boxes[on_debris], field.grains.boxes[~on_debris]).max(initial=0) < 0.15
        debris_boxes += on_debris.sum()
    assert debris_boxes > 30
