"""What an expert can do. Each edit says which versions of the grains it has seen, so none overrides another unseen."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from pollen_lab.core.detections import box_iou
from pollen_lab.core.errors import UserError
from pollen_lab.core.taxa import taxon_key, tidy_name
from pollen_lab.counting.reviewed.decisions import About, Box, Decision, State
from pollen_lab.counting.reviewed.grains import Grain
from pollen_lab.counting.reviewed.ledger import CARRIED, Ledger
from pollen_lab.inference.sightings import SAME_GRAIN_IOU
from pollen_lab.palaeo.counts.samples import role_of
from pollen_lab.review.fields import Field, Fields

LONGEST_NAME = 80
SMALLEST_BOX_PX = 3

Versions = Mapping[str, int]  # by grain id


class Conflict(UserError):
    """The edit was made on a page that is out of date."""


@dataclass(frozen=True)
class Editor:
    ledger: Ledger
    fields: Fields

    def confirm(self, seen: Versions) -> None:
        self.ledger.decide("confirm", [self._named(grain, grain.taxon) for grain in self._current(seen)])

    def rename(self, seen: Versions, name: str) -> None:
        taxon = self._taxon(name)
        self.ledger.decide("rename", [self._named(grain, taxon) for grain in self._current(seen)])

    def reject(self, seen: Versions) -> None:
        named = [self._named(grain, grain.taxon) for grain in self._current(seen)]
        self.ledger.decide("reject", [replace(decision, state=State.REJECTED) for decision in named])

    def judge_outlines(self, seen: Versions, good: bool) -> None:
        self.ledger.decide("outline", [replace(self._about(grain), outline=good) for grain in self._current(seen)])

    def move(self, seen: Versions, box: Box) -> None:
        (grain,) = self._current(seen)
        self.ledger.decide("move", [replace(self._about(grain), box=self._inside(grain.image, box), moved=True)])

    def draw(self, field: Field, box: Box, name: str, plane: int) -> None:
        box, taxon = self._inside(field.image, box), self._taxon(name)
        if not 0 <= plane < self.ledger.origin.images[field.image].planes:
            raise UserError(f"{field.image} has no plane {plane}.")
        for grain, shown in self.fields.in_view(field, self.ledger.layout.neighbours(field.image)):
            visible = np.clip([shown], field.view[:2] * 2, field.view[2:] * 2)
            if grain.counted and box_iou(np.array([box]), visible)[0, 0] >= SAME_GRAIN_IOU:
                raise Conflict(f"This grain is counted already, as {grain.taxon} in {grain.image}.")
        draft = self.ledger.draft(About.GRAIN, field.image, box, plane)
        self.ledger.decide("draw", [replace(draft, state=State.CHECKED, taxon=taxon)])

    def tick(self, field: Field, seen: Versions) -> None:
        """Confirms every grain that shows in the field, and records that none is missing."""
        shown = [grain for grain, _ in self.fields.belonging(field, self.ledger.layout.neighbours(field.image))]
        if any(seen.get(grain.id) != grain.version for grain in shown):
            raise Conflict("This field has changed in another tab. Look at it again.")
        confirmed = [self._named(grain, grain.taxon) for grain in shown if grain.state == State.OPEN]
        self.ledger.decide("check field", [*confirmed, replace(self._about_field(field), state=State.CHECKED)])

    def untick(self, field: Field) -> None:
        self.ledger.decide("reopen field", [replace(self._about_field(field), state=State.OPEN)])

    def undo(self, edit: int) -> None:
        """By a further edit, which can be undone in turn."""
        log, standing = self.ledger.log, self.ledger.standing
        if log.action(edit) in (None, CARRIED):
            raise UserError("There is no such edit to undo.")
        decisions = log.of_edit(edit)
        if not all(one.subject in standing and one.says_the_same(standing[one.subject]) for one in decisions):
            raise Conflict("These grains have since been changed in another tab, or counted again.")
        unsaid = [replace(one, state=State.OPEN, taxon="", moved=False, outline=None) for one in decisions]
        self.ledger.decide("undo", [log.before(one) or one for one in unsaid])

    def _current(self, seen: Versions) -> list[Grain]:
        grains = [self.ledger.grains.get(name) for name in seen]
        current = [grain for grain in grains if grain and grain.version == seen[grain.id]]
        if len(current) < len(seen):
            raise Conflict(f"{len(seen) - len(current)} of these grains changed in another tab. Look at them again.")
        return current

    def _about(self, grain: Grain) -> Decision:
        """What is held of the grain so far."""
        draft = self.ledger.draft(About.GRAIN, grain.image, grain.box, grain.plane, grain.id)
        if not grain.decision:
            return draft
        return replace(grain.decision, image=grain.image, image_key=draft.image_key, box=grain.box, plane=grain.plane)

    def _about_field(self, field: Field) -> Decision:
        earlier = self.ledger.fields.get((field.image, field.region))
        return earlier or self.ledger.draft(About.FIELD, field.image, field.region)

    def _named(self, grain: Grain, taxon: str) -> Decision:
        return replace(self._about(grain), state=State.CHECKED, taxon=taxon)

    def _taxon(self, name: str) -> str:
        """A known taxon in its own spelling, or a new one that `diagram` will take for a taxon."""
        name = tidy_name(name)
        if known := next((taxon for taxon in self.ledger.tables.taxa if taxon_key(taxon) == taxon_key(name)), None):
            return known
        if len(name) > LONGEST_NAME or not name.isprintable() or not any(map(str.isalpha, name)):
            raise UserError(f"A taxon's name needs a letter, and at most {LONGEST_NAME} printable characters.")
        if role_of(name) or taxon_key(name) in map(taxon_key, self.ledger.origin.samples.columns):
            raise UserError(f"'{name}' would be read as a column about samples in counts.csv. Choose another name.")
        return name

    def _inside(self, image: str, box: Box) -> Box:
        corners = np.sort(np.reshape(box, (2, 2)), axis=0).clip(0, self.ledger.origin.images[image].size).round(1)
        if np.ptp(corners, axis=0).min() < SMALLEST_BOX_PX:
            raise UserError(f"A box must lie in the image, and be at least {SMALLEST_BOX_PX} pixels across.")
        x1, y1, x2, y2 = corners.ravel().astype(float).tolist()
        return x1, y1, x2, y2
