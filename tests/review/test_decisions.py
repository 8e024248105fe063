import shutil
import sqlite3
from pathlib import Path

import pandas as pd
import pytest

from pollen_lab.core.errors import UserError
from pollen_lab.counting import count
from pollen_lab.counting.reviewed.decisions import DecisionLog
from pollen_lab.palaeo.counts.table import read_counts
from pollen_lab.review.uncounted import stored_raw_scans

UNREVIEWED = ["sample,Pinus,Betula,Indeterminate", "2 cm,3,1,0", "10 cm,0,1,1"]


def test_the_gallery_begins_with_the_most_doubtful_and_pages_without_gaps(review, counted, monkeypatch):
    with review(counted) as tab:
        grains = tab.grains()
        assert [grain["taxon"] for grain in grains] == ["Indeterminate", "Betula", "Betula", "Pinus", "Pinus", "Pinus"]
        assert grains[0]["model"]["guesses"] == [["Pinus", 0.3], ["Betula", 0.25]]
        assert len(tab.grains(sample="2 cm", taxon="Pinus")) == 3
        monkeypatch.setattr("pollen_lab.review.api.PAGE", 4)
        first = tab.get("gallery")
        tab.edit("confirm", first["grains"])
        assert tab.get("gallery", **first["next"]) == {"grains": grains[4:], "next": None}


def test_looking_changes_no_result(review, counted):
    before = {file: file.read_bytes() for file in counted.glob("*.csv")}
    with review(counted) as tab:
        tab.grains()
    assert {file: file.read_bytes() for file in counted.glob("*.csv")} == before


def test_every_table_follows_each_edit_and_the_models_answers_stay(review, counted, counts):
    answers = (counted / "grains.csv").read_bytes()
    (counted / "intervals.csv").write_text("sample,taxon,counted,corrected,lo95,hi95\n")
    with review(counted) as tab:
        tab.edit("rename", [tab.at("10 cm/a.png", 160, 60)], taxon=" betula")
        tab.edit("reject", [tab.at("2 cm/a.png", 50, 50)])
        tab.edit("move", [tab.at("2 cm/a.png", 150, 120)], box=[170, 140, 130, 100])
        tab.draw("2 cm/a.png", [-5, 150, 30, 180], "Salix <b>")
        assert counts(counted) == ["sample,Pinus,Betula,Salix <b>,Indeterminate", "2 cm,2,1,1,0", "10 cm,0,2,0,0"]
        assert read_counts(counted).values["Betula"].tolist() == [1, 2]
        grains = pd.read_csv(counted / "grains.csv", keep_default_na=False)
        assert grains["review"].tolist() == ["", "", "", "", "renamed", "drawn"]
        assert grains.iloc[0][["x1", "y2", "crop"]].tolist() == [130, 140, ""]
        assert grains.iloc[4][["taxon", "model_taxon"]].tolist() == ["Betula", "Indeterminate"]
        assert grains.iloc[5][["x1", "at_edge"]].tolist() == [0, True]
        tab.edit("reject", [tab.at("2 cm/b (é).PNG", 90, 90)])
        assert pd.read_csv(counted / "images.csv")["grains"].tolist() == [3, 0, 2]
        assert not any((counted / name).exists() for name in ("intervals.csv", "labels", "report.html"))
        live = {file: file.read_bytes() for file in counted.glob("*.csv")}
    assert ((counted / "grains_model.csv").read_bytes(), counts(counted, "counts_model.csv")) == (answers, UNREVIEWED)
    assert (counted / "labels_model" / "coco.json").is_file() and (counted / "intervals_model.csv").is_file()
    page = (counted / "report.html").read_text(encoding="utf-8")
    assert "5 grains in 2 sample(s)" in page and "Salix &lt;b&gt;" in page and "2 of the grains were checked" in page
    for name in ("counts.csv", "grains.csv", "images.csv"):
        (counted / name).unlink()
    with review(counted):
        assert {file: file.read_bytes() for file in counted.glob("*.csv")} == live


