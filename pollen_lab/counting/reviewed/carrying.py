"""Finds again, in a new count, the grains on which decisions were made: by image and box, as ids mean nothing there."""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from pollen_lab.core.detections import box_areas, box_intersection, box_iou
from pollen_lab.counting.reviewed.decisions import About, Decision, State
from pollen_lab.counting.reviewed.grains import Grain
from pollen_lab.counting.reviewed.layout import Layout
from pollen_lab.counting.reviewed.origin import Origin
from pollen_lab.inference.sightings import SAME_GRAIN_IOU

INSIDE = 0.6  # this share of the smaller box makes a fragment, or a box that the expert had to mend, the same grain


class Carrier:
    def __init__(self, origin: Origin, layout: Layout, grains: Mapping[str, Grain], standing: Iterable[Decision]):
        """`standing` are the decisions that already apply to this count."""
        self._origin, self._layout = origin, layout
        self._standing = {decision.subject: decision for decision in standing}
        self._grains: dict[str, list[Grain]] = defaultdict(list)
        for grain in grains.values():
            self._grains[grain.image].append(grain)
        self._boxes = cache(lambda image: np.reshape([grain.box for grain in self._grains[image]], (-1, 4)))
        self._key = cache(origin.image_key)
        self.homeless = 0  # decisions whose image is not among these scans

    def carried(self, decisions: Sequence[Decision]) -> list[Decision]:
        """The decisions as they apply to this count. Where one was made here too, the later one holds."""
        located = [
            replace(decision, image=image, count=self._origin.fingerprint)
            for decision in decisions
            if (image := self._image_of(decision))
        ]
        self.homeless = len(decisions) - len(located)
        fields = {(one.image, one.box): one for one in self._standing.values() if one.about == About.FIELD}
        new = [one for one in located if one.about == About.GRAIN and one.subject not in self._standing]
        matches = self._matches(new, {one.subject for one in located})
        carried = []
        for decision in located:
            grain = matches.get(decision.subject)
            here = self._standing.get(decision.subject) or (
                grain.decision if grain else fields.get((decision.image, decision.box))
            )
            if not here:
                carried.append(replace(decision, replaces=grain.id if grain else ""))
            elif decision.time > here.time:
                carried.append(replace(decision, subject=here.subject, replaces=here.replaces))
        taken = {decision.replaces for decision in carried}
        return carried + [one for field in carried for one in self._surplus(field, taken)]

    def _image_of(self, decision: Decision) -> str | None:
        name, key = decision.image, decision.image_key
        if name in self._origin.images and (not key or self._key(name) in (key, "")):
            return name
        found = self._images_by_key.get(key, []) if key else []
        return found[0] if len(found) == 1 else None

    @cached_property
    def _images_by_key(self) -> dict[str, list[str]]:
        images = defaultdict(list)
        for image in self._origin.images:
            images[self._key(image)].append(image)
        return images

    def _matches(self, decisions: list[Decision], spoken_for: set[str]) -> dict[str, Grain]:
        """One to one, the most alike first. Another model may count a grain in the neighbouring field instead."""
        matches: dict[str, Grain] = {}
        taken = set()
        for next_door in (False, True):
            left = (decision for decision in decisions if decision.subject not in matches)
            pairs = [(merit, one.subject, grain) for one in left for merit, grain in self._alike(one, next_door)]
            for _, subject, grain in sorted(pairs, key=lambda pair: pair[0], reverse=True):
                free = grain.id not in taken and not (grain.decision and grain.decision.subject in spoken_for)
                if free and subject not in matches:
                    matches[subject] = grain
                    taken.add(grain.id)
        return matches

    def _alike(self, decision: Decision, next_door: bool) -> Iterator[tuple[tuple[bool, float], Grain]]:
        box = np.array(decision.box)
        shifts = self._layout.neighbours(decision.image) if next_door else {decision.image: np.zeros(4)}
        for image, shift in shifts.items():
            boxes = self._boxes(image) + shift
            likeness = box_iou(box[None], boxes)[0]
            same = likeness >= SAME_GRAIN_IOU
            if decision.state != State.REJECTED and (next_door or decision.moved):
                same |= box_intersection(boxes, box) > INSIDE * np.minimum(box_areas(boxes), box_areas(box))
            for index in np.flatnonzero(same):
                yield (decision.state != State.OPEN, likeness[index]), self._grains[image][index]

    def _surplus(self, field: Decision, taken: set[str]) -> Iterator[Decision]:
        """The expert has said that a checked field holds no other grains, so a new model's extra ones are rejected."""
        if (field.about, field.state) != (About.FIELD, State.CHECKED):
            return
        boxes = self._boxes(field.image)
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        for index in np.flatnonzero(((centres >= field.box[:2]) & (centres < field.box[2:])).all(1)):
            grain = self._grains[field.image][index]
            if grain.id not in taken and not grain.decision:
                rejection = replace(field, subject=new_subject(), about=About.GRAIN, state=State.REJECTED)
                yield replace(rejection, replaces=grain.id, box=grain.box, taxon=grain.taxon, plane=grain.plane)


def new_subject() -> str:
    return secrets.token_hex(8)
