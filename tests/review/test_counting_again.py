import numpy as np
import pytest

from pollen_lab.core.errors import UserError
from pollen_lab.counting import count
from pollen_lab.inference.card import read_card, write_card

REVIEWED = ["sample,Pinus,Betula,Salix,Indeterminate", "2 cm,2,1,1,0", "10 cm,0,2,0,0"]


@pytest.fixture
def reviewed(review, counted):
    with review(counted) as tab:
        tab.edit("rename", [tab.at("10 cm/a.png", 160, 60)], taxon="Betula")
        tab.edit("reject", [tab.at("2 cm/a.png", 50, 50)])
        tab.draw("2 cm/a.png", [10, 150, 40, 180], "Salix")
    return counted


@pytest.fixture
def another_model(model, network, monkeypatch):
    """It ranks the grains in another order, boxes them a little differently, and takes the debris for one."""

    def switch():
        finding = type(network).__call__

        def otherwise(self, tiles):
            boxes, scores = finding(self, tiles)
            return boxes + np.float32(2), np.where(scores > 0.85, np.float32(0.6), scores)

        monkeypatch.setattr(type(network), "__call__", otherwise)
        write_card(model, read_card(model).model_copy(update={"threshold": 0.15}))
        return model

    return switch


def test_a_new_sample_sheet_keeps_the_decisions(cli, reviewed, model, scans, counts):
    (scans / "samples.csv").write_text("sample,depth\n2 cm,2\n10 cm,10\n")
    assert cli("count", model, scans, "--out", reviewed) == 0
    assert counts(reviewed)[1:] == ["2 cm,2.0,2,1,1,0", "10 cm,10.0,0,2,0,0"]
    assert counts(reviewed, "counts_model.csv")[1] == "2 cm,2.0,3,1,0"
    assert "Salix" in (reviewed / "report.html").read_text(encoding="utf-8")
    assert not (reviewed / "labels").exists() and not list(reviewed.glob("*edited*"))


def test_a_mended_image_joins_a_reviewed_count(review, model, scans, tmp_path, counts):
    content, image = (scans / "10 cm" / "a.png").read_bytes(), scans / "10 cm" / "a.png"
    image.write_bytes(content[:100])
    folder = count(model, scans, tmp_path / "out").folder
    with review(folder) as tab:
        tab.edit("reject", tab.grains(taxon="Pinus"))
    assert counts(folder)[1:] == ["2 cm,0,0,1,0", "10 cm,1,,,"]
    image.write_bytes(content)
    assert counts(count(model, scans, folder).folder)[1:] == ["2 cm,0,1,0", "10 cm,0,1,1"]


def test_decisions_carry_to_another_model_and_more_scans(
    review, reviewed, another_model, scans, draw, tmp_path, counts
):
    draw.save(scans / "20 cm" / "a.png", draw.paint([("Pinus", 50, 50)], seed=5))
    model = another_model()
    with pytest.raises(UserError, match=r"Keep this folder.*--from"):
        count(model, scans, reviewed)
    again = count(model, scans, tmp_path / "again").folder
    for _ in range(2):
        with review(again, earlier=reviewed) as tab:
            assert counts(again) == [*REVIEWED[:2], "10 cm,1,2,0,0", "20 cm,1,0,0,0"]
            assert tab.get("overview")["edit"] == 1
    with review(again) as tab:
        tab.edit("confirm", [tab.at("2 cm/a.png", 50, 50)])
    with review(again, earlier=reviewed):
        assert counts(again)[1] == "2 cm,3,1,1,0"


def test_a_checked_field_gains_no_grains_from_another_model(review, reviewed, another_model, scans, tmp_path, counts):
    with review(reviewed) as tab:
        tab.tick(tab.field("10 cm/a.png"))
    again = count(another_model(), scans, tmp_path / "again").folder
    with review(again, earlier=reviewed) as tab:
        assert counts(again) == REVIEWED and tab.at("10 cm/a.png", 160, 150)["state"] == "rejected"


def test_decisions_follow_the_picture_and_not_its_name(review, reviewed, model, scans, draw, tmp_path, counts):
    (scans / "2 cm" / "a.png").rename(scans / "2 cm" / "c.png")
    draw.save(scans / "10 cm" / "a.png", draw.paint([("Pinus", 160, 60)], seed=7))
    again = count(model, scans, tmp_path / "again").folder
    with review(again, earlier=reviewed) as tab:
        assert counts(again) == [*REVIEWED[:2], "10 cm,1,0,0,0"]
        assert "1 earlier decision(s) are on images that are not" in tab.get("overview")["notices"][0]


def test_a_grain_in_an_overlap_is_counted_once_wherever_it_was_decided(review, model, overlapping, tmp_path, counts):
    folder = count(model, overlapping, tmp_path / "out").folder
    with review(folder) as tab:
        (pinus,) = tab.grains(taxon="Pinus")
        other, x = ("s/x220 y0.png", 40) if pinus["image"] == "s/x0 y0.png" else ("s/x0 y0.png", 260)
        box, field = [x - 14, 86, x + 15, 115], tab.field(other)
        assert pinus["id"] in [one["grain"]["id"] for one in field["seen"]]
        assert "counted already" in tab.attempt("draw", field=field["id"], box=box, taxon="Picea").json()["error"]
    with review(overlapping, out=tmp_path / "by hand") as tab:
        tab.draw(other, box, "Picea")
    with review(folder, earlier=tmp_path / "by hand"):
        assert counts(folder) == ["sample,Pinus,Betula,Picea,Indeterminate", "s,0,2,1,0"]