def test_undo_goes_back_step_by_step_across_a_restart_and_adds_to_the_record(review, counted, counts):
    with review(counted) as tab:
        edits = [tab.edit("rename", tab.grains(taxon="Pinus"), taxon="Picea")]
        edits.append(tab.edit("reject", tab.grains(state="checked")[:2]))
        edits.append(tab.draw("10 cm/a.png", [10, 120, 40, 150], "Picea"))
    with review(counted) as tab:
        undone = [tab.edit("undo", edit=edit) for edit in reversed(edits)]
        assert (counts(counted), len(tab.grains())) == (UNREVIEWED, 6)
        tab.edit("undo", edit=undone[-1])
        assert counts(counted)[1] == "2 cm,0,1,3,0"
    database = sqlite3.connect(counted / "review.sqlite")
    assert database.execute("SELECT count(*) FROM decisions").fetchone() == (6 + 6 + 3,)
    with pytest.raises(sqlite3.IntegrityError):
        database.execute("DELETE FROM decisions")


def test_a_stale_tab_overrides_nothing(review, counted, counts):
    with review(counted) as tab:
        stale, field = tab.grains(), tab.field("10 cm/a.png")
        first = tab.edit("rename", stale[:1], taxon="Pinus")
        tab.edit("rename", tab.grains(state="checked"), taxon="Betula")
        tab.draw("2 cm/a.png", [10, 120, 40, 150], "Betula")
        refused = [
            tab.attempt("reject", stale),
            tab.attempt("undo", edit=first),
            tab.attempt("tick", [one["grain"] for one in field["seen"]], field=field["id"]),
            tab.attempt("draw", field=0, box=[11, 121, 41, 152], taxon="Betula"),
            tab.fetch("gallery", key="of another count"),
        ]
        assert [response.status_code for response in refused] == [409] * 5
        assert counts(counted)[1:] == ["2 cm,3,2,0", "10 cm,0,2,0"]
        assert {grain["taxon"] for grain in tab.get("overview", since=0)["changed"].values()} == {"Betula"}


@pytest.mark.parametrize("name", [" ", "12", "Depth (cm)", "sample", "a\0b", "x" * 81])
def test_a_name_that_would_spoil_the_table_is_refused(review, counted, name):
    with review(counted) as tab:
        assert tab.attempt("rename", tab.grains(), taxon=name).status_code == 400


def test_names_stay_text_in_spreadsheets(review, model, scans, tmp_path, counts):
    (scans / "2 cm").rename(scans / "=A1")
    folder = count(model, scans, tmp_path / "out", pictures=False).folder
    with review(folder) as tab:
        tab.edit("rename", tab.grains(sample="=A1"), taxon='=HYPERLINK("x","y")')
    assert counts(folder)[0] == 'sample,Pinus,Betula,"\'=HYPERLINK(""x"",""y"")",Indeterminate'
    assert counts(folder)[2] == "'=A1,0,0,4,0" and counts(folder, "grains.csv")[-1].startswith("'=A1,'=A1/b")


def test_a_second_review_and_a_count_must_wait(review, counted, model, scans):
    with review(counted):
        with pytest.raises(UserError, match="Another process"), review(counted):
            pass
        with pytest.raises(UserError, match="Another process"):
            count(model, scans, counted)


def test_a_kill_before_the_tables_are_replaced_heals(review, counted, counts, tmp_path, monkeypatch):
    append, frozen = DecisionLog.append, tmp_path / "as the kill left it"

    def append_and_freeze(*arguments):
        append(*arguments)
        shutil.copytree(counted, frozen)

    monkeypatch.setattr(DecisionLog, "append", append_and_freeze)
    with review(counted) as tab:
        tab.edit("reject", tab.grains(taxon="Pinus"))
    assert counts(frozen) == UNREVIEWED
    with review(frozen) as tab:
        assert (counts(frozen), tab.get("overview")["notices"]) == (counts(counted), [])
    assert not list(frozen.glob(".partial*"))


