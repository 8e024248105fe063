import pytest

from pollen_lab.core.errors import UserError
from pollen_lab.palaeo.age.dates import read_dates


@pytest.fixture
def read(tmp_path):
    def from_text(text, name="dates.csv", **options):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return read_dates(tmp_path / name, **options)

    return from_text


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("labID,age,error,depth,cc\nA,4500,300,40,0", {}),
        ("labID,age,error,depth\nA,4500,300,40", {"curve": "calendar"}),
        ("Probe,Alter,Fehler,Tiefe,Kurve\nA,4500,300,40,0", {}),
        ("labID,age,error,depth,calib\nA,4500,300,40,0", {}),
        ("Site 1\n\nDepth (m);Sample;OSL age (ka);Error (ka)\n0,4;A;4,5;0,3", {}),
        ("id,depth,De (Gy),Age (ka)\nA,40,12 ± 1,4.5 ± 0.3", {}),
        ("id,depth top,depth bottom,age,2 sigma,method\nA,39,41,4500,600,tephra", {}),
        ("id,depth,age,error,method\nA,40,4.5,0.3,OSL", {"unit": "ka"}),
        ("id,depth,age,error,method\nA,40,4570,300,OSL", {"measured_in": 2020}),
        ("id,depth,age,error,method,year measured\nA,40,4560,300,OSL,2010", {}),
        ("id,depth,OSL age,error (95%)\nA,40,4500,600", {}),
        ("id,depth,age,error\nOSL-1,40,4500,300", {}),
    ],
)
def test_ways_to_write_one_calendar_date(read, text, options):
    date = read(text, **options).iloc[0]
    assert (date["depth"], date["age"], date["error"], date["curve"]) == (40, 4500, 300, "calendar")


def test_an_error_in_per_cent(read):
    assert read("id,depth,OSL age (ka),Error (%)\nA,40,4.5,8")["error"].tolist() == [360]


@pytest.mark.parametrize("names", ["ΔR,ΔR ±", "ΔR,ΔR uncertainty", "Marine reservoir age,Reservoir 1σ"])
def test_names_of_a_reservoir_offset(read, names):
    date = read(f"id,depth,14C age,error,{names}\nA,40,4500,30,400,50").iloc[0]
    assert date[["age", "error", "delta_r", "delta_r_sd"]].tolist() == [4500, 30, 400, 50]


def test_a_corrected_age_is_no_offset(read, told):
    with pytest.raises(UserError, match="several columns that could be the age"):
        read("id,depth,14C age,error,Reservoir-corrected age\nA,40,4500,30,4100")
    date = read("id,depth,age,error,Reservoir-corrected age\nA,40,4500,30,4100").iloc[0]
    assert (date["age"], date["delta_r"]) == (4500, 0) and "not used: Reservoir-corrected age" in told.text


def test_kinds_offsets_and_order(read):
    dates = read(
        "id,14C age,error,depth,method,delta.R,delta.STD\n"
        "c,3070,90,30,OSL,,\nb,2000,40,20,AMS,150,30\na,-60,2,0,surface,,",
        curve="SHCal20",
        measured_in=2020,
    )
    assert dates["curve"].tolist() == ["calendar", "shcal20", "calendar"]
    assert dates["age"].tolist() == [-60, 2000, 3000]
    assert dates[["delta_r", "delta_r_sd"]].to_numpy().tolist() == [[0, 0], [150, 30], [0, 0]]


@pytest.mark.parametrize(
    ("age", "method", "curve"),
    [
        ("age", "14C marine", "marine20"),
        ("age", "AMS (SHCal20)", "shcal20"),
        ("Marine 14C age", "", "marine20"),
        ("Marine 14C age", "AMS", "marine20"),
        ("age", "14C non-marine", "intcal20"),
        ("age", "14C marine reservoir corrected", "intcal20"),
        ("age", "OSL marine sand", "calendar"),
        ("age", "marine tephra", "calendar"),
    ],
)
def test_a_curve_named_in_passing(read, age, method, curve):
    assert read(f"id,depth,{age},error,method\nA,40,4500,30,{method}")["curve"][0] == curve


def test_an_assumed_kind_is_told(read, told):
    assert read("labID,age,error,depth\nA,4500,30,40")["curve"][0] == "intcal20"
    assert "assumed to be radiocarbon" in told.text


def test_tilia(read):
    def date(depth, method, units, age, more=""):
        fields = {"Depth": depth, "Method": method, "AgeUnits": units, "Age": age, "StdDev": 40}
        return f"<GeochronSample>{''.join(f'<{tag}>{v}</{tag}>' for tag, v in fields.items())}{more}</GeochronSample>"

    samples = [
        date(5, "Lead-210", "Calendar years AD/BC", 1900),
        date(50, "Carbon-14", "Radiocarbon years BP", 900),
        date(70, "Carbon-14", "Calibrated radiocarbon years BP", 1200),
        date(90, "Carbon-14", "Radiocarbon years BP", 40000, "<GreaterThan>True</GreaterThan>"),
    ]
    dates = read(f"<TiliaFile>{''.join(samples)}</TiliaFile>", "core.tlx")
    assert dates[["age", "curve"]].to_numpy().tolist() == [[50, "calendar"], [900, "intcal20"], [1200, "calendar"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("labID,age,error,depth\nA,-200,30,1", "date A is a negative radiocarbon age"),
        ("labID,age,error,depth\nA,200,0,1", "date A has an error"),
        ("labID,age,error,depth,cc\nA,200,30,1,4", "date A is of an unknown kind"),
        ("labID,age,error,depth\nA,4.5,0.3,1", "--unit ka"),
        ("A,200,30,1\nB,300,30,2", "no header"),
        ("labID,age,depth\nA,200,1", "needs a column called 'error'"),
        ("labID,age,error,depth\n", "0 dates"),
    ],
)
def test_refusals(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text)


def test_the_dates_of_two_lakes_are_refused(read):
    with pytest.raises(UserError, match="several cores"):
        read("Lake,id,depth,14C age,error\nA,a,20,400,30\nA,b,90,900,30\nB,c,30,5000,30\nB,d,80,6000,30")
