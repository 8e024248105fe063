"""findings/ holds made-up findings of four frames: in an npz file, a safetensors file, and two in a batch."""

from pathlib import Path

import numpy as np

from pollen_lab.counting.findings import FindingsStore
from pollen_lab.counting.folder import CountFolder
from pollen_lab.counting.scans import Frame, Scan

FOLDER = Path(__file__).parent / "findings"


def test_findings_open_in_every_layout():
    store = FindingsStore(FOLDER, CountFolder(FOLDER).record())
    frames = [Frame(Scan("a", (f"a/{number}.tif",)), (64, 64), 5, None) for number in range(5)]
    files = store.files(frames)
    assert [file.suffix for file in files.values()] == [".npz", ".safetensors", ".batch1", ".batch1"]
    for number, found in enumerate(store.load(files).values()):
        np.testing.assert_array_equal(found.grains.boxes, np.arange(4 * number).reshape(-1, 4))
        np.testing.assert_array_equal(found.grains.taxon_scores, np.full((number, 2), number / 8))
        assert (found.planes.tolist(), found.sharpest_plane) == ([number] * number, number)
        assert (found.appearance.tolist(), found.thumbnail.tobytes()) == ([number] * 7, bytes([number] * 3))
