"""The grains of a count as they stand, and the one way to change them."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from pollen_lab.counting.folder import REVIEW_FILE
from pollen_lab.counting.reviewed.carrying import Carrier, new_subject
from pollen_lab.counting.reviewed.decisions import About, Box, Decision, DecisionLog, State
from pollen_lab.counting.reviewed.grains import Grain, decided, grain_id, undecided
from pollen_lab.counting.reviewed.layout import Layout
from pollen_lab.counting.reviewed.origin import Origin
from pollen_lab.counting.reviewed.publishing import WRITTEN, Publisher
from pollen_lab.counting.reviewed.rendering import ReviewedTables

log = logging.getLogger(__name__)

CARRIED = "carried"  # the action of bringing decisions over from another count

Change = tuple[Grain | None, Grain | None]


class Ledger:
    """The caller holds the folder's lock. Opening one brings the tables up to date with the decisions."""

    def __init__(self, origin: Origin) -> None:
        self.origin, self.layout, self.tables = origin, Layout(origin), ReviewedTables(origin)
        self.grains = {name: undecided(answer) for name, answer in origin.answers.items()}
        self.fields: dict[tuple[str, Box], Decision] = {}
        self.standing: dict[str, Decision] = {}  # by subject
        self.watchers: list[Callable[[Sequence[Change]], None]] = []
        for grain in self.grains.values():
            self.tables.change(None, grain)
        self.log = DecisionLog(origin.folder.path / REVIEW_FILE)
        latest = self.log.latest()
        ours = [decision for decision in latest if decision.count == origin.fingerprint]
        self._tabulate(changes := self._changes(ours))
        self._adopt(ours, changes)
        self.publisher = Publisher(origin.folder, self.log.facts(WRITTEN), self.tables.contents())
        self.carry([decision for decision in latest if decision.count != origin.fingerprint])
        if self.publisher.stale or (ours and not origin.folder.reviewed):
            self.publish()

    def close(self) -> None:
        self.log.close()

    def publish(self) -> None:
        with self.publisher.replacing(self.tables.contents()) as stamps:
            self.log.add_facts(stamps)

    def draft(self, about: About, image: str, box: Box, plane: int = 0, replaces: str = "") -> Decision:
        """A new subject, of which nothing is said yet."""
        place = (self.origin.fingerprint, replaces, image, self.origin.image_key(image), plane)
        return Decision(new_subject(), about, *place, State.OPEN, "", False, None, 0, 0, box)

    def decide(self, action: str, decisions: Sequence[Decision]) -> None:
        """When this returns, the decisions are in the log and in the tables. When it raises, in neither."""
        now = time.time()
        self._record(action, [replace(decision, time=now) for decision in decisions])

    def carry(self, decisions: Sequence[Decision]) -> None:
        """Takes in decisions that were made on another count of these images."""
        if not decisions:
            return
        carrier = Carrier(self.origin, self.layout, self.grains, self.standing.values())
        if carried := carrier.carried(decisions):
            self._record(CARRIED, carried)
            log.info("%s earlier decision(s) apply to this count.", f"{len(carried):,}")
        if carrier.homeless:
            message = "earlier decision(s) are on images that are not among these scans. They stay on record."
            self.publisher.notice("homeless", f"{carrier.homeless:,} {message}")

    def _record(self, action: str, decisions: Sequence[Decision]) -> None:
        decisions = [replace(decision, edit=self.log.last_edit + 1) for decision in decisions]
        self._tabulate(changes := self._changes(decisions))
        try:
            with self.publisher.replacing(self.tables.contents()) as stamps:
                self.log.append(action, decisions, stamps)
        except Exception:
            self._tabulate([(new, old) for old, new in changes])
            raise
        self._adopt(decisions, changes)
        for watcher in self.watchers:
            watcher(changes)

    def _changes(self, decisions: Sequence[Decision]) -> list[Change]:
        return [
            (self.grains.get(grain_id(decision)), decided(decision, self.origin.answers.get(decision.replaces)))
            for decision in decisions
            if decision.about == About.GRAIN
        ]

    def _tabulate(self, changes: Sequence[Change]) -> None:
        for old, new in changes:
            self.tables.change(old, new)

    def _adopt(self, decisions: Sequence[Decision], changes: Sequence[Change]) -> None:
        self.standing |= {decision.subject: decision for decision in decisions}
        self.fields |= {(one.image, one.box): one for one in decisions if one.about == About.FIELD}
        for old, new in changes:
            if new:
                self.grains[new.id] = new
            elif old:
                del self.grains[old.id]
