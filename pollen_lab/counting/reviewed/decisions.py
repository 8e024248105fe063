"""review.sqlite: every decision ever made on a count, in order. Rows are only added."""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Any

from pollen_lab.core.errors import UserError

FORMAT_VERSION = 1
Box = tuple[float, float, float, float]

_SCHEMA = f"""
BEGIN;
CREATE TABLE edits (edit INTEGER PRIMARY KEY, action TEXT NOT NULL);
CREATE TABLE decisions (
    subject TEXT NOT NULL, about TEXT NOT NULL, count TEXT NOT NULL, replaces TEXT NOT NULL,
    image TEXT NOT NULL, image_key TEXT NOT NULL, plane INTEGER NOT NULL,
    state TEXT NOT NULL, taxon TEXT NOT NULL, moved INTEGER NOT NULL, outline INTEGER,
    time REAL NOT NULL, edit INTEGER NOT NULL REFERENCES edits,
    x1 REAL NOT NULL, y1 REAL NOT NULL, x2 REAL NOT NULL, y2 REAL NOT NULL,
    PRIMARY KEY (subject, edit)
);
CREATE INDEX decisions_by_edit ON decisions (edit);
CREATE TRIGGER no_change BEFORE UPDATE ON decisions BEGIN SELECT RAISE(ABORT, 'decisions are only added'); END;
CREATE TRIGGER no_removal BEFORE DELETE ON decisions BEGIN SELECT RAISE(ABORT, 'decisions are only added'); END;
CREATE TABLE facts (topic TEXT NOT NULL, json TEXT NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class State(StrEnum):
    OPEN = "open"  # the model's answer stands, unchecked
    CHECKED = "checked"
    REJECTED = "rejected"


class About(StrEnum):
    GRAIN = "grain"
    FIELD = "field"  # checked means that no grain in the box is missing


@dataclass(frozen=True)
class Decision:
    """All that the expert holds of one grain or field. It supersedes the earlier ones of its `subject`."""

    subject: str  # the same in every count
    about: About
    count: str  # the fingerprint of the count in which `replaces` is an id
    replaces: str  # the model's grain; empty for one that the model does not have
    image: str
    image_key: str  # of the file's content; empty if the scans were not at hand
    plane: int
    state: State
    taxon: str
    moved: bool  # the box is not the model's
    outline: bool | None  # whether its measured outline is good
    time: float
    edit: int
    box: Box

    def says_the_same(self, other: "Decision") -> bool:
        return replace(self, time=other.time, edit=other.edit) == other


class DecisionLog:
    """One thread at a time may use it."""

    def __init__(self, file: Path) -> None:
        self.file, self._database = file, sqlite3.connect(file, check_same_thread=False)
        try:
            (version,) = self._database.execute("PRAGMA user_version").fetchone()
            if not self._database.execute("SELECT 1 FROM sqlite_master").fetchone():
                self._database.executescript(_SCHEMA)
            elif version != FORMAT_VERSION:
                raise UserError(
                    f"{file} has format version {version}; this release reads {FORMAT_VERSION}. Upgrade pollen-lab."
                )
            self._database.execute("PRAGMA synchronous = EXTRA")
            self.last_edit: int = self._database.execute("SELECT max(edit) FROM edits").fetchone()[0] or 0
        except sqlite3.DatabaseError as error:
            raise UserError(f"{file} cannot be opened: {error}. If it is damaged, restore it from a backup.") from error

    def close(self) -> None:
        self._database.close()

    def append(self, action: str, decisions: Sequence[Decision], facts: Iterable[tuple[str, Any]]) -> None:
        """All or nothing, and on disk when it returns. The decisions bear the number after `last_edit`."""
        rows = [(*values, *box) for *values, box in map(astuple, decisions)]
        with self._database:
            self._database.execute("INSERT INTO edits VALUES (?, ?)", (self.last_edit + 1, action))
            self._database.executemany(f"INSERT INTO decisions VALUES ({', '.join('?' * 17)})", rows)
            self._insert_facts(facts)
        self.last_edit += 1

    def latest(self) -> list[Decision]:
        """Each subject's last decision, the oldest first."""
        return list({decision.subject: decision for decision in self.since(0)}.values())

    def since(self, edit: int) -> list[Decision]:
        return self._select("edit > ? ORDER BY edit, rowid", edit)

    def of_edit(self, edit: int) -> list[Decision]:
        return self._select("edit = ?", edit)

    def action(self, edit: int) -> str | None:
        row = self._database.execute("SELECT action FROM edits WHERE edit = ?", (edit,)).fetchone()
        return row and row[0]

    def before(self, decision: Decision) -> Decision | None:
        earlier = self._select("subject = ? AND edit < ? ORDER BY edit DESC LIMIT 1", decision.subject, decision.edit)
        return earlier[0] if earlier else None

    def facts(self, topic: str) -> list[Any]:
        rows = self._database.execute("SELECT json FROM facts WHERE topic = ? ORDER BY rowid", (topic,))
        return [json.loads(text) for (text,) in rows]

    def add_facts(self, facts: Iterable[tuple[str, Any]]) -> None:
        with self._database:
            self._insert_facts(facts)

    def _insert_facts(self, facts: Iterable[tuple[str, Any]]) -> None:
        self._database.executemany("INSERT INTO facts VALUES (?, ?)", [(topic, json.dumps(v)) for topic, v in facts])

    def _select(self, condition: str, *values: object) -> list[Decision]:
        return [_decision(*row) for row in self._database.execute(f"SELECT * FROM decisions WHERE {condition}", values)]


def _decision(*row: Any) -> Decision:
    subject, about, count, replaces, image, key, plane, state, taxon, moved, outline, time, edit = row[:-4]
    outline = None if outline is None else bool(outline)
    place = (count, replaces, image, key, plane)
    return Decision(subject, About(about), *place, State(state), taxon, bool(moved), outline, time, edit, row[-4:])
