"""Keeps a measure folder's sizes.csv in step with the decisions on its grains."""

import hashlib
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from pollen_lab.core.detections import box_intersection
from pollen_lab.core.errors import UserError
from pollen_lab.core.taxa import taxon_key
from pollen_lab.counting.folder import stamp
from pollen_lab.counting.reviewed.grains import Grain, grain_id
from pollen_lab.counting.reviewed.ledger import Change, Ledger
from pollen_lab.morphometry.folder import SIZES_FILE, MeasureFolder

_WRITTEN = "sizes written"
STRAY_OUTLINES = 0.1  # the share that may lie off their grains


def measures_these_grains(folder: MeasureFolder, ledger: Ledger) -> bool:
    """A count that has taken another's place gives the same ids to other grains. The outlines tell."""
    outlines, decided = folder.outlines(), {grain_id(one): one for one in ledger.standing.values()}

    def lies_on_its_grain(name: str) -> bool:
        boxes = [one.box for one in (ledger.origin.answers.get(name), decided.get(name)) if one]
        bounds = np.concatenate([outlines[name].min(0), outlines[name].max(0)])
        return bool(box_intersection(np.reshape(boxes, (-1, 4)), bounds).any())

    return sum(map(lies_on_its_grain, outlines)) >= (1 - STRAY_OUTLINES) * len(outlines)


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
        return grain.outline if taxon_key(grain.taxon) == taxon_key(measured_as) else False

    def _follow(self, changes: Sequence[Change]) -> None:
        verdicts = {grain.id: self._verdict(new) for old, new in changes if (grain := new or old)}
        changed = {name: verdict for name, verdict in verdicts.items() if self._verdicts.get(name, verdict) != verdict}
        self._verdicts |= changed
        if changed or self._behind:
            self._write()

    def catch_up(self) -> None:
        self._follow([])

    def _write(self) -> None:
        """The decisions are on record by now, so a failure here is told, and made good at the next chance."""
        publisher, file = self._ledger.publisher, self._folder.path / SIZES_FILE
        try:
            if stamp(file) != self._stamp and self._edited_by_hand():
                publisher.keep_copy(file)
            verdicts = {name: verdict for name, verdict in self._verdicts.items() if verdict is not None}
            self._table, self._behind, self._stamp = self._folder.apply_review(verdicts), False, stamp(file)
            self._rows = {name: row for row, name in enumerate(self._table["grain"])}
            with suppress(sqlite3.Error):  # at worst, the next start keeps a needless copy
                self._ledger.log.add_facts([(_WRITTEN, _digest(self._table))])
            publisher.up_to_date(str(file))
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
