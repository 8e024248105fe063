from pathlib import Path

import pytest
import yaml

from pollen_lab.cli.composing import compose, quoted, run_settings


@pytest.mark.parametrize("name", ["my scans", "a=b", "Größe (1) [x]", "it's", "a, b", "back\\slash\\", "2024"])
def test_a_path_is_taken_as_typed(name):
    assert run_settings(compose([f"data.root={name}"])).data.root == Path(name).resolve()


def test_folders_that_exist_can_be_swept(tmp_path):
    assert quoted(f"data.root={tmp_path},{tmp_path.parent}") == f"data.root='{tmp_path}','{tmp_path.parent}'"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_config_saved_on_windows_is_read(cli, tmp_path, capsys, encoding):
    lines = ["# @package _global_", "defaults: [pollen_lite, _self_]", "model: {name: größer}"]
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "mine.yaml").write_bytes("\r\n".join(lines).encode(encoding))
    assert cli("train", "--config-dir", tmp_path, "model=mine", "--cfg", "job") == 0
    assert yaml.safe_load(capsys.readouterr().out)["model"]["name"] == "größer"


def test_a_mistake_in_a_job_is_one_message(cli, capsys):
    assert cli("train", "task=selector", "model=yolo11n") == 2
    assert capsys.readouterr().err.count("Error") == 1


def test_a_broken_config_is_named(cli, tmp_path, capsys):
    (tmp_path / "mine.yaml").write_text("seed: [1")
    assert cli("train", "--config-dir", tmp_path, "--config-name", "mine") == 2
    assert "mine.yaml" in capsys.readouterr().err
