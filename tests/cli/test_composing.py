from pathlib import Path

import pytest

from pollen_lab.cli.composing import compose, quoted, run_settings


@pytest.mark.parametrize("name", ["my scans", "a=b", "Größe (1) [x]", "it's", "a, b", "back\\slash\\", "2024"])
def test_a_path_is_taken_as_typed(name):
    assert run_settings(compose([f"data.root={name}"])).data.root == Path(name).resolve()


def test_folders_that_exist_can_be_swept(tmp_path):
    assert quoted(f"data.root={tmp_path},{tmp_path.parent}") == f"data.root='{tmp_path}','{tmp_path.parent}'"


@pytest.mark.parametrize(
    ("encoding", "status", "said"),
    [("utf-8", 0, "width: 48"), ("utf-8-sig", 2, "byte order mark"), ("utf-16", 2, "UTF-8"), ("cp1252", 2, "UTF-8")],
)
def test_a_config_saved_on_windows_is_read_or_its_fault_named(cli, tmp_path, capsys, encoding, status, said):
    lines = ["# @package _global_", "# größer", "defaults: [pollen_lite, _self_]", "model: {width: 48}"]
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "mine.yaml").write_bytes("\r\n".join(lines).encode(encoding))
    assert cli("train", "--config-dir", tmp_path, "model=mine", "--cfg", "job") == status
    assert said in "".join(capsys.readouterr())
