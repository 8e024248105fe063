import pandas as pd
import pytest

from pollen_lab.core.errors import UserError
from pollen_lab.palaeo.counts.export import write_tilia
from pollen_lab.palaeo.counts.samples import read_sample_sheet
from pollen_lab.palaeo.counts.table import CountOptions, read_counts


@pytest.fixture
def saved(tmp_path):
    def save(text, name="counts.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "text",
    [
        "sample,depth,Pinus,Poaceae,Typha\nA,10,30,10,2\nB,20.5,5,15,0",
        "Lake X\n\nDepth (m);Pinus;Poaceae;Typha;Notes\n0,205;5;15;;sandy\n0,1;30;10;2;\nTotal;35;25;2;",
        "depth top,depth bottom,Pinus,Poaceae,Typha,pinus \n9,11,20,10,2,10\n20,21,5,15,,",
        "ID,depth,Pinus,Poaceae,Typha\nUnit,m,n,n,n\nA,0.1,30,10,2\nB,0.205,5,15,0",
        "taxon,10,20.5\nPinus,30,5\nPoaceae,10,15\nTypha,2,",
        "No.,taxon,10,20.5,Mean,Max\n1,Pinus,30,5,17.5,30\n2,Poaceae,10,15,12.5,15\n3,Typha,2,,1,2",
        ",10 cm,20.5 cm\nPinus,30,5\nPoaceae,10,15\nTypha,2,",
        "Depth (mm),100,205\nPinus,30,5\nPoaceae,10,15\nTypha,2,",
        "sample,1,2\ndepth,10,20.5\nPinus,30,5\nPoaceae,10,15\nTypha,2,",
        "code,name,group,A,B\n,Depth,,10,20.5\nP,Pinus,TRSH,30,5\nG,Poaceae,UPHE,10,15\nT,Typha,AQVP,2,0",
        "depth,Pinus,Poaceae,Typha,Pinus (%),% Poaceae,typha_pct\n10,30,10,2,75,25,5\n20.5,5,15,0,25,75,0",
        "sample,depth,volume,taxon,count\nA,10,1,Pinus,30\na,10,,Poaceae,10\nA,10,,Typha,2\n"
        "B,20.5,1,Pinus,5\nB,20.5,,Poaceae,15",
        "depth,taxon,count\n10,Pinus,30\n10,Poaceae,10\n10,Typha,2\n20.5,Poaceae,15\n20.5,Pinus,5",
    ],
)
def test_layouts_give_the_same_counts(saved, text):
    counts = read_counts(saved(text))
    assert counts.samples["depth"].tolist() == [10, 20.5]
    assert counts.values.to_dict("list") == {"Pinus": [30, 5], "Poaceae": [10, 15], "Typha": [2, 0]}
    assert counts.sums.tolist() == [40, 20]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Depth (mcd),Age (kcal BP)", "1.5,4"),
        ("Depth (meter),Age (cal BC)", "1.5,2051"),
        ("Depth (dm),Year (BC/AD)", "15,-2050"),
        ("Depth (cm) in the 5 m core,Age (b2k)", "150,4050"),
        ("Depth,Age (Ma et al. 2020)", "150,4000"),
        ("Depth,Age (Ma)", "150,0.004"),
    ],
)
def test_units_of_depth_and_age(saved, header, cells):
    counts = read_counts(saved(f"{header},Pinus\n{cells},7"))
    assert counts.samples.loc[0, ["depth", "age"]].tolist() == [150, 4000] and counts.sums[0] == 7


def test_radiocarbon_years_are_pointed_out(saved, told):
    read_counts(saved("depth,Age (cal 14C BP),Pinus\n1,400,7"))
    assert "radiocarbon" not in told.text
    read_counts(saved("depth,Age (14C BP),Pinus\n1,400,7"))
    assert "in radiocarbon years" in told.text


@pytest.mark.parametrize("rows", ["A,0,5\nA,100,5\nB,90,5\nB,190,5", "A,0,5\nB,0,5\nC,1,5\nD,1,5"])
def test_drives_and_surface_samples_are_not_several_cores(saved, rows):
    assert len(read_counts(saved(f"core,depth,Pinus\n{rows}")).samples) == 4


