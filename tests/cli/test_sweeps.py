import json
import shutil
import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest
import yaml

from pollen_lab.augment.plan import plan_augmentation
from pollen_lab.cli.composing import compose, run_settings

TABLES = ("table.csv", "table.md", "table.tex", "report.html")


def table(folder):
    return pd.read_csv(folder / "table.csv")


def finished(folder):
    return {file.parent.name: file.stat().st_mtime_ns for file in folder.glob("*/metrics.json")}


@pytest.fixture(scope="module")
def sweep(cli, few_fields, fitted_run, tmp_path_factory):
    """A gentle rate, one that wrecks the model, and one that ends in NaN; two seeds each."""
    folder = tmp_path_factory.mktemp("sweep") / "a sweep=1"
    command = ["train", "-m", f"data.root={few_fields}", f"init_from={fitted_run}", "aug=none", f"sweep_dir={folder}"]
    command += ["schedule.max_steps=3", "schedule.batch_size=4", "schedule.window=128", "seed=0,1"]
    assert cli(*command, "schedule.lr=1e-6,0.1,1e30") == 1
    return folder, command


def test_a_multirun_ends_in_a_table_with_its_failed_row(sweep):
    folder, _ = sweep
    gentle, wrecked, failed = (row for _, row in table(folder).iterrows())
    scores = [json.loads(file.read_text())["map50_95"] for file in folder.glob("*1e-06*/metrics.json")]
    assert gentle["runs"] == 2 and gentle["steps"] == 3
    assert (gentle["map50_95"], gentle["map50_95_sd"]) == pytest.approx(
        (pd.Series(scores).mean(), pd.Series(scores).std()), abs=1e-4
    )
    assert gentle["map50_lo95"] <= gentle["map50"] <= gentle["map50_hi95"]
    assert gentle["gflops"] == pytest.approx(6.4, rel=0.05) and gentle["latency_ms"] > 0
    assert wrecked["map50_gain"] == pytest.approx(wrecked["map50"] - gentle["map50"], abs=1e-4)
    assert failed["status"] == "failed" and pd.isna(failed["map50"])
    assert "The loss became nan" in (folder / "report.html").read_text()
    assert all("Reduced budget" in (folder / name).read_text() for name in TABLES[1:])


def test_wandb_has_a_run_per_job_and_the_table_in_one_group(sweep, wandb_log):
    folder, _ = sweep
    runs = [wandb_log(folder / job)[0] for job in finished(folder)]
    summary, logged, files = wandb_log(folder)
    assert len({run.run_id for run in runs}) == 4
    assert {run.run_group for run in [*runs, summary]} == {folder.name}
    assert len(json.loads((files / logged["table.path"]).read_text())["data"]) == 3
    pictures = [key for key in logged if key.endswith(".path") and key.startswith(("curves", "Grad-CAM"))]
    assert len(pictures) == 3 and all((files / logged[key]).is_file() for key in pictures)


def test_again_it_skips_finished_jobs_but_not_changed_ones(cli, sweep):
    folder, command = sweep
    before = finished(folder)
    assert cli(*command, "schedule.lr=1e-6,0.1", "logger=none") == 0
    assert finished(folder) == before and len(table(folder)) == 2
    assert cli(*command, "schedule.lr=1e-6", "seed=0", "schedule.max_steps=1", "logger=none") == 0
    assert len(finished(folder)) == 5 and table(folder)["steps"].tolist() == [1]
    (folder / "table.tex").unlink()
    assert cli("report", folder) == 0 and (folder / "table.tex").is_file()


def test_a_folder_of_runs_is_compared_without_its_outline_models(cli, fitted_run, tmp_path, capsys):
    shutil.copytree(fitted_run, tmp_path / "detector", ignore=shutil.ignore_patterns("wandb"))
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "run.json").write_text('{"stage": "finished"}')
    (tmp_path / "mine" / "config.yaml").write_text("task: {name: outline}")
    assert cli("report", tmp_path) == 0
    assert table(tmp_path)["row"].tolist() == ["detector"] and "to compare: mine." in capsys.readouterr().err


