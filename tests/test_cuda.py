"""What only a GPU can check. On one, the tests of every model run there too."""

import json

import numpy as np
import pytest
import torch

from pollen_lab.imaging.reading import read_image
from pollen_lab.inference.saved import load_model

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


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
