import numpy as np
import pytest


@pytest.fixture(scope="session")
def curve_text():
    """A made-up curve in IntCal's format: radiocarbon ages run 10% behind, with wiggles."""
    years = np.arange(55_000, -1, -20)
    rows = [f"{year},{100 + 0.9 * year + 40 * np.sin(year / 50):.0f},15,0,0" for year in years]
    return "# CAL BP, 14C age,Sigma,Delta 14C,Sigma\n" + "\n".join(rows)


@pytest.fixture
def curves(tmp_path, monkeypatch, curve_text):
    (tmp_path / "IntCal20.14C").write_text(curve_text)
    monkeypatch.setenv("POLLEN_LAB_CURVES", str(tmp_path))