def test_slurm_is_refused_off_a_cluster(cli, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PATH", "")
    assert cli("train", "-m", "seed=0,1", "hydra/launcher=submitit_slurm", f"sweep_dir={tmp_path}") == 2
    assert "no Slurm" in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_a_killed_sweep_goes_on_where_it_was(cli, quick, tmp_path):
    command = ["train", "-m", *quick, "model=yolo11n", "seed=0,1", "schedule.max_steps=12", f"sweep_dir={tmp_path}"]
    process = psutil.Popen(
        [sys.executable, "-m", "pollen_lab", *command, "trainer.checkpoint_minutes=0"], stderr=subprocess.DEVNULL
    )
    while not list(tmp_path.glob("1-*/checkpoint.ckpt")):
        assert process.poll() is None
        time.sleep(0.02)
    children = process.children(recursive=True)
    process.kill()
    process.wait()
    while any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children):
        time.sleep(0.02)
    (history,) = tmp_path.glob("1-*/history.csv")
    first_row, before = history.read_text().splitlines()[1], finished(tmp_path)
    assert len(before) == 1
    assert cli(*command) == 0
    assert before.items() < finished(tmp_path).items()
    assert history.read_text().splitlines()[1].startswith(first_row)


def test_an_experiment_keeps_the_papers_figures_apart_and_runs_through_submitit(cli, quick, tmp_path):
    rows = ["model=yolo11n", "hydra/launcher=submitit_local"]
    assert cli("train", "-m", "experiment=table5", *quick, *rows, f"sweep_dir={tmp_path}") == 0
    (row,) = (row for _, row in table(tmp_path).iterrows())
    assert (row["label"], row["split"], row["paper_map50"]) == ("YOLO11", "test", 0.8056) and row["map50"] < 0.5
    assert "No pretrained weights" in (tmp_path / "table.md").read_text()
    assert list(tmp_path.glob(".submitit/*/*_result.pkl"))


def test_table_7_has_a_row_per_taxon_over_folds(cli, quick, tmp_path):
    folds = ["model=yolo11n", "data.folds=2", "data.fold=0,1"]
    assert cli("train", "experiment=table7", *quick, *folds, f"sweep_dir={tmp_path}") == 0
    rows = table(tmp_path).set_index("row")
    assert rows.loc["Apiaceae", "paper_map50"] == 0.888 and set(rows["runs"]) == {2} and len(rows) == 23


@pytest.mark.parametrize("name", ["table5", "table6", "table7", "augmentation", "leakage"])
def test_each_experiment_has_a_step_budget_that_the_paper_schedule_replaces(name):
    config = compose([f"experiment={name}"])
    assert config.schedule.default_steps == 400 and not config.data.demo_minutes and not config.model.pretrained
    assert compose([f"experiment={name}", "schedule=paper"]).schedule.epochs == 200


def test_a_search_resumes_and_writes_a_config_that_runs(cli, few_fields, fitted_run, tmp_path):
    command = ["train", "-m", "search=recipe", f"data.root={few_fields}", f"init_from={fitted_run}", "logger=none"]
    command += [
        "schedule.max_steps=3",
        "schedule.batch_size=4",
        "task.explained_grains=0",
        f"sweep_dir={tmp_path / 's'}",
    ]
    assert cli(*command, "search.trials=2", "sweep.workers=2") == 0
    before = finished(tmp_path / "s")
    assert cli(*command, "search.trials=3") == 0
    assert before.items() < finished(tmp_path / "s").items() and len(table(tmp_path / "s")) == 3
    search = json.loads((tmp_path / "s" / "search.json").read_text())
    assert (
        sum(search["importances"].values()) == pytest.approx(1)
        and (tmp_path / "s" / "figures" / "search.png").is_file()
    )
    best = max(search["trials"], key=lambda trial: trial["value"])
    assert yaml.safe_load((tmp_path / "s" / "best.yaml").read_text())["schedule"]["lr"] == pytest.approx(
        best["params"]["schedule.lr"], rel=1e-3
    )
    assert cli("train", "--config-dir", tmp_path / "s", "--config-name", "best", f"run_dir={tmp_path / 'best'}") == 0
    assert json.loads((tmp_path / "best" / "metrics.json").read_text())["map50_95"] == pytest.approx(
        best["value"], abs=0.1
    )


@pytest.mark.parametrize("name", ["none", "basic", "tppol23", "pooled"])
def test_every_row_of_the_augmentation_study_takes_the_map_by_rank(name):
    config = run_settings(compose(["experiment=augmentation", f"aug={name}", "aug.map_by_rank=true"])).aug
    assert ("rank 1" in plan_augmentation(config, ["a", "b"], [9, 3]).summary()) == (name == "tppol23")
