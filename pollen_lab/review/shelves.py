"""The gallery's index. A page costs a binary search, however many grains there are."""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Iterable, Sequence

from pollen_lab.counting.reviewed.decisions import State
from pollen_lab.counting.reviewed.grains import Grain
from pollen_lab.counting.reviewed.ledger import Change, Ledger

Shelf = tuple[State, str | None, str | None]  # with the sample and the taxon; None for all
Rank = tuple[float, str]


def rank(grain: Grain) -> Rank:
    """The most doubtful first: those whose best taxon leads the runner-up by least."""
    return (round(grain.answer.score - grain.answer.runner_up_score, 4) if grain.answer else 1.0), grain.id


class Shelves:
    def __init__(self, ledger: Ledger) -> None:
        self._images = ledger.origin.images
        self._shelves: dict[Shelf, list[Rank]] = defaultdict(list)
        for place in sorted(map(rank, ledger.grains.values())):
            for shelf in self._holding(ledger.grains[place[1]]):
                shelf.append(place)
        ledger.watchers.append(self._follow)

    def page(self, shelf: Shelf, after: Rank | None, size: int) -> list[Rank]:
        ranks = self._shelves.get(shelf, [])
        start = bisect_right(ranks, after) if after else 0
        return ranks[start : start + size]

    def tallies(self) -> list[tuple[State, str, str, int]]:
        return [
            (state, sample, taxon, len(ranks))
            for (state, sample, taxon), ranks in self._shelves.items()
            if ranks and sample is not None and taxon is not None
        ]

    def _follow(self, changes: Sequence[Change]) -> None:
        for old, new in changes:
            if old:
                for shelf in self._holding(old):
                    del shelf[bisect_left(shelf, rank(old))]
            if new:
                for shelf in self._holding(new):
                    insort(shelf, rank(new))

    def _holding(self, grain: Grain) -> Iterable[list[Rank]]:
        samples = (None, self._images[grain.image].scan.sample)
        return [self._shelves[grain.state, sample, taxon] for sample in samples for taxon in (None, grain.taxon)]
