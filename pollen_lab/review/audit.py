"""The model's precision for each taxon, from grains drawn at random among all that it gave that name."""

import itertools
import random
import secrets
from collections import defaultdict
from dataclasses import asdict, dataclass

import pandas as pd
from scipy.special import betaincinv

from pollen_lab.core.errors import UserError
from pollen_lab.counting.naming import INDETERMINATE
from pollen_lab.counting.reviewed.decisions import State
from pollen_lab.counting.reviewed.ledger import Ledger

AUDIT_FILE = "audit.csv"
_TOPIC = "audit"
_COLUMNS = ["taxon", "named", "drawn", "judged", "right", "precision", "lo95", "hi95"]


@dataclass(frozen=True)
class Audit:
    count: str
    seed: int
    sample: str | None  # None for all
    named: dict[str, int]  # the grains that each taxon's were drawn from
    drawn: dict[str, list[str]]  # in the order of the draw

    def queue(self) -> list[str]:
        """The taxa in turn, so that an audit cut short says something of each."""
        return [name for turn in itertools.zip_longest(*self.drawn.values()) for name in turn if name]

    def precision(self, ledger: Ledger) -> pd.DataFrame:
        """Only up to each taxon's first unjudged grain. Those judged beyond it were picked, by doubt or by ease."""
        rows = []
        for taxon, names in self.drawn.items():
            judged = list(
                itertools.takewhile(lambda grain: grain.state != State.OPEN, map(ledger.grains.__getitem__, names))
            )
            right = sum(grain.counted and grain.taxon == taxon for grain in judged)
            figures = (right / len(judged), *exact_interval(right, len(judged))) if judged else (None,) * 3
            rows.append((taxon, self.named[taxon], len(names), len(judged), right, *figures))
        return pd.DataFrame(rows, columns=_COLUMNS).astype(dict.fromkeys(_COLUMNS[-3:], float)).round(4)


def exact_interval(right: int, judged: int) -> tuple[float, float]:
    """Clopper and Pearson's, at 95%."""
    wrong = judged - right
    return betaincinv(right, wrong + 1, 0.025) if right else 0.0, betaincinv(right + 1, wrong, 0.975) if wrong else 1.0


def draw_audit(ledger: Ledger, per_taxon: int, sample: str | None, seed: int | None = None) -> Audit:
    """From the model's answers, whatever has been decided since."""
    origin, named = ledger.origin, defaultdict(list)
    for answer in origin.answers.values():
        if answer.taxon != INDETERMINATE and sample in (None, origin.images[answer.image].scan.sample):
            named[answer.taxon].append(answer.id)
    if not named:
        raise UserError("The model has named no grains here, so there is nothing to audit.")
    seed = secrets.randbelow(10**6) if seed is None else seed
    rng = random.Random(seed)
    drawn = {taxon: rng.sample(names, min(per_taxon, len(names))) for taxon, names in sorted(named.items())}
    audit = Audit(origin.fingerprint, seed, sample, {taxon: len(names) for taxon, names in named.items()}, drawn)
    ledger.log.add_facts([(_TOPIC, asdict(audit))])
    return audit


def last_audit(ledger: Ledger) -> Audit | None:
    stored = [fact for fact in ledger.log.facts(_TOPIC) if fact["count"] == ledger.origin.fingerprint]
    return Audit(**stored[-1]) if stored else None