def test_a_count_folder(saved, told):
    path = saved(
        "sample,depth,volume_cm3,weight_g,tablets,spores_per_tablet,spores_per_tablet_sd,marker,unreadable_images,"
        "Pinus,Lycopodiaceae,Spore A,Indeterminate\n"
        "S1,1,2,3,1,9000,200,Spore A,0,10,3,40,1\nS2,2,2,3,1,9000,200,Spore A,2,20,0,50,0"
    )
    counts = read_counts(path.parent)
    assert counts.in_sum.to_dict() == {"Pinus": True, "Lycopodiaceae": False, "Indeterminate": False}
    assert counts.samples["marker_counted"].tolist() == [40, 50]
    assert "S2 is counted without 2 unreadable" in told.text


def test_only_pollen_is_in_the_sum(saved):
    others = "Lycopodium,Charcoal,Pollen sum,July temperature,Concentration,Lycopodium spike,Foo,Bar"
    taxa = "Pinus,Ageratum,Callitris,A,B,C"
    counts = read_counts(
        saved(f"depth,{taxa},{others}\n1,1,2,3,1,1,1,4,5,6,7,8,9,0.3,-2\n2,1,2,3,1,1,1,4,5,6,7,8,9,1.7,1")
    )
    assert counts.values.columns[counts.in_sum].tolist() == taxa.split(",")
    assert counts.samples["marker"][0] == "Lycopodium spike"


def test_other_microfossils_stay_out_of_the_sum(saved):
    others = "HdV-1,UG1173,Diatoms,Assulina muscorum,Dinoflagellate cysts,Sordaria (HdV-55A)"
    counts = read_counts(saved(f"depth,Pinus,Ugni,{others}\n10,30,2,1,1,1,1,1,1"))
    assert counts.sums.tolist() == [32] and counts.groups["Sordaria (HdV-55A)"] == "FUNG"


def test_numbers_about_a_sample_are_no_taxa(saved):
    counts = read_counts(saved("No.,depth,Top,Bottom,Traverses,Pinus,Eleocharis (spike-rush)\n1,10,9,11,12,30,2"))
    assert counts.sums.tolist() == [32]


def test_groups_of_the_users_own_bring_no_spores_into_the_sum(saved):
    rows = ["Trees,Pinus", "Mire,Drosera", "Mire,Sphagnum", "Exotic,Lycopodium", "NPPs,HdV-1", "Indeterminate,Torn"]
    counts = read_counts(saved("Group,Taxon,10,20\n" + "".join(f"{row},5,6\n" for row in rows)))
    assert counts.values.columns[counts.in_sum].tolist() == ["Pinus", "Drosera"]


def test_lycopodium_is_the_marker_only_when_named(saved):
    path = saved("depth,Pinus,Lycopodium\n1,10,50")
    assert read_counts(path).samples["marker_counted"].isna().all()
    named = read_counts(path, CountOptions(marker="lycopodium"))
    assert named.samples["marker_counted"][0] == 50 and list(named.values) == ["Pinus"]
    with pytest.raises(UserError, match="Did you mean 'Lycopodium'"):
        read_counts(path, CountOptions(marker="Lycopodum"))


def test_the_users_table_merges_and_regroups(saved):
    taxa = saved("taxon,name,group,in_sum\ngramineae,Poaceae,,\nCyperaceae,,Wetland,no\nTypha,,,yes", "taxa.csv")
    counts = read_counts(saved("depth,Gramineae,Poaceae,Cyperaceae,Typha\n1,1,2,4,8"), CountOptions(taxa=taxa))
    assert counts.values.iloc[0].to_dict() == {"Poaceae": 3, "Cyperaceae": 4, "Typha": 8}
    assert counts.sums[0] == 11 and counts.groups["Cyperaceae"] == "Wetland"


def test_a_sample_sheet_orders_and_completes(saved):
    sheet = saved("Sample;Depth (cm);Dry weight (mg);Tablets;Marker\ns2;5;1500;2;Spore\ns1;9;500;1;Spore", "sheet.csv")
    assert list(read_sample_sheet(sheet)) == ["sample", "depth", "weight_g", "tablets", "marker"]
    counts = read_counts(saved("sample,Pinus,Spore\nS1,1,10\nS2,2,20"), CountOptions(samples=sheet))
    shown = counts.samples[["sample", "depth", "weight_g", "marker_counted"]]
    assert shown.to_numpy().tolist() == [["S2", 5, 1.5, 20], ["S1", 9, 0.5, 10]]


@pytest.mark.parametrize("last", ["Total,,3", ",Sum:,3", "MEAN,7,1.5"])
def test_a_row_of_totals_is_no_sample(saved, last):
    sheet = read_sample_sheet(saved(f"sample,depth,tablets\nTotal core,5,2\nSummit,9,1\n{last}"))
    assert sheet["sample"].tolist() == ["Total core", "Summit"]
    assert read_counts(saved(f"sample,taxon,count\nA,Pinus,1\nA,Picea,2\n{last}")).sums.tolist() == [3]


