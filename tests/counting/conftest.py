"""Counting without torch: grains are coloured discs, and the network finds them by their colour."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import Image

from pollen_lab.inference.card import ModelCard, read_card, write_card
from pollen_lab.inference.framing import Framing
from pollen_lab.inference.predictor import Predictor

TAXA = ["Pinus", "Betula"]
# For each kind of disc, its colour and the network's scores.
KINDS = {
    "Pinus": ((200, 30, 30), (0.9, 0.02)),
    "Betula": ((30, 200, 30), (0.05, 0.8)),
    "doubtful": ((30, 30, 200), (0.3, 0.25)),
    "debris": ((30, 30, 30), (0.2, 0.01)),
}


class DiscFinder:
    name, size_multiple = "discs", 32

    def __init__(self):
        self.calls, self.runtimes = 0, []

    def __call__(self, tiles):
        self.calls += 1
        boxes, scores = np.zeros((len(tiles), 200, 4), np.float32), np.zeros((len(tiles), 200, 2), np.float32)
        for index, tile in enumerate(tiles):
            found = [
                ((x, y, x + w, y + h), score)
                for colour, score in KINDS.values()
                for x, y, w, h, area in cv2.connectedComponentsWithStats(
                    cv2.inRange(tile, np.subtract(colour, 50.0), np.add(colour, 50.0))
                )[2][1:]
                if area > 8
            ]
            for row, (box, score) in enumerate(found):
                boxes[index, row], scores[index, row] = box, score
        return boxes, scores


@pytest.fixture
def network(monkeypatch):
    finder = DiscFinder()

    def open_predictor(path, runtime, **_):
        finder.runtimes.append(runtime)
        return Predictor(finder, read_card(path).framing)

    monkeypatch.setattr("pollen_lab.counting.searching.open_predictor", open_predictor)
    return finder


@pytest.fixture
def model(tmp_path, network):
    framing = Framing(scale=1, window=64, tile=256, overlap=64)
    card = ModelCard(model={}, taxa=TAXA, framing=framing, threshold=0.4, um_per_px=0.5, synthetic=True)
    write_card(tmp_path / "model", card)
    return tmp_path / "model"


def paint(discs, width=300, height=200, seed=0, radius=14):
    """Discs of (kind, x, y) on mottled glass."""
    mottle = np.random.default_rng(seed).integers(190, 235, (height // 6 + 1, width // 6 + 1), np.uint8)
    picture = cv2.cvtColor(cv2.resize(mottle, (width, height)), cv2.COLOR_GRAY2RGB)
    for kind, x, y in discs:
        cv2.circle(picture, (int(x), int(y)), radius, KINDS[kind][0], -1)
    return picture


def scatter(width, height, seed=0, spacing=47):
    rng = np.random.default_rng(seed)
    spots = [(x, y) for x in range(25, width - 22, spacing) for y in range(25, height - 22, spacing)]
    return [(rng.choice(TAXA), *(spot + rng.integers(-6, 7, 2))) for spot in spots if rng.random() < 0.7]


def save(path, picture, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(picture).save(path, **options)
    return path


@pytest.fixture
def draw():
    return SimpleNamespace(paint=paint, scatter=scatter, save=save)


@pytest.fixture
def scans(tmp_path):
    """Two samples: 3 Pinus and 1 Betula in `2 cm`; 1 Betula, a doubtful grain and debris in `10 cm`."""
    root = tmp_path / "scans"
    save(root / "2 cm" / "a.png", paint([("Pinus", 50, 50), ("Pinus", 150, 120), ("Betula", 250, 60)]))
    save(root / "2 cm" / "b (é).PNG", paint([("Pinus", 90, 90)], seed=1))
    save(root / "10 cm" / "a.png", paint([("Betula", 60, 60), ("doubtful", 160, 60), ("debris", 160, 150)], seed=2))
    return root
