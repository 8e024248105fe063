"""Keeps a measure folder's sizes.csv in step with the decisions on its grains."""

import hashlib
from collections.abc import Sequence
from typing import Any

import pandas as pd

from pollen_lab.core.errors import UserError
from pollen_lab.core.taxa import taxon_key
from pollen_lab.counting.folder import stamp
from pollen_lab.counting.reviewed.decisions import State
from pollen_lab.counting.reviewed.grains import Grain
from pollen_lab.counting.reviewed.ledger import Change, Ledger
from pollen_lab.morphometry.folder import SIZES_FILE, MeasureFolder

_WRITTEN = "sizes written"


class Sizes:
    def __init__(self, folder: MeasureFolder, ledger: Ledger) -> None:
        self._folder, self._ledger, self.taxon = folder, ledger, folder.record().taxon
        self._outlines, self._table = folder.outlines(), folder.sizes()
        self._rows = {name: row for row, name in enumerate(self._table["grain"])}
        self._verdicts = {name: self._verdict(ledger.grains.get(name)) for name in self._rows}
        self._behind, self._stamp = False, (0, 0)
        if ledger.log.last_edit:
            self._write()
        ledger.watchers.append(self._follow)

    def described(self, grain: Grain) -> dict[str, Any] | None:
        if grain.id not in self._outlines or grain.id not in self._rows:
            return None
        row = self._table.iloc[self._rows[grain.id]]
        measures = {name: None if pd.isna(row[name]) else float(row[name]) for name in ("area_um2", "mean_width_um")}
        return {"outline": self._outlines[grain.id].tolist(), "set_aside": row["set_aside"], **measures}

    def _verdict(self, grain: Grain | None) -> bool | None:
        if not grain or not grain.counted:
            return False
        measured_as = self.taxon or (grain.answer.taxon if grain.answer else grain.taxon)
        if grain.state == State.CHECKED and taxon_key(grain.taxon) != taxon_key(measured_as):
            return False
        return grain.outline

    def _follow(self, changes: Sequence[Change]) -> None:
        verdicts = {grain.id: self._verdict(new) for old, new in changes if (grain := new or old)}
        changed = {name: verdict for name, verdict in verdicts.items() if self._verdicts.get(name, verdict) != verdict}
        self._verdicts |= changed
        if changed or self._behind:
            self._write()

    def _write(self) -> None:
        """The decisions are on record by now, so a failure here is told, and made good at the next chance."""
        publisher, file = self._ledger.publisher, self._folder.path / SIZES_FILE
        try:
            if stamp(file) != self._stamp and self._edited_by_hand():
                publisher.keep_copy(file)
            verdicts = {name: verdict for name, verdict in self._verdicts.items() if verdict is not None}
            self._table, self._behind, self._stamp = self._folder.apply_review(verdicts), False, stamp(file)
            self._rows = {name: row for row, name in enumerate(self._table["grain"])}
            self._ledger.log.add_facts([(_WRITTEN, _digest(self._table))])
            publisher.notices.pop(f"stale {file}", None)
        except (OSError, UserError) as error:
            self._behind = True
            publisher.notice(f"stale {file}", f"{file} is OUT OF DATE: {error}")

    def _edited_by_hand(self) -> bool:
        """In the two columns that a review writes. Any other edit stays as it is."""
        sizes = self._folder.sizes()
        reasons = sizes["model_set_aside"]
        the_models = _digest(sizes.assign(set_aside=reasons, suitable=reasons == ""))
        return _digest(sizes) not in (the_models, *self._ledger.log.facts(_WRITTEN))


def _digest(sizes: pd.DataFrame) -> str:
    return hashlib.sha256(sizes[["grain", "suitable", "set_aside"]].to_csv(index=False).encode()).hexdigest()[:16]
