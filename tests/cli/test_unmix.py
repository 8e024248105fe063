import json
from xml.etree import ElementTree

import pandas as pd
import pytest

from pollen_lab.core.tables import read_table
from pollen_lab.palaeo.mixture.simulated import simulate_birch_core


@pytest.fixture(scope="module")
def core(tmp_path_factory):
    folder = tmp_path_factory.mktemp("birch")
    simulate_birch_core(folder, samples=20, grains=100)
    return folder


def test_a_core_gives_back_its_truth(core, cli, tmp_path, capsys):
    arguments = ("unmix", core, "--samples", core / "samples.csv", "--pool-cm", 5, "--out", tmp_path)
    assert cli(*arguments, "--medium", "silicone") == 0
    found = pd.read_csv(tmp_path / "mixture.csv")
    assert list(found)[:5] == ["sample", "species", "share", "lo95", "hi95"]
    truth = pd.read_csv(core / "truth.csv").filter(like="Betula").groupby(lambda row: row // 5).mean()
    assert found["share"].to_numpy() == pytest.approx(truth.to_numpy().ravel(), abs=0.07)
    groups = pd.read_csv(tmp_path / "groups.csv").pivot(index="sample", columns="group")
    assert (groups["lo95", "tree birch"] + groups["hi95", "dwarf birch"]).tolist() == pytest.approx([1] * 4, abs=2e-4)
    assert json.loads((tmp_path / "unmix.json").read_text())["measure"] == "width"
    assert (tmp_path / "shares.pdf").exists() and "off by 3%" in capsys.readouterr().err
    assert cli(*arguments, "--medium", "silicone") == 2


def test_another_medium_or_none_gives_only_sizes(core, cli, tmp_path, capsys):
    assert cli("unmix", core, "--out", tmp_path) == 2 and "--medium" in capsys.readouterr().err
    assert cli("unmix", core, "--medium", "glycerol", "--out", tmp_path) == 2
    assert (
        cli("unmix", core, "--sizes-only", "--pool-cm", 10, "--samples", core / "samples.csv", "--out", tmp_path) == 0
    )
    assert {file.stem for file in tmp_path.iterdir()} == {"sizes"}


def test_with_no_shares_the_files_say_why(cli, tmp_path):
    (tmp_path / "sizes.csv").write_text("sample,suitable,width\nA,False,\n" + "B,True,90\n" * 30)
    assert cli("unmix", tmp_path / "sizes.csv", "--medium", "silicone", "--out", tmp_path / "out") == 2
    found = pd.read_csv(tmp_path / "out/mixture.csv")
    assert found["share"].isna().all() and found["status"][::3].tolist() == ["too few grains", "misfit"]


def test_names_stay_text_and_the_references_can_be_used_again(core, cli, tmp_path):
    sample, species = "=1+1 <script>", ["_a$b$ 5%", "@<b>"]
    pd.read_csv(core / "sizes.csv")[:60].assign(sample=sample).to_csv(tmp_path / "sizes.csv", index=False)
    (tmp_path / "own.csv").write_text("species,mean,sd\n{},22.2,1.1\n{},25.46,1.1\n".format(*species))
    common = ("unmix", tmp_path / "sizes.csv", "--medium", "oil", "--method", "paper", "--references")
    assert cli(*common, tmp_path / "own.csv", "--reference-medium", "oil", "--out", tmp_path / "a") == 0
    assert cli(*common, tmp_path / "a/references.csv", "--out", tmp_path / "b") == 0
    written = (tmp_path / "b/mixture.csv").read_text()
    assert written == (tmp_path / "a/mixture.csv").read_text() and f"\n'{sample},'@<b>," in written
    assert read_table(tmp_path / "b/mixture.csv").text("species") == species
    for figure in ("sizes", "shares"):
        assert {sample, *species} <= set(ElementTree.parse(tmp_path / f"b/{figure}.svg").getroot().itertext())
