"""Reviews of the disc counts of tests/counting, through the routes that the page uses."""

import re
import runpy
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from pollen_lab.counting import count
from pollen_lab.review.api import build_app
from pollen_lab.review.opening import open_review

_DISCS = runpy.run_path(str(Path(__file__).parents[1] / "counting" / "conftest.py"))
network, model, draw, scans = (_DISCS[name] for name in ("network", "model", "draw", "scans"))


class Tab:
    def __init__(self, desk):
        self.desk = desk
        self.client = TestClient(build_app(desk), "http://127.0.0.1:8765")

    def fetch(self, route, **query):
        return self.client.get(f"/api/{route}", params={"key": self.desk.key, **query})

    def get(self, route, **query):
        return self.fetch(route, **query).raise_for_status().json()

    def post(self, route, **body):
        return self.client.post(f"/api/{route}", params={"key": self.desk.key}, json=body)

    def grains(self, **query):
        return self.get("gallery", **query)["grains"]

    def attempt(self, action, grains=(), **more):
        return self.post("edits", action=action, grains={grain["id"]: grain["version"] for grain in grains}, **more)

    def edit(self, action, grains=(), **more):
        response = self.attempt(action, grains, **more)
        assert response.status_code == 200, response.text
        return response.json()["edit"]

    def field(self, image):
        return self.get(f"fields/{next(field.id for field in self.desk.fields.all if field.image == image)}")

    def at(self, image, x, y):
        """The grain of this image whose box holds the point."""
        own = [one["grain"] for one in self.field(image)["seen"] if one["grain"]["image"] == image]
        return next(one for one in own if one["box"][0] < x < one["box"][2] and one["box"][1] < y < one["box"][3])

    def draw(self, image, box, taxon):
        return self.edit("draw", field=self.field(image)["id"], box=box, taxon=taxon)

    def tick(self, field):
        return self.edit("tick", [one["grain"] for one in field["seen"]], field=field["id"])


@pytest.fixture
def review():
    @contextmanager
    def opened(path, **options):
        with open_review(path, **options) as desk:
            yield Tab(desk)

    return opened


@pytest.fixture
def counted(model, scans, tmp_path):
    return count(model, scans, tmp_path / "counted").folder


@pytest.fixture
def start_server(counted):
    started = []

    def start(port=0):
        command = [sys.executable, "-m", "pollen_lab", "review", counted, "--port", str(port)]
        started.append(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        address = next(found for line in started[-1].stderr if (found := re.search(r"http://\S+:(\d+)/", line)))
        return started[-1], address[0], address[1]

    yield start
    for server in started:
        server.kill()
        server.communicate()


@pytest.fixture
def counts():
    """The lines of a folder's counts.csv."""
    return lambda folder, name="counts.csv": (folder / name).read_text(encoding="utf-8").splitlines()


@pytest.fixture
def overlapping(tmp_path, draw):
    """Two fields that share 80 px, where a Pinus lies. It is at x = 260 in the left one, and 40 in the right."""
    slide = draw.paint([("Betula", 60, 60), ("Pinus", 260, 100), ("Betula", 450, 150)], 520, 200)
    for x in (0, 220):
        draw.save(tmp_path / "slides" / "s" / f"x{x} y0.png", slide[:, x : x + 300])
    return tmp_path / "slides"