def test_an_edit_that_cannot_be_recorded_changes_nothing(review, counted, counts, monkeypatch):
    def full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    with review(counted) as tab:
        with monkeypatch.context() as patch:
            patch.setattr(DecisionLog, "append", full)
            assert "disk is full" in tab.attempt("reject", tab.grains()).json()["error"]
        assert counts(counted) == UNREVIEWED
        tab.edit("reject", tab.grains()[:1])
        assert (counts(counted)[1:], len(counts(counted, "grains.csv"))) == (["2 cm,3,1,0", "10 cm,0,1,0"], 6)


def test_a_table_that_excel_holds_is_flagged_and_caught_up(review, counted, counts, monkeypatch):
    replace = Path.replace

    def refusing(file, target):
        if target.name == "counts.csv":
            raise PermissionError(13, "Access is denied")
        return replace(file, target)

    with review(counted) as tab, monkeypatch.context() as patch:
        patch.setattr(Path, "replace", refusing)
        assert "counts.csv is OUT OF DATE" in tab.attempt("reject", tab.grains()[:1]).json()["notices"][0]
    assert counts(counted)[2] == "10 cm,0,1,0"


def test_an_audit_that_excel_holds_stops_no_edit(review, counted, monkeypatch):
    unlink = Path.unlink

    def refusing(file, **options):
        if file.name == "audit.csv":
            raise PermissionError(13, "Access is denied")
        return unlink(file, **options)

    with review(counted) as tab:
        tab.post("audit", per_taxon=2)
        monkeypatch.setattr(Path, "unlink", refusing)
        assert "audit.csv is OUT OF DATE" in tab.attempt("reject", tab.grains()[:1]).json()["notices"][0]


@pytest.mark.parametrize("when", ["before", "between", "during"])
def test_counts_edited_by_hand_are_kept_and_the_user_is_told(review, counted, counts, when):
    by_hand = "sample;Pinus sylvestris;Betula;Indeterminate;depth\n2 cm;30;1;0;2\n10 cm;0;1;1;10\n"
    if when == "between":
        with review(counted) as tab:
            tab.edit("confirm", tab.grains()[-1:])
    if when != "during":
        (counted / "counts.csv").write_text(by_hand)
    with review(counted) as tab:
        if when == "during":
            (counted / "counts.csv").write_text(by_hand)
        assert (counted / "counts.csv").read_text() == by_hand
        notices = tab.attempt("reject", tab.grains()[:1]).json()["notices"]
    (kept,) = counted.glob("counts_edited_*.csv")
    assert kept.read_text() == by_hand and kept.name in notices[0]
    assert counts(counted)[2] == ("10 cm,10,0,1,0" if when == "before" else "10 cm,0,1,0")


def test_a_later_format_and_a_damaged_record_are_refused_untouched(review, counted):
    sqlite3.connect(counted / "review.sqlite").executescript("CREATE TABLE later (x); PRAGMA user_version = 2")
    with pytest.raises(UserError, match="format version 2"), review(counted):
        pass
    (counted / "review.sqlite").write_bytes(b"damaged" * 100)
    with pytest.raises(UserError, match="cannot be opened"), review(counted):
        pass
    assert (counted / "review.sqlite").read_bytes() == b"damaged" * 100


def test_the_released_format_opens(review, counts, tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "released" / "v1" / "review", tmp_path / "review")
    assert stored_raw_scans(folder).um_per_px == 0.5
    with review(folder) as tab:
        assert tab.get("audit")["taxa"][1]["judged"] == 3 and tab.field("10 cm/a.png")["ticked"]
    assert counts(folder) == ["sample,Pinus,Betula,Salix,Indeterminate", "2 cm,2,1,1,0", "10 cm,0,2,0,0"]
