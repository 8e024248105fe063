from types import SimpleNamespace

import numpy as np
import pandas as pd

from pollen_lab.datasets.synthetic import MARKER
from pollen_lab.inference.card import read_card, write_card


def test_the_demo_goes_from_slides_to_a_dated_diagram(cli, model, draw, tmp_path, monkeypatch, capsys):
    """On discs, so that the count is exact: every native grain is drawn as Pinus, and the marker as the other kind."""

    def draw_discs(rng, taxa, width, height, um_per_px):
        spots = [(910 + 40 * (index % 3), 30 + 40 * (index // 3)) for index in range(len(taxa))]
        discs = [("Betula" if taxon == MARKER else "Pinus", *spot) for taxon, spot in zip(taxa, spots, strict=True)]
        return SimpleNamespace(planes=[draw.paint(discs, width, height)])

    monkeypatch.setattr("pollen_lab.cli.demonstration.draw_field", draw_discs)
    write_card(model, read_card(model).model_copy(update={"taxa": ["Pinus", MARKER]}))
    out = tmp_path / "demo"
    assert cli("demo", "--out", out, "--model", model, "--grains", 20) == 0
    counts, truth = (pd.read_csv(out / folder / "counts.csv") for folder in ("count", "truth"))
    assert np.array_equal(counts[MARKER], truth[MARKER]) and counts["Pinus"].tolist() == [20] * 18
    total = 360 + truth[MARKER].sum()
    assert f"{total} counted of {total}" in capsys.readouterr().err
    assert all(
        (out / name).is_file() for name in ("diagram/influx.csv", "diagram/diagram.png", "comparison/errors.csv")
    )


def test_a_model_without_the_marker_is_refused(cli, model, tmp_path, capsys):
    assert cli("demo", "--out", tmp_path / "demo", "--model", model) == 2
    assert "does not know the 'Marker spore'" in capsys.readouterr().err
