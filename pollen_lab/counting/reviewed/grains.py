"""A grain as it stands: the model's answer, under the expert's decision if there is one."""

from typing import NamedTuple

from pollen_lab.counting.reviewed.decisions import Box, Decision, State
from pollen_lab.counting.reviewed.origin import Answer
from pollen_lab.inference.predictor import EDGE_PX


class Grain(NamedTuple):
    id: str
    image: str
    box: Box
    taxon: str
    plane: int
    state: State
    answer: Answer | None  # None for a grain that only the expert has seen
    decision: Decision | None

    @property
    def counted(self) -> bool:
        return self.state != State.REJECTED

    @property
    def version(self) -> int:
        return self.decision.edit if self.decision else 0

    @property
    def outline(self) -> bool | None:
        return self.decision.outline if self.decision else None

    @property
    def crop(self) -> str:
        """The count's crop, as long as it shows this box."""
        return (
            self.answer.crop if self.answer and (self.answer.image, self.answer.box) == (self.image, self.box) else ""
        )

    @property
    def verdict(self) -> str:
        if self.state != State.CHECKED:
            return "" if self.counted else "rejected"
        return "drawn" if not self.answer else "confirmed" if self.taxon == self.answer.taxon else "renamed"


def is_cut(grain: Grain, image_size: tuple[int, int]) -> bool:
    """Whether it touches the image's edge."""
    x1, y1, x2, y2 = grain.box
    return min(x1, y1, image_size[0] - x2, image_size[1] - y2) < EDGE_PX


def grain_id(decision: Decision) -> str:
    return decision.replaces or f"r{decision.subject}"


def undecided(answer: Answer) -> Grain:
    return Grain(answer.id, answer.image, answer.box, answer.taxon, answer.plane, State.OPEN, answer, None)


def decided(decision: Decision, answer: Answer | None) -> Grain | None:
    """None for a drawn grain that was taken back."""
    if decision.state == State.OPEN:
        if not answer:
            return None
        grain = undecided(answer)._replace(decision=decision)
        return grain._replace(image=decision.image, box=decision.box) if decision.moved else grain
    place = (decision.image, decision.box)
    return Grain(grain_id(decision), *place, decision.taxon, decision.plane, decision.state, answer, decision)
