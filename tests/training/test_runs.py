import json
import shutil
import time

import pandas as pd
import pytest
import safetensors.torch
import torch

from pollen_lab.cli.composing import compose, run_settings
from pollen_lab.cli.job import run_job
from pollen_lab.datasets.loading import load_dataset
from pollen_lab.datasets.relabelling import renamed
from pollen_lab.evaluation.metrics import HEADLINE
from pollen_lab.inference.saved import load_model
from pollen_lab.training.run import untrained_task


def weights(run):
    return safetensors.torch.load_file(run / "model" / "model.safetensors")


def same_weights(first, second):
    return all(
        torch.equal(tensor, other)
        for tensor, other in zip(weights(first).values(), weights(second).values(), strict=True)
    )


@pytest.fixture
def train(quick, tmp_path):
    def run(name, *overrides, hook=None):
        common = [*quick, "model=yolo11n", "aug=tppol23", "task.explained_grains=0", f"run_dir={tmp_path / name}"]
        return run_job(run_settings(compose([*common, *overrides])), time.time(), hook)

    return run


def test_a_seed_gives_one_result_whatever_the_workers(train):
    first = train("a")
    assert same_weights(first, train("b", "schedule.workers=1"))
    assert not same_weights(first, train("c", "seed=1"))


def test_an_interrupted_run_resumes_to_the_same_model(train, cli, tmp_path):
    def interrupt(progress, row):
        raise RuntimeError("power cut")

    overrides = ["schedule.max_steps=30", "trainer.checkpoint_minutes=0", "trainer.micro_batch=2"]
    with pytest.raises(RuntimeError, match="power cut"):
        train("cut", *overrides, hook=interrupt)
    assert 1 < torch.load(tmp_path / "cut" / "checkpoint.ckpt")["position"][0] < 29
    assert not (tmp_path / "cut" / "metrics.json").exists()
    before = pd.read_csv(tmp_path / "cut" / "history.csv")
    assert cli("train", f"resume={tmp_path / 'cut'}") == 0
    whole = train("whole", *overrides, "trainer.checkpoint_minutes=10")
    assert same_weights(tmp_path / "cut", whole)
    after = pd.read_csv(tmp_path / "cut" / "history.csv")
    assert after["step"].tolist() == list(range(1, 31))
    assert after["minutes"][0] == before["minutes"][0]


def test_two_processes_learn_and_score_as_one(cli, few_fields, fitted_run, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    data = shutil.copytree(few_fields, tmp_path / "data")
    for file in (data / "val").glob("3.*"):  # three fields don't divide between two processes
        file.unlink()
    common = [f"data.root={data}", f"init_from={fitted_run}", "aug=none", "logger=none", "trainer.precision=32-true"]
    common += ["schedule.max_steps=3", "schedule.batch_size=8", "schedule.window=128", "trainer.accelerator=cpu"]
    assert cli("train", *common, "trainer.devices=2", f"run_dir={tmp_path / 'two'}") == 0
    assert cli("train", *common, "trainer.micro_batch=4", f"run_dir={tmp_path / 'one'}") == 0
    assert cli("eval", tmp_path / "two", data, "--out", tmp_path / "again") == 0
    one, two, again = (json.loads((tmp_path / name / "metrics.json").read_text()) for name in ("one", "two", "again"))
    assert two["images"] == 3 and two["map50"] > 0.8
    assert two["map50_95"] == pytest.approx(again["map50_95"], abs=1e-6)
    assert [two[name] for name in HEADLINE] == pytest.approx([one[name] for name in HEADLINE], abs=1e-3)
    losses = [pd.read_csv(tmp_path / name / "history.csv")["train_loss/cls"].tolist() for name in ("one", "two")]
    assert losses[0] == pytest.approx(losses[1], rel=0.01)


def test_fine_tuning_keeps_what_is_known_of_each_taxon(few_fields, fitted_run):
    parent = load_model(fitted_run)
    taxa = ["New", parent.card.taxa[2].upper(), parent.card.taxa[0]]
    dataset = renamed(load_dataset(few_fields), lambda name: None if name == parent.card.taxa[1] else name, taxa)
    child = untrained_task(run_settings(compose([f"init_from={fitted_run}"])), dataset)
    images = torch.rand(1, 3, 64, 64)
    old, new = parent.detector.predict(images), child.network.eval().predict(images)
    assert child.taxa == taxa
    assert torch.allclose(new.boxes, old.boxes) and torch.allclose(new.scores[..., 1:], old.scores[..., [2, 0]])
    assert not torch.allclose(new.scores[..., 0], old.scores[..., 0])


def test_the_leakage_study_differs_only_in_the_order_of_its_split(tiny_slides):
    from pollen_lab.training.augmented_set import augmented_set

    dataset, sets = load_dataset(tiny_slides), {}
    for order in ("before", "after"):
        overrides = ["aug=tppol23", f"data.augmented_set.split={order}", "data.augmented_set.draws_per_grain=2"]
        sets[order] = augmented_set(dataset, run_settings(compose(overrides))).splits
        assert sets[order]["test"] == dataset.splits["test"]
        assert len(sets[order]["train"] + sets[order]["val"]) == 2 * sum(len(f.grains) for f in dataset.splits["train"])

    def shared_sources(splits):
        return {field.group for field in splits["train"]} & {field.group for field in splits["val"]}

    assert shared_sources(sets["after"]) and not shared_sources(sets["before"])


def test_efficientdet_predicts_at_the_size_it_is_trained_on(tiny_slides):
    framing = untrained_task(run_settings(compose(["model=efficientdet_d0"])), load_dataset(tiny_slides)).card.framing
    assert framing.tile == framing.window >= 2 * framing.overlap
