import pytest
from PIL import Image

from pollen_lab.datasets.synthetic import write_slides


def test_without_data_it_prints_table_2(cli, tmp_path, capsys):
    assert cli("recipes", "--out", tmp_path, "--aug", "pooled") == 0
    printed = capsys.readouterr().out
    assert "25,796" in printed and "0.800 before, 0.170 after" in printed and "any (pooled)" in printed
    assert (tmp_path / "table.txt").read_text(encoding="utf-8") in printed
    with Image.open(tmp_path / "recipes.png") as sheet:
        assert sheet.height > 12 * 128


def test_it_counts_a_data_sets_training_grains(cli, tmp_path, capsys):
    write_slides(tmp_path / "data", fields=3, size=192, um_per_px=1.0, seed=0)
    assert cli("recipes", tmp_path / "data", "--out", tmp_path / "out", "--aug", "basic", "--set", "aug.name=mine") == 0
    printed = capsys.readouterr().out
    assert "the train split of" in printed and "Augmentation: mine" in printed
    assert cli("recipes", "--out", tmp_path / "out") == 2
    assert "already holds files" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--aug", "tpol23"], "Did you mean 'tppol23'?"),
        (["--set", "aug.mapp=1"], "aug.mapp"),
        (["--set", "aug.map={Salix: Pinuss}"], "Did you mean 'Pinus'?"),
    ],
)
def test_mistakes_leave_no_output(cli, tmp_path, capsys, arguments, message):
    assert cli("recipes", "--out", tmp_path / "out", *arguments) == 2
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()
