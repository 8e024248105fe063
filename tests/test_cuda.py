"""What only a GPU can check. On one, the tests of every model run there too."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from pollen_lab.cli.composing import compose, run_settings
from pollen_lab.imaging.reading import read_image
from pollen_lab.inference.saved import load_model
from pollen_lab.inference.torch_network import TorchNetwork
from pollen_lab.models.building import build_detector
from pollen_lab.models.detector import Target
from pollen_lab.training.replay import Replay

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

RECORDABLE = [["model=pollen_lite"], ["model=yolo11n"], ["model=pollen_yolo", "backbone.depth=18"]]


def detector(overrides):
    torch.manual_seed(0)
    return build_detector(run_settings(compose(overrides)).model, 3).to("cuda", memory_format=torch.channels_last)


@pytest.mark.parametrize("overrides", RECORDABLE, ids=str)
def test_a_replayed_step_has_the_gradients_and_statistics_of_a_plain_one(overrides, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    plain, replayed = detector(overrides), detector(overrides)
    first, second = torch.rand(2, 4, 3, 128, 128, device="cuda")
    targets = [Target(torch.tensor([[40.0, 40, 80, 90]]).cuda(), torch.tensor([1]).cuda())] * 4
    with Replay(replayed, first).in_place_of_forward():
        sum(replayed.loss(second, targets).values()).backward()
    sum(plain.loss(second, targets).values()).backward()
    ours, true = (
        torch.cat([w.grad.flatten() for w in m.parameters() if w.grad is not None]) for m in (replayed, plain)
    )
    assert (ours - true).norm() < 0.01 * true.norm()
    torch.testing.assert_close(list(replayed.buffers()), list(plain.buffers()), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("overrides", RECORDABLE, ids=str)
def test_replayed_predictions_follow_their_tiles(overrides):
    model, rng = detector(overrides), np.random.default_rng(0)
    for norm in model.modules():
        norm.momentum = 1.0
    model(torch.rand(4, 3, 128, 128, device="cuda"))  # with its first statistics, a network barely sees its input
    network = TorchNetwork(model)
    for side in [64, 96] * 4:
        tiles = rng.integers(0, 256, (2, side, side, 3), np.uint8)
        with ThreadPoolExecutor(1) as new_thread:
            answer = new_thread.submit(network, tiles).result()
        for ours, fresh in zip(answer, TorchNetwork(model)(tiles), strict=True):
            np.testing.assert_allclose(ours, fresh, rtol=1e-3)
    assert len(network.predict.recordings) == 2


@pytest.mark.parametrize("precision", ["bf16-mixed", "16-mixed", "32-true"])
def test_a_model_from_the_gpu_finds_the_same_grains_on_a_cpu(cli, few_fields, tmp_path, precision):
    run, schedule = tmp_path / "run", ["schedule.max_steps=160", "schedule.batch_size=4", "schedule.window=128"]
    overrides = ["model=yolo11n", "aug=none", "data.scale=1", "logger=none", f"trainer.precision={precision}"]
    assert cli("train", f"data.root={few_fields}", *overrides, *schedule, "schedule.workers=1", f"run_dir={run}") == 0
    assert json.loads((run / "metrics.json").read_text())["map50"] >= 0.9
    image, model = read_image(few_fields / "val" / "0.png"), load_model(run)
    found = [model.predictor(device=torch.device(name))(image, model.card.threshold / 2) for name in ("cuda", "cpu")]
    assert len(found[0]) == len(found[1]) > 0
    np.testing.assert_allclose(*(np.sort(seen.boxes, 0) for seen in found), atol=1)
