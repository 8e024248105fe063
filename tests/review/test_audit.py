import pandas as pd
import pytest

from pollen_lab.counting import count
from pollen_lab.review.audit import draw_audit, exact_interval


@pytest.fixture
def crowded(model, draw, tmp_path):
    draw.save(tmp_path / "scans" / "s" / "a.png", draw.paint(draw.scatter(500, 400), 500, 400))
    return count(model, tmp_path / "scans", tmp_path / "out", pictures=False).folder


def test_the_intervals_are_the_published_ones():
    assert exact_interval(8, 10) == pytest.approx((0.4439, 0.9748), abs=1e-4)
    assert (exact_interval(0, 10), exact_interval(10, 10)[1]) == (pytest.approx((0, 0.3085), abs=1e-4), 1)


def test_the_draw_follows_its_seed_and_not_the_edits(review, crowded):
    with review(crowded) as tab:
        before = draw_audit(tab.desk.ledger, 5, None, seed=1)
        tab.edit("reject", tab.grains()[:20])
        tab.edit("rename", tab.grains()[:20], taxon="Salix")
        assert draw_audit(tab.desk.ledger, 5, None, seed=1) == before != draw_audit(tab.desk.ledger, 5, None, seed=2)


def test_precision_counts_the_grains_in_their_order_and_outlasts_a_restart(review, crowded):
    with review(crowded) as tab:
        tab.post("audit", per_taxon=10).raise_for_status()
        pinus = [grain for grain in tab.get("audit/grains")["grains"] if grain["taxon"] == "Pinus"]
        tab.edit("reject", pinus[-1:])
        assert [row["precision"] for row in tab.get("audit")["taxa"]] == [None, None]
        tab.edit("rename", pinus[:1], taxon="Betula")
        tab.edit("confirm", pinus[1:-1])
    with review(crowded) as tab:
        row = tab.get("audit")["taxa"][1]
        assert [row[name] for name in ("taxon", "judged", "right", "lo95")] == ["Pinus", 10, 8, 0.4439]
        assert [grain["taxon"] for grain in tab.get("audit/grains")["grains"]] == ["Betula"] * 10
    assert pd.read_csv(crowded / "audit.csv")["precision"][1] == 0.8
