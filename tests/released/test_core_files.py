"""The stored files of `age` and `unmix`, made from synthetic cores by format version 1."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pollen_lab.palaeo.age.model import read_age_model
from pollen_lab.palaeo.mixture.references import read_references

V1 = Path(__file__).parent / "v1"


def test_an_age_model_opens_and_gives_the_ages_written_with_it():
    model, written = read_age_model(V1 / "ages"), pd.read_csv(V1 / "ages/ages.csv")
    depths = written["depth"].to_numpy()
    pd.testing.assert_frame_equal(model.summary(depths), written, atol=0.011)
    assert len(model.knot_ages) > 1 and np.isnan(model.years_per_cm(np.array([145.0]))).all()  # in its slump


def test_reference_sizes_open():
    references = read_references(V1 / "references.csv", "width")
    assert references.medium == "silicone oil" and references.table["group"][0] == "dwarf birch"
    assert references.model("area").means == pytest.approx([311.7, 372, 478.6])
