import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pollen_lab.core.errors import UserError
from pollen_lab.core.tables import grids, read_table, write_table

CLEAN = "sample,depth,Pinus\nSé 1,1.5,1200\nS2,2.125,\n"


def table_of(tmp_path, text, encoding="utf-8", **options):
    path = tmp_path / "table.csv"
    path.write_bytes(text.encode(encoding))
    return read_table(path, **options)


def assert_is_the_clean_table(table):
    assert table.text(table.require("sample")) == ["Sé 1", "S2"]
    assert table.numbers(table.require("depth")).tolist() == [1.5, 2.125]
    assert table.numbers(table.require("pinus"), blank=0).tolist() == [1200, 0]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
        CLEAN.replace("1200", '"1,200"'),
        CLEAN.replace("1200", "1\u00a0200"),
        CLEAN.replace(",", ",\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\r\n,,,,\r\n"),
        CLEAN.replace("sample,depth", "SAMPLE,Depth"),
        "Lake core, 2024\n\n" + CLEAN,
        CLEAN.replace("S2", "S2\0") + "\x1a",
        "sep=;\n" + CLEAN.replace(",", ";"),
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    assert_is_the_clean_table(table_of(tmp_path, text))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(tmp_path, encoding):
    assert_is_the_clean_table(table_of(tmp_path, CLEAN, encoding))


@pytest.mark.parametrize("name", ["架蔡法结架", "f1.png −200.5"])
def test_utf_8_is_never_taken_for_the_code_page(tmp_path, name):
    assert table_of(tmp_path, f"taxon,count\n{name},1\nPoaceae,2\n").text("taxon")[0] == name


def test_workbook_with_a_cover_sheet_and_a_title(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("data")
    for row in [["Title"], [], ["sample", "depth", "Pinus"], ["Sé 1", 1.5, 1200], ["S2", 2.125]]:
        sheet.append([None, *row])
    book.save(tmp_path / "book.xlsx")
    assert_is_the_clean_table(read_table(tmp_path / "book.xlsx"))


def test_a_point_is_not_guessed_in_a_workbook_of_text_with_decimal_commas(tmp_path):
    pd.DataFrame({"depth": ["10,5"], "Pinus": ["1.234"]}).to_excel(tmp_path / "book.xlsx", index=False)
    with pytest.raises(UserError, match="or 1234"):
        read_table(tmp_path / "book.xlsx").numbers("Pinus")


def test_one_column_with_decimal_commas(tmp_path):
    assert table_of(tmp_path, "Grains\nsize\n1,5\n2,25\n", expected=["size"]).numbers("size").tolist() == [1.5, 2.25]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a;b\n1;2\n3;1.234\n", "line 3, column 'b': '1.234' could be 1.234 or 1234"),
        ("a,b\n1,many\n", "line 2, column 'b': 'many' is not a number"),
        ("a,b\n1,1e999\n", "not a number"),
        ("a,b\n1,\n", "blank"),
        ("a,b\n1,2\n1,2,5\n", "line 3 has 3 cells"),
        ('a,b\n1,"2\n3,4\n', "quote"),
        ("a,b,B\n1,2,3\n", "2 columns called"),
        ("a,c\n1,2\n", "needs a column called 'b'"),
        ("\n\n", "empty"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        table = table_of(tmp_path, text, expected=["a"])
        table.numbers(table.require("b"))


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_CELLS"])
def test_limits(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(grids, limit, 5)
    with pytest.raises(UserError, match="the limit"):
        table_of(tmp_path, CLEAN)
    assert len(read_table(next(tmp_path.iterdir()), limited=False).cells) == len(CLEAN.splitlines()) - 1


def test_formulas_stay_text_and_come_back(tmp_path):
    names = ["=1+1", "@x", "-y", "'=z", "'plain", "-5"]
    write_table(tmp_path / "t.csv", pd.DataFrame({"+name": names, "n": -1}))
    assert (tmp_path / "t.csv").read_text().splitlines()[:2] == ["'+name,n", "'=1+1,-1"]
    assert read_table(tmp_path / "t.csv").text("+name") == names


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.text("ab=;,\"'|é", min_size=1), st.floats(-1e9, 1e9)), min_size=1, max_size=8))
def test_what_is_written_is_read_back(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    frame = pd.DataFrame(rows, columns=["name", "value"])
    write_table(path, frame)
    table = read_table(path)
    assert table.text("name") == frame["name"].tolist()
    np.testing.assert_array_equal(table.numbers("value"), frame["value"])
