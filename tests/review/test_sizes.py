import shutil
import sqlite3

import numpy as np
import pandas as pd
import pytest

from pollen_lab.core.errors import UserError
from pollen_lab.counting import count
from pollen_lab.counting.reviewed.decisions import DecisionLog
from pollen_lab.morphometry.folder import COLUMNS, MeasureFolder, Record


def measure(folder, grains, source, images):
    """Each grain's outline is its box. The last one's is doubtful."""
    reasons = [""] * (len(grains) - 1) + ["outline"]
    sizes = grains[["sample", "image", "grain"]].assign(area_um2=150.0, mean_width_um=14.0, um_per_px=0.5, plane=0)
    sizes = sizes.assign(set_aside=reasons, model_set_aside=reasons, suitable=[not reason for reason in reasons])
    outlines = {
        g.grain: np.array([[g.x1, g.y1], [g.x2, g.y1], [g.x2, g.y2], [g.x1, g.y2]]) for g in grains.itertuples()
    }
    settings = {"taxon": "Pinus", "um_per_px": 0.5, "selector": None, "outline": "outliner"}
    record = Record(input=source, from_count=source != images, images=images, **settings)
    MeasureFolder(folder).write(record, sizes.reindex(columns=COLUMNS), outlines)
    return folder


@pytest.fixture
def measured(counted, scans, tmp_path):
    pinus = pd.read_csv(counted / "grains.csv").query("taxon == 'Pinus'")
    return measure(tmp_path / "far" / "measured", pinus, counted, scans)


def reasons(folder):
    sizes = MeasureFolder(folder).sizes()
    assert sizes["suitable"].tolist() == (sizes["set_aside"] == "").tolist()
    return sizes["set_aside"].tolist()


def test_sizes_follow_outlines_names_and_rejections(review, measured, counted, counts):
    with review(measured) as tab:
        first = tab.at("2 cm/a.png", 50, 50)
        assert first["size"]["outline"][0] == [36, 36]
        rejection = tab.edit("outline", [first], good=False)
        tab.edit("outline", [tab.at("2 cm/b (é).PNG", 90, 90)], good=True)
        assert (reasons(measured), counts(counted)[1]) == (["review", "", ""], "2 cm,3,1,0")
        tab.edit("undo", edit=rejection)
    with review(counted) as tab:  # it remembers the measure folder
        assert reasons(measured) == ["", "", ""]
        tab.edit("rename", [tab.at("2 cm/a.png", 150, 120)], taxon="Betula")
        tab.edit("reject", [tab.at("2 cm/b (é).PNG", 90, 90)])
        assert reasons(measured) == ["", "review", "review"]
    assert not list(measured.glob("*edited*"))


def test_sizes_beside_the_count_follow_unasked(review, measured, counted):
    beside = measured.rename(counted.with_name("beside"))
    with review(counted) as tab:
        tab.edit("reject", [tab.at("2 cm/a.png", 50, 50)])
    assert reasons(beside) == ["review", "", "outline"]


def test_sizes_follow_after_both_folders_have_moved(review, measured, counted, tmp_path):
    (tmp_path / "moved").mkdir()
    measured, counted = (folder.rename(tmp_path / "moved" / folder.name) for folder in (measured, counted))
    with review(counted) as tab:
        tab.edit("reject", [tab.at("2 cm/a.png", 50, 50)])
    assert reasons(measured) == ["review", "", "outline"]


def test_the_sizes_of_a_count_that_was_replaced_are_left_alone(review, measured, counted, model, scans, draw):
    beside = measured.rename(counted.with_name("beside"))
    shutil.rmtree(counted)
    draw.save(scans / "2 cm" / "a.png", draw.paint([("Pinus", 200, 50), ("Pinus", 50, 150)]))
    with review(count(model, scans, counted).folder) as tab:
        assert "another count" in tab.attempt("reject", tab.grains()).json()["notices"][0]
    assert reasons(beside) == ["", "", "outline"]
    with pytest.raises(UserError, match="another count"):
        review(beside).__enter__()


