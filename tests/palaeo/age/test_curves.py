import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from pollen_lab.core.errors import UserError
from pollen_lab.palaeo.age import curves as module
from pollen_lab.palaeo.age.curves import YEARS, load_curve


@pytest.fixture
def site(tmp_path, monkeypatch, curve_text):
    """A local stand-in for the IntCal site, which has every curve but Marine20. Gives the paths asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(404 if "marine" in self.path else 200)
            self.end_headers()
            self.wfile.write(curve_text.encode())

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.delenv("POLLEN_LAB_CURVES", raising=False)
    monkeypatch.setenv("POLLEN_LAB_CACHE", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(module, "SITE", f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setitem(module.SHA256, "intcal20", hashlib.sha256(curve_text.encode()).hexdigest())
    yield asked
    server.shutdown()
    server.server_close()


def test_a_curve_is_fetched_once(site):
    load_curve("intcal20")
    assert np.interp(0, YEARS, load_curve("intcal20").age) == 100
    assert site == ["/intcal20.14c"]


@pytest.mark.parametrize("name", ["marine20", "shcal20"], ids=["absent", "other content"])
def test_a_failed_fetch_leaves_nothing_and_names_the_remedy(site, tmp_path, name):
    with pytest.raises(UserError, match="POLLEN_LAB_CURVES"):
        load_curve(name)
    assert not list((tmp_path / "curves").iterdir())


def test_the_users_folder_is_the_only_place_looked_in(site, curves, tmp_path, curve_text):
    assert load_curve("intcal20").sd[0] == 15
    with pytest.raises(UserError, match=r"no shcal20\.14c"):
        load_curve("shcal20")
    (tmp_path / "shcal20.14c").write_text(curve_text[: curve_text.index("\n3000,")])
    with pytest.raises(UserError, match="does not reach"):
        load_curve("shcal20")
    assert not site
