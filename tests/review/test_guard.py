import subprocess
import sys

import pytest

from pollen_lab.core.errors import UserError
from pollen_lab.review.server import listen

FOREIGN = [
    {"Host": "pollen.example"},
    {"Host": "127.0.0.1.example:8765"},
    {"Origin": "http://pollen.example"},
    {"Origin": "http://127.0.0.1:9"},
    {"Origin": "null"},
    {"Sec-Fetch-Site": "cross-site"},
    {"Sec-Fetch-Site": "same-site"},
]


def test_only_the_pages_own_requests_are_answered(review, counted):
    with review(counted) as tab:
        grain, key = tab.grains()[0], {"key": tab.desk.key}
        edit = {"action": "reject", "grains": {grain["id"]: 0}}
        for route in ("/", "/main.js", "/api/overview", "/api/fields/0/picture"):
            own = tab.client.get(route, params=key, headers={"Origin": "http://127.0.0.1:8765"})
            assert own.status_code == 200 and "default-src 'none'" in own.headers["Content-Security-Policy"]
            assert {tab.client.get(route, params=key, headers=one).status_code for one in FOREIGN} == {403}
        for headers in [*FOREIGN, {"Content-Type": "text/plain"}]:
            assert tab.client.post("/api/edits", params=key, json=edit, headers=headers).status_code == 403
        assert tab.get("overview")["edit"] == 0


def test_no_file_is_served_but_the_counts_own_images(review, counted, draw, tmp_path):
    draw.save(tmp_path / "private.jpg", draw.paint([]))
    table = (counted / "grains.csv").read_text(encoding="utf-8")
    (counted / "grains.csv").write_text(table.replace(table.splitlines()[1].split(",")[-1], "../private.jpg"))
    with review(counted) as tab:
        assert tab.fetch("crop", grain=tab.at("2 cm/a.png", 50, 50)["id"]).content == tab.desk.pictures.crop(
            tab.desk.ledger.grains[tab.at("2 cm/a.png", 50, 50)["id"]]._replace(answer=None), None
        )
        refused = [tab.client.get(path) for path in ("/counts.csv", "/%2e%2e/api.py", "/docs", "/openapi.json")]
        refused += [tab.fetch("crop", grain="../private.jpg"), tab.fetch("fields/3/picture"), tab.fetch("fields/-1")]
        assert {response.status_code for response in refused} == {404}
    images = (counted / "images.csv").read_text(encoding="utf-8")
    (counted / "images.csv").write_text(images.replace("10 cm/a.png", "../private.jpg"), encoding="utf-8")
    with pytest.raises(UserError, match="not an image among the scans"), review(counted):
        pass


def test_it_listens_on_loopback_and_names_a_busy_port(cli, counted, capsys):
    with listen(0) as taken:
        host, port = taken.getsockname()
        assert (host, cli("review", counted, "--port", port)) == ("127.0.0.1", 2)
    assert "Give another with --port" in capsys.readouterr().err


def test_mistakes_have_status_2(cli, counted, scans, model, tmp_path):
    for mistake in (["--model", model], ["--from", scans], ["--sizes", scans], ["--scans", model]):
        assert cli("review", counted, "--port", 0, *mistake) == 2
    assert cli("review", counted, "--export", tmp_path / "nothing is checked") == 2
    assert cli("review", tmp_path / "absent", "--port", 0) == 2
    for out in (scans / "review", counted):
        assert cli("review", scans, "--port", 0, "--out", out) == 2


def test_it_starts_without_torch():
    modules = "import sys, pollen_lab.review.opening, pollen_lab.review.server; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", modules]).returncode == 0
