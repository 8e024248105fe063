import json
import shutil
import time

import numpy as np
import pandas as pd
import pytest

from pollen_lab.cli.composing import compose, run_settings
from pollen_lab.cli.job import run_job
from pollen_lab.core.files import shipped_folder
from pollen_lab.imaging.reading import read_image
from pollen_lab.inference.saved import Model, load_model
from pollen_lab.training.tasks.detection import Detection

CONFIGS = sorted(file.stem for file in (shipped_folder("conf") / "model").glob("*.yaml"))
NEEDED = {"mmdet": ["model.config=retinanet_r18_fpn_1x_coco"]}


def overrides(name, data, run):
    common = ["model.pretrained=false", "aug=none", "data.scale=1", "logger=none", "task.explained_grains=0"]
    return [f"model={name}", *NEEDED.get(name, []), f"data.root={data}", *common, f"run_dir={run}"]


@pytest.mark.parametrize("name", CONFIGS)
def test_trains_saves_reloads_predicts_and_explains(cli, few_fields, tmp_path, monkeypatch, name):
    run, image = tmp_path / "run", few_fields / "val" / "0.png"
    save, at_saving = Detection.save, []

    def save_and_predict(task, folder, network, threshold):
        save(task, folder, network, threshold)
        at_saving.append(Model(task.card, network).predictor()(read_image(image), lowest_score=0))

    monkeypatch.setattr(Detection, "save", save_and_predict)
    schedule = ["schedule.max_steps=1", "schedule.batch_size=2", "schedule.window=128"]
    assert cli("train", *overrides(name, few_fields, run), *schedule) == 0
    assert (run / "report.html").is_file()
    reloaded = load_model(run).predictor()(read_image(image), lowest_score=0)
    assert len(reloaded) and np.array_equal(reloaded.boxes, at_saving[0].boxes)
    assert np.array_equal(reloaded.taxon_scores, at_saving[0].taxon_scores)
    assert cli("explain", run, image, "--out", tmp_path / "maps", "--panels", 2) == 0
    assert (tmp_path / "maps" / "0.png.field.png").is_file() and (tmp_path / "maps" / "0.png.grains.png").is_file()
    assert pd.read_csv(tmp_path / "maps" / "heat.csv")["grains"][0] >= 1
    shutil.rmtree(run)  # hundreds of megabytes


class Learned(Exception):
    pass


@pytest.mark.slow
@pytest.mark.parametrize("name", CONFIGS)
def test_overfits_a_few_images(few_fields, tmp_path, name):
    """Stops at the first validation that reaches 0.9. Run with `-s` to see the step and the score."""

    def stop_when_learned(progress, row):
        if row["val/map50"] >= 0.9:
            raise Learned(f"step {row['step']}, mAP50 {row['val/map50']:.3f}")

    schedule = ["schedule.max_steps=400", "schedule.validations=20", "schedule.batch_size=4", "schedule.window=128"]
    schedule += ["schedule.lr=0.001", "data.background_share=0", "trainer.checkpoint_minutes=60"]
    settings = run_settings(compose([*overrides(name, few_fields, tmp_path / "run"), *schedule]))
    try:
        run_job(settings, time.time(), stop_when_learned)
    except Learned as result:
        print(f"\n{name}: {result}")
    else:
        assert json.loads((tmp_path / "run" / "metrics.json").read_text())["map50"] >= 0.9
    shutil.rmtree(tmp_path / "run")
