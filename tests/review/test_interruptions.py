"""The server is killed, or the disk fills up, while edits come in."""

import random
import sys
import threading
from collections import Counter
from contextlib import contextmanager, suppress

import httpx
import pandas as pd
import pytest

resource = pytest.importorskip("resource")

TAXA = ["Pinus", "Betula", "Salix", "Indeterminate"]


class Expert:
    """Makes random edits, and keeps its own account: each counted grain's taxon, by image and box."""

    def __init__(self):
        self.chance, self.drawn = random.Random(0), 0

    def look(self, client):
        """What a page that is opened now shows."""
        self.client, self.key = client, client.get("/api/overview").json()["key"]
        seen = [client.get(f"/api/fields/{number}", params={"key": self.key}).json()["seen"] for number in range(3)]
        self.grains = {one["grain"]["id"]: one["grain"] for field in seen for one in field}
        self.images = [field[0]["grain"]["image"] for field in seen]
        return {place(grain): grain["taxon"] for grain in self.grains.values() if grain["state"] != "rejected"}

    def plan(self, account):
        """An edit, and the account as it would be after it."""
        action, taxon = self.chance.choice(["rename", "rename", "reject", "draw"]), self.chance.choice(TAXA)
        if action == "draw":
            self.drawn += 1
            (y, x), field = divmod(self.drawn, 70), self.chance.randrange(3)
            box = [4 * x, 4 * y, 4 * x + 4, 4 * y + 4]
            edit = {"action": action, "field": field, "box": box, "taxon": taxon}
            return edit, account | {(self.images[field], *box): taxon}
        grains = self.chance.sample(list(self.grains.values()), 3)
        edit = {"action": action, "grains": {grain["id"]: grain["version"] for grain in grains}, "taxon": taxon}
        after = account | dict.fromkeys(map(place, grains), taxon if action == "rename" else None)
        return edit, {where: taxon for where, taxon in after.items() if taxon}

    def send(self, edit):
        response = self.client.post("/api/edits", params={"key": self.key}, json=edit)
        self.grains |= response.json().get("changed", {})
        return response.status_code


def place(grain):
    return grain["image"], *grain["box"]


def tally(account):
    return Counter((image.split("/")[0], taxon) for (image, *_), taxon in account.items())


def in_counts(folder):
    table = pd.read_csv(folder / "counts.csv", index_col="sample", dtype=dict.fromkeys(TAXA, int))
    assert table.index.tolist() == ["2 cm", "10 cm"] and table.columns[-1] == "Indeterminate"
    return +Counter(table.stack().to_dict())


def in_grains(folder):
    return {(g.image, g.x1, g.y1, g.x2, g.y2): g.taxon for g in pd.read_csv(folder / "grains.csv").itertuples()}


@pytest.mark.slow
def test_killed_again_and_again(start_server, counted):
    """Only the edit that was under way may go either way, and then wholly."""
    expert, moments, saved = Expert(), random.Random(1), 0
    answers, possible = (counted / "grains.csv").read_bytes(), [in_grains(counted)]
    for longest_wait in (0.03, 0.06, 0.1, *[0.8] * 5, None):
        server, address, _ = start_server()
        with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
            account = expert.look(client)
            assert account in possible
            assert (in_counts(counted), in_grains(counted)) == (tally(account), account)
            assert client.get("/api/overview").json()["notices"] == []
            if longest_wait is None:
                break
            threading.Timer(moments.uniform(0, longest_wait), server.kill).start()
            with suppress(httpx.TransportError):
                while True:
                    edit, after = expert.plan(account)
                    assert expert.send(edit) == 200
                    account, saved = after, saved + 1
                    stale = {"action": "reject", "grains": dict.fromkeys(expert.grains, 0)}
                    assert expert.send(stale) == 409
        server.wait()
        possible = [account, after]
        assert in_counts(counted) in map(tally, possible) and in_grains(counted) in possible
    assert saved > 0 and (counted / "grains_model.csv").read_bytes() == answers
    assert not list(counted.glob("*edited*"))


@contextmanager
def room_for(size):
    """A limit on each file's size makes writes stop part-way, as a full disk does."""
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def test_the_disk_fills_up(review, counted, monkeypatch):
    """The sizes stop the model's copies, the new tables, SQLite's journal and its database in turn."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # some Pythons would keep a module's cut-off bytecode
    expert, statuses, answers = Expert(), [], (counted / "grains.csv").read_bytes()
    account = in_grains(counted)
    for sizes in ([0, 100, 500], [3000, 12_000, 10**9, 20, 500, 22_000], [10**9, 24_000, 10**9, 22_000]):
        with review(counted) as tab:
            assert expert.look(tab.client) == account
            assert (in_counts(counted), tab.get("overview")["notices"]) == (tally(account), [])
            for size in sizes:
                edit, after = expert.plan(account)
                with room_for(size):
                    statuses.append(expert.send(edit))
                account = after if statuses[-1] == 200 else account
                assert expert.look(tab.client) == in_grains(counted) == account
                assert in_counts(counted) == tally(account)
    with review(counted) as tab:
        assert (expert.look(tab.client), in_counts(counted)) == (account, tally(account))
    assert statuses[:6] == [500] * 5 + [200] and set(statuses) == {200, 500}
    assert (counted / "grains_model.csv").read_bytes() == answers
    assert not [*counted.glob("*edited*"), *counted.glob(".partial*")]