def test_neotoma_with_two_chronologies(saved):
    variables = [
        "Pinus,pollen,NISP,TRSH,30",
        "Pinus,stomate,NISP,TRSH,2",
        "Lycopodium spike,counted,number,LABO,60",
        "Lycopodium tablets,quantity added,number,LABO,2",
        "Lycopodium tablets,concentration,grains/tablet,LABO,9666",
        "Sample quantity,volume,ml,LABO,0.5",
    ]
    header = "sampleid,depth,chronologyname,age,variablename,element,units,ecologicalgroup,value"
    rows = [f"7,10,{ages},{variable}" for ages in ("Old,900", "New,1000") for variable in variables]
    path = saved("\n".join([header, *rows]))
    counts = read_counts(path, CountOptions(chronology="new"))
    laboratory = counts.samples[["age", "marker_counted", "tablets", "spores_per_tablet", "volume_cm3"]]
    assert laboratory.iloc[0].tolist() == [1000, 60, 2, 9666, 0.5] and counts.sums[0] == 30


def test_tilia_cannot_hold_the_users_sum_and_says_so(saved, tmp_path, told):
    options = CountOptions(taxa=saved("taxon,in_sum\nCyperaceae,no", "taxa.csv"))
    write_tilia(tmp_path / "core.tlx", read_counts(saved("depth,Pinus,Cyperaceae\n1,5,9"), options))
    assert "set in_sum again for: Cyperaceae." in told.text


def test_tilia_round_trip(saved, tmp_path):
    text = (
        "sample,depth,age,volume,weight,density,tablets,spores per tablet,tablet sd,spike,"
        "Pinus,A & <b>,Typha,Charcoal\n"
        "S1,1.125,50,1,2,0.8,2,9666,200,40,10.5,3,1,7\nS2,2,90,1,2,0.9,2,9666,200,0,20,0,0,0"
    )
    counts = read_counts(saved(text))
    write_tilia(tmp_path / "core.tlx", counts)
    again = read_counts(tmp_path / "core.tlx")
    pd.testing.assert_frame_equal(again.values, counts.values)
    pd.testing.assert_frame_equal(again.taxa, counts.taxa)
    pd.testing.assert_frame_equal(again.samples.drop(columns="marker"), counts.samples.drop(columns="marker"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("depth,Pinus\n1,5\n2,+", "line 3, column 'Pinus'"),
        ("taxon,A,B\nPinus,5,x\nPicea,1,2", "sample B, column 'Pinus'"),
        ("depth,Pinus\n1,-5", "'Pinus' is negative in sample 1"),
        ("sample,depth,Pinus\nA,1,5\nB,,5", "sample B has no depth"),
        ("depth,Pinus,marker a,marker b\n1,5,1,2", "--marker"),
        ("depth,Pinus\n0,5\n-10,6", "upside down"),
        ("depth,Charcoal\n1,5", "no pollen"),
        ("depth,Pinus\n", "0 samples"),
        ("Site,depth,Pinus\nA,1,5\nA,9,5\nB,2,5\nB,7,5", "several cores"),
        ("sample,taxon,count\nA,Pinus,3\n,Picea,4", "line 3, column 'sample'"),
        ("site,depth,taxon,count\nA,1,Pinus,3\nB,1,Pinus,4", "several cores"),
    ],
)
def test_refusals(saved, text, message):
    with pytest.raises(UserError, match=message):
        read_counts(saved(text))


@pytest.mark.realdata
@pytest.mark.parametrize(
    ("name", "samples", "first_sum", "marker"),
    [
        ("LP08_counts.csv", 71, 324, "marker_counted"),
        ("OYO.tlx", 54, 244, None),
        ("RUMUIKU PollenData.xls", 96, 90, None),
        ("crystal.tlx", 23, 190, "Spike"),
        ("spicer.tlx", 145, 303.5, "Microspheres"),
        ("hoya_del_castillo_pollen-data.csv", 34, 116, None),
        ("tula94_pollen_first6samples.csv", 6, 485, "Microspheres"),
    ],
)
def test_published_files(real_data, name, samples, first_sum, marker):
    counts = read_counts(real_data / "palaeo/counts" / name)
    assert (len(counts.samples), counts.sums[0]) == (samples, first_sum)
    assert counts.samples["marker"].dropna().unique().tolist() == ([marker] if marker else [])
