import numpy as np
import pandas as pd
import pytest

from pollen_lab.core.errors import UserError
from pollen_lab.core.stored import write_stored
from pollen_lab.morphometry.folder import Record
from pollen_lab.palaeo.mixture.references import BIRCHES, read_references
from pollen_lab.palaeo.mixture.settings import UnmixSettings
from pollen_lab.palaeo.mixture.sizes import read_sizes
from pollen_lab.palaeo.mixture.unmixing import unmix


@pytest.fixture
def file(tmp_path):
    def write(text, name="sizes.csv"):
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return write


def record_of(taxon, folder):
    folders = dict.fromkeys(["input", "images", "selector", "outline"], folder)
    write_stored(folder / "measure.json", Record(taxon=taxon, from_count=False, um_per_px=0.23, **folders))


def grains(**means):
    random = np.random.default_rng(0)
    rows = [f"{name},{width:.2f}" for name, mean in means.items() for width in random.normal(mean, 0.95, 100)]
    return "\n".join(["sample,width", *rows])


def widths(sizes):
    return dict(zip(sizes.samples["sample"], map(list, sizes.by_sample("width")), strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "sample,width\nA,20.5\nB,22\nA,21\n",
        "Birch\n\nID;Sample name;Mean width (µm);Max width\n1;A;20,5;23\n2;B;22;24\n3;a ;21;22\n4;B;;\nMean;;21,2;23\n",
        "sample,suitable,area_um2,mean_width_um\nA,True,310,20.5\nA,False,0,0\nB,TRUE,360,22\nA,WAHR,320,21\nB,,9,9\n",
    ],
)
def test_tables_of_sizes(file, text):
    assert widths(read_sizes(file(text))) == {"A": [20.5, 21], "B": [22]}


def test_depths_order_and_pool_the_samples(file):
    sizes = file("sample,width\nA,1\nB,2\nC,3\nA,4\n")
    sheet = file("Sample,Depth (m)\nc,6.15\nB,6.14\nA,6.195\nTotal,18.485\n", "sheet.csv")
    assert list(widths(read_sizes(sizes, sheet)).items()) == [("B", [2]), ("C", [3]), ("A", [1, 4])]
    pooled = read_sizes(sizes, sheet, 5)
    assert widths(pooled) == {"610-615 cm": [2], "615-620 cm": [1, 3, 4]}
    assert pooled.samples["depth"].tolist() == [612.5, 617.5]
    assert list(widths(read_sizes(file("depth,width\n20,1\n10.5,2\n20,3\n"))).items()) == [
        ("10.5", [2]),
        ("20", [1, 3]),
    ]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("sample,diameter\nA,20\n", {}, "another measure"),
        ("sample,width_px\nA,90\n", {}, "needs a column called 'width'"),
        ("Probe,width\nA,20\n", {}, "needs a column called 'sample'"),
        ("sample,width\n", {}, "no rows"),
        ("sample,width,suitable\nA,20,no\n", {}, "no grain that is suitable"),
        ("sample,width\nA,20\n,21\n", {}, "line 3, column 'sample'"),
        ("sample,width\nA,20\nA,-21\n", {}, "line 3, column 'width': '-21' is no size"),
        ("sample,width,suitable\nA,20,maybe\n", {}, "line 2, column 'suitable'"),
        ("sample,depth,width\nA,1,20\nA,2,20\n", {}, "A has several depths"),
        ("sample,width\nA,20\n", {"by": "area"}, "no column for the area"),
        ("sample,width\nA,20\n", {"pool_cm": 5}, "needs depths"),
        ("sample,width\nA,20\n", {"medium": "Glycerine"}, "in glycerol, and the references in silicone oil"),
        ("sample,width,medium\nA,20,glycerol\n", {}, "has grains in glycerol"),
        ("sample,width\nA,20\n", {"species": ["nana", "Betula pendla"]}, "Did you mean 'Betula pendula'"),
        ("sample,width\nA,20\n", {"species": ["nana", "B. nana"]}, "2 to 8 species"),
    ],
)
def test_refusals(file, text, options, message):
    settings = UnmixSettings(**{"medium": "silicone"} | options)
    with pytest.raises(UserError, match=message):
        unmix(read_sizes(file(text), pool_cm=settings.pool_cm), settings)


