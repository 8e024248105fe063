import json
import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from pollen_lab.cli.composing import compose, run_settings
from pollen_lab.datasets.contours import coverage
from pollen_lab.datasets.synthetic.crops import draw_crop
from pollen_lab.models.blocks import ConvBlock
from pollen_lab.models.outline import build_outline_network
from pollen_lab.models.rescaling import rescale_convolutions
from pollen_lab.training.outline_views import GeneratedViews

QUIET = ["logger=none", "model.pretrained=false", "trainer.accelerator=cpu"]


def metrics(folder):
    return json.loads((folder / "metrics.json").read_text())


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    """Five samples of dark ellipses with masks, of which the slim ones are unsuitable."""
    root, rng = tmp_path_factory.mktemp("labelled"), np.random.default_rng(0)
    for number in range(30):
        slim, circle = number % 2, np.exp(2j * np.pi * np.arange(60) / 60)
        places = (circle.real + 1j * circle.imag * (0.45 if slim else 0.95)) * np.exp(1j * rng.random() * 3)
        mask = coverage(32 + np.column_stack([places.real, places.imag]) * rng.uniform(17, 24), 64)
        pixels = 200 - mask[..., None] * (40, 70, 150) + np.kron(rng.normal(0, 12, (16, 16, 1)), np.ones((4, 4, 1)))
        name = f"{'unsuitable' if slim else 'suitable'}/{'AB'[number % 5 > 2]} {number % 5}-9 x{number} y0-0.png"
        for folder, picture in {"images": pixels.clip(0, 255), "masks": 255 * (mask > 0.5)}.items():
            (root / folder / name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(picture.astype(np.uint8)).save(root / folder / name)
    return root


@pytest.fixture(scope="module")
def selector(cli, labelled, tmp_path_factory):
    run = tmp_path_factory.mktemp("selector")
    small = ["classifier.backbone=test_resnet", "classifier.side=32", "schedule.max_steps=60", "schedule.batch_size=8"]
    assert cli("train", "task=selector", f"data.root={labelled / 'images'}", *small, *QUIET, f"run_dir={run}") == 0
    return run


@pytest.fixture(scope="module")
def outline(cli, labelled, tmp_path_factory):
    run = tmp_path_factory.mktemp("outline")
    small = ["outline.side=48", "schedule.max_steps=60", "schedule.batch_size=4", "schedule.validations=2"]
    assert cli("train", "task=outline", f"data.root={labelled}", *small, *QUIET, f"run_dir={run}") == 0
    return run


def test_a_selector_is_scored_on_whole_samples_that_it_never_saw(cli, selector, labelled, tmp_path):
    scores = metrics(selector)
    assert scores["accuracy"] == scores["balanced_accuracy"] == 1
    assert [sample["grains"] for sample in scores["per_sample"].values()] == [6]
    assert "Balanced accuracy" in (selector / "report.html").read_text(encoding="utf-8")
    assert cli("eval", selector, labelled / "images", "--out", tmp_path) == 0
    assert {site: scores["grains"] for site, scores in metrics(tmp_path)["per_site"].items()} == {"A": 18, "B": 12}
    assert "trained on these images" in metrics(tmp_path)["notes"][0]


def test_an_outline_model_learns_from_masks(cli, outline, labelled, tmp_path):
    assert metrics(outline)["dice"] > 0.93
    assert cli("eval", outline, labelled, "--split", "val", "--out", tmp_path) == 0
    assert metrics(tmp_path)["dice"] == pytest.approx(metrics(outline)["dice"], abs=1e-4)


def test_outline_models_are_swept_among_themselves(cli, labelled, tmp_path, capsys):
    small = ["outline.side=32", "outline.turns=2", "schedule.max_steps=4", "schedule.batch_size=2", *QUIET]
    command = ["train", "-m", f"data.root={labelled}", f"sweep_dir={tmp_path}"]
    assert cli(*command, "task=outline,selector") == 2 and "a sweep to itself" in capsys.readouterr().err
    assert cli(*command, "task=outline", "search=learning_rate") == 2 and "must be dice" in capsys.readouterr().err
    assert cli(*command, "task=outline", *small, "seed=0,1") == 0
    (row,) = pd.read_csv(tmp_path / "table.csv").itertuples()
    dice = pd.Series([metrics(file.parent)["dice"] for file in tmp_path.glob("*/metrics.json")])
    assert (row.runs, row.dice, row.dice_sd) == pytest.approx((2, dice.mean(), dice.std()), abs=1e-4)
    assert "Median width error" in (tmp_path / "table.md").read_text(encoding="utf-8")


def test_both_runtimes_measure_alike(cli, selector, outline, labelled, tmp_path, capsys):
    models = ["--selector", selector, "--outline", outline, "--um-per-px", 0.5, "--no-pictures"]
    for runtime in ("auto", "pytorch"):
        assert cli("measure", labelled / "images", *models, "--runtime", runtime, "--out", tmp_path / runtime) == 0
    assert "Using PyTorch" not in capsys.readouterr().err
    converted, plain = (pd.read_csv(tmp_path / runtime / "sizes.csv") for runtime in ("auto", "pytorch"))
    pd.testing.assert_frame_equal(converted, plain, atol=0.005)
    assert ((plain["set_aside"] == "selector") == plain["image"].str.startswith("un")).all()
    assert plain["mean_width_um"].dropna().between(16, 25).all() and plain["sample"].nunique() == 5


def test_without_data_an_outline_model_trains_on_generated_grains(cli, tmp_path):
    small = ["outline.scored_grains=2", "schedule.max_steps=2", "schedule.batch_size=2"]
    assert cli("train", "task=outline", *small, *QUIET, f"run_dir={tmp_path}") == 0
    assert metrics(tmp_path)["synthetic"] and metrics(tmp_path)["split"] == "test"
    assert "generated" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_generated_views_depend_on_their_number_alone():
    views = GeneratedViews(48, seed=1)
    assert (views[7][0] == pickle.loads(pickle.dumps(views))[7][0]).all() and (views[7][0] != views[8][0]).any()


def test_the_papers_network_learns_at_its_own_size():
    settings = run_settings(compose(["task=outline", "outline=deeplabv3"]))
    assert (settings.outline.side, settings.model["pretrained"]) == (250, True)
    network = build_outline_network("resnet10t", pretrained=False)
    image, points = draw_crop(np.random.default_rng(0), 50, np.array([25, 25]), 18)
    images = torch.from_numpy(image).permute(2, 0, 1).expand(2, -1, -1, -1) / 255
    network.loss(images, [torch.from_numpy(coverage(points, 50))] * 2)["mask"].backward()
    assert next(network.parameters()).grad.abs().sum() > 0


def test_rescaling_shrinks_large_weights_and_keeps_the_output():
    network, images = torch.nn.Sequential(ConvBlock(3, 8, 3)).eval(), torch.rand(1, 3, 8, 8)
    network[0].conv.weight.data *= 30
    network[0].norm.running_mean += 2
    network[0].norm.running_var += 50
    before = network(images)
    rescale_convolutions(network)
    assert torch.allclose(network(images), before, atol=1e-4) and network[0].conv.weight.std() < 0.3


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["task=selector"], "suitable/ and unsuitable/"),
        (["task=selector", "model=yolo11n"], "classifier.backbone"),
        (["outline=deeplabv3"], "task=outline"),
    ],
)
def test_mistakes_are_named(cli, tmp_path, capsys, overrides, message):
    assert cli("train", *overrides, f"run_dir={tmp_path}") == 2
    assert message in capsys.readouterr().err
