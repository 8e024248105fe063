import json
import subprocess
import sys
from xml.etree import ElementTree

import pandas as pd
import pytest

from pollen_lab.core.tables import read_table
from pollen_lab.palaeo.counts.table import CountOptions, read_counts
from pollen_lab.palaeo.shaqu import simulate_shaqu


@pytest.fixture(scope="module")
def core(tmp_path_factory, cli):
    folder = tmp_path_factory.mktemp("core")
    simulate_shaqu().save(folder)
    assert cli("age", folder / "dates.csv", "--top", 20, "--out", folder / "ages") == 0
    return folder


def test_age(core, cli, capsys):
    ages = pd.read_csv(core / "truth.csv").merge(pd.read_csv(core / "ages/ages.csv"), on="depth")
    assert len(ages) == 18 and ages["age"].between(ages["lo95"], ages["hi95"]).all() and ages["ess"].min() >= 400
    assert (core / "ages/age_depth.pdf").exists()
    assert cli("age", core / "dates.csv", "--out", core / "ages") == 2
    assert "already holds files" in capsys.readouterr().err


def test_diagram(core, cli, tmp_path, capsys):
    sheet = ("--samples", core / "samples.csv")
    assert cli("tilia", core, *sheet, "--out", tmp_path / "core.tlx") == 0
    arguments = ("diagram", tmp_path / "core.tlx", "--values", "influx", "--out", tmp_path / "out")
    assert cli(*arguments) == 2 and "--ages" in capsys.readouterr().err and not (tmp_path / "out").exists()
    assert cli(*arguments, "--ages", core / "ages/ages.csv", "--by-age") == 0
    assert "The pollen sum holds 22 taxa" in capsys.readouterr().err
    assert pd.read_csv(tmp_path / "out/zones.csv")["depth_above"].tolist() == [70, 130]
    intervals = pd.read_csv(tmp_path / "out/intervals.csv")
    assert len(intervals) == 3 * 18 * 23 and intervals["value"].between(intervals["lo95"], intervals["hi95"]).all()


@pytest.mark.parametrize("text", ["depth,=$a_1$ <b>\n5,3", "sample,=$a_1$ <b>,Pinus\nA,3,1\nB,0,0\nC,1,1"])
def test_the_smallest_tables_with_awkward_names(cli, tmp_path, text):
    (tmp_path / "counts.csv").write_text(text)
    assert cli("diagram", tmp_path / "counts.csv", "--out", tmp_path / "out") == 0
    assert "=$a 1$ <b>" in ElementTree.parse(tmp_path / "out/diagram.svg").getroot().itertext()
    assert "'=$a_1$ <b>" in pd.read_csv(tmp_path / "out/percent.csv")


def test_names_go_unchanged_from_one_verb_to_the_next(cli, tmp_path):
    taxa, samples = ["=cmd|x", "<script>x</script>", "_a 5% $b$"], ["+1 a", "-b_c", "@d"]
    pd.DataFrame([[9, 2, 4], [3, 8, 4], [1, 1, 7]], samples, taxa).to_csv(tmp_path / "counts.csv", index_label="sample")
    assert cli("tilia", tmp_path / "counts.csv", "--out", tmp_path / "core.tlx") == 0
    assert cli("diagram", tmp_path / "core.tlx", "--out", tmp_path / "out") == 0
    again = read_counts(tmp_path / "out/percent.csv", CountOptions(taxa=tmp_path / "out/taxa.csv"))
    assert list(again.values) == taxa and again.samples["sample"].tolist() == samples
    assert read_table(tmp_path / "out/intervals.csv").text("taxon") == taxa * 3
    for file in (tmp_path / "out").glob("*.csv"):
        cells = pd.read_csv(file, header=None, dtype=str, keep_default_na=False).to_numpy().ravel()
        assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]
    assert "<script" not in (tmp_path / "out/diagram.svg").read_text("utf-8")


def test_compare(core, cli, tmp_path):
    confused = pd.read_csv(core / "counts.csv").eval("Pinus = Pinus + Picea").assign(Picea=0)
    confused.to_csv(tmp_path / "auto.csv", index=False)
    options = ("--samples", core / "samples.csv", "--values", "concentration", "--max-taxa", 5)
    assert cli("compare", core, tmp_path / "auto.csv", *options, "--out", tmp_path / "out") == 0
    errors = pd.read_csv(tmp_path / "out/errors.csv")
    assert set(errors["taxon"][errors["error"] != 0]) == {"Picea", "Pinus"}
    assert set(errors["taxon"][errors["exceeds_counting_error"]]) == {"Picea", "Pinus"}
    assert json.loads((tmp_path / "out/summary.json").read_text())["zones_agree"]


def test_help_and_the_table_verbs_start_without_heavy_imports(tmp_path):
    """Each verb gets as far as its missing input, which is past its imports. Only `age` may need numba."""
    code = """
import contextlib, sys
from pollen_lab.cli.main import main
for command in sys.argv[1:]:
    with contextlib.suppress(SystemExit):
        main(command.split())
    print("loaded:", *sorted({"torch", "numba", "pandas"} & set(sys.modules)))
"""
    verbs = ["tilia x", "diagram x", "compare x x", "unmix x --medium silicone"]
    commands = ["--help", *(f"{verb} --out o.tlx" for verb in verbs), "check x", "age x --out o"]
    run = subprocess.run([sys.executable, "-c", code, *commands], cwd=tmp_path, capture_output=True, text=True)
    loaded = [line.split()[1:] for line in run.stdout.splitlines() if line.startswith("loaded:")]
    assert run.stderr.count("Error: x ") == 6
    assert loaded[:6] == [[], *[["pandas"]] * 5] and "torch" not in loaded[6]