@pytest.mark.parametrize(
    "text",
    [
        "species,mean,sd\nB. nana,29,1.5\nX,34,2\n",
        "Taxon;Mean width (µm);SD\nB. nana;29;1,5\nX;34;2\n",
        "species,area mean,area sd,width,width sd,medium\nB. nana,600,50,29,1.5,Glycerin\nX,850,70,34,2,\n",
    ],
)
def test_stated_references(file, text):
    references = read_references(file(text), "width", "glycerol")
    assert references.table["group"].tolist() == ["dwarf birch", ""]
    assert (references.model("width").means.tolist(), references.model("width").sds.tolist()) == ([29, 34], [1.5, 2])


def test_references_from_measured_grains_leave_out_strays(file):
    references = read_references(file(grains(small=29, large=34) + "\nsmall,60"), "width", "glycerol")
    assert references.table["grains"].tolist() == [100, 100]
    assert references.model("width").means == pytest.approx([29, 34], abs=0.2)
    assert references.model("width").sds == pytest.approx([0.95, 0.95], abs=0.1)


@pytest.mark.parametrize(
    ("text", "medium", "message"),
    [
        ("species,mean,sd\nA,29,1.5\nB,34,2\n", None, "names no mounting medium"),
        ("species,mean,sd,medium\nA,29,1.5,silicone\nB,34,2,\n", "glycerol", "need one medium"),
        ("species,mean,sd\nA,29,1.5\nB,34,0.1\n", "glycerol", "standard deviation of B"),
        ("species,mean,sd\nA,29,1.5\na,34,2\n", "glycerol", "gives A twice"),
        ("species,width\nA,29\nB,34\n", "glycerol", "'mean' and 'sd'"),
        ("species,width\nA,29\nA,30\nB,34\nB,35\n", "glycerol", "2 usable grains of A"),
    ],
)
def test_faulty_references(file, text, medium, message):
    with pytest.raises(UserError, match=message):
        read_references(file(text), "width", medium)


def test_a_misfit_costs_no_other_sample_its_shares(file):
    settings = UnmixSettings("silicone")
    alone = unmix(read_sizes(file(grains(dwarf=20.54))), settings).species
    mixture = unmix(read_sizes(file(grains(dwarf=20.54, swollen=31) + "\nlone,22")), settings)
    pd.testing.assert_frame_equal(mixture.species[:3], alone)
    assert alone["share"][0] > 0.9 and mixture.species[3:][["share", "lo95", "hi95"]].isna().all(axis=None)
    assert mixture.species["status"][::3].tolist() == ["ok", "misfit", "too few grains"]


def test_one_fit_among_misfits_is_doubted(file):
    mixture = unmix(read_sizes(file(grains(a=25.46, b=31, c=29))), UnmixSettings("silicone"))
    assert mixture.samples["status"].tolist() == ["poor fit", "misfit", "misfit"]
    assert mixture.species["share"][2] > 0.9 and "by chance" in mixture.species["note"][2]


def test_alike_species_are_named_in_the_tables(file):
    mixture = unmix(read_sizes(file(grains(a=22.3))), UnmixSettings("silicone", species=BIRCHES.species))
    assert mixture.species["cannot_be_told_from"].tolist() == ["", "Betula pendula", "Betula humilis", ""]
    groups = mixture.groups.set_index("group")
    assert groups["lo95"]["Betula humilis + Betula pendula"] > 0.75
    assert groups["cannot_be_told_from"]["tree birch"] == "Betula humilis"


def test_a_measure_folder_is_read_past_the_limit_for_tables(cli, file, tmp_path, monkeypatch):
    monkeypatch.setattr("pollen_lab.core.tables.grids.MAX_CELLS", 5)
    command = ["unmix", file("sample,width\n" + "a,22.4\na,21\n" * 9), "--sizes-only", "--out", tmp_path / "out"]
    assert cli(*command) == 2
    record_of("Betula", tmp_path)
    assert cli(*command) == 0


def test_another_taxon_gets_no_shares_of_birch(cli, tmp_path, capsys):
    (tmp_path / "sizes.csv").write_text("sample,width\n" + "a,22.4\n" * 60)
    record_of("Alnus", tmp_path)
    assert cli("unmix", tmp_path / "sizes.csv", "--medium", "silicone", "--out", tmp_path / "out") == 2
    assert "sizes of Alnus" in capsys.readouterr().err and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sample,taxon,width\nA,Betula,21\nA,Corylus,25", "several taxa"),
        ("site,depth,width\nA,10,21\nA,20,21\nB,10,25\nB,20,25", "several cores"),
    ],
)
def test_other_taxa_and_cores_are_not_mixed_in(file, text, message):
    with pytest.raises(UserError, match=message):
        read_sizes(file(text))
