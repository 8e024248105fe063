from pathlib import Path

import pytest

from pollen_lab.cli.composing import compose, quoted, run_settings


@pytest.mark.parametrize("name", ["my scans", "a=b", "Größe (1) [x]", "it's", "a, b", "back\\slash\\", "2024"])
def test_a_path_is_taken_as_typed(name):
    assert run_settings(compose([f"data.root={name}"])).data.root == Path(name).resolve()


def test_folders_that_exist_can_be_swept(tmp_path):
    assert quoted(f"data.root={tmp_path},{tmp_path.parent}") == f"data.root='{tmp_path}','{tmp_path.parent}'"