def test_a_grain_whose_new_name_is_taken_back_leaves_the_sizes(review, counted, scans, tmp_path):
    with review(counted) as tab:
        renaming = tab.edit("rename", [tab.at("2 cm/a.png", 250, 60)], taxon="Pinus")
    pinus = pd.read_csv(counted / "grains.csv").query("taxon == 'Pinus'")
    with review(folder := measure(tmp_path / "measured", pinus, counted, scans)) as tab:
        tab.edit("undo", edit=renaming)
    assert reasons(folder) == ["", "", "review", "outline"]


@pytest.mark.parametrize(
    ("failing", "error"),
    [((DecisionLog, "add_facts"), sqlite3.OperationalError), ((MeasureFolder, "apply_review"), OSError)],
)
def test_a_disk_that_fills_after_the_decision_does_not_fail_it(review, measured, monkeypatch, failing, error):
    def full(*_):
        raise error("the disk is full")

    with review(measured) as tab, monkeypatch.context() as patch:
        patch.setattr(*failing, full)
        tab.edit("reject", [tab.at("2 cm/a.png", 50, 50)])
    assert reasons(measured) == ["review", "", "outline"]


def test_sizes_sorted_out_by_hand_are_kept(review, measured):
    by_hand = (measured / "sizes.csv").read_text(encoding="utf-8").replace("True", "False", 1)
    (measured / "sizes.csv").write_text(by_hand, encoding="utf-8")
    with review(measured) as tab:
        tab.edit("reject", [tab.at("2 cm/a.png", 150, 120)])
        assert "edited by hand" in tab.get("overview")["notices"][0]
    assert [file.read_text(encoding="utf-8") for file in measured.glob("sizes_edited_*")] == [by_hand]


def test_the_sizes_of_another_count_are_refused(review, measured, model, scans, tmp_path):
    with pytest.raises(UserError, match="was not measured on"):
        review(count(model, scans, tmp_path / "other").folder, sizes=measured).__enter__()


def test_a_sample_with_odd_spaces_keeps_its_depth(review, model, scans, tmp_path, counts):
    (scans / "2 cm").rename(scans / "2  cm")
    (scans / "samples.csv").write_text("sample,depth\n2 cm,2\n10 cm,10")
    with review(counted := count(model, scans, tmp_path / "counted").folder) as tab:
        tab.edit("reject", [tab.at("2  cm/a.png", 50, 50)])
    assert counts(counted)[1] == "2  cm,2.0,2,1,0"


def test_a_crop_with_odd_spaces_and_a_file_per_plane(review, draw, tmp_path):
    for plane in range(2):
        draw.save(tmp_path / "crops" / f"s/a  z{plane}.png", draw.paint([("Pinus", 20, 20)], 40, 40))
    names = ["s/a  z0.png"]
    grains = pd.DataFrame({"sample": "s", "image": names, "grain": names, "x1": 6, "y1": 6, "x2": 35, "y2": 35})
    with review(folder := measure(tmp_path / "measured", grains, tmp_path / "crops", tmp_path / "crops")) as tab:
        assert tab.desk.origin.images[names[0]].planes == 2
        assert tab.fetch("crop", grain=tab.grains()[0]["id"]).status_code == 200
        tab.edit("outline", tab.grains(), good=True)
    assert reasons(folder) == [""]


def test_measured_crops_are_reviewed_without_a_count(review, draw, tmp_path):
    names = [f"s/{n}.png" for n in range(2)]
    for name in names:
        draw.save(tmp_path / "crops" / name, draw.paint([("Pinus", 20, 20)], 40, 40))
    grains = pd.DataFrame({"sample": "s", "image": names, "grain": names, "x1": 6, "y1": 6, "x2": 35, "y2": 35})
    folder = measure(tmp_path / "measured", grains, tmp_path / "crops", tmp_path / "crops")
    with review(folder) as tab:
        assert tab.fetch("crop", grain=names[0]).status_code == 200
        tab.edit("outline", tab.grains()[:1], good=False)
    with review(folder):
        assert reasons(folder) == ["review", "outline"]
