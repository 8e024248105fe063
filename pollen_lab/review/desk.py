"""One open review: the ledger, and all that the page needs around it."""

import hashlib
import logging
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pollen_lab.core.errors import UserError
from pollen_lab.core.tables import write_table
from pollen_lab.counting import Count
from pollen_lab.counting.folder import REPORT_FILE
from pollen_lab.counting.reviewed.ledger import Ledger
from pollen_lab.counting.scans import RECORD_FILE
from pollen_lab.morphometry.folder import MeasureFolder
from pollen_lab.reports.count_report import write_count_report
from pollen_lab.review.audit import AUDIT_FILE, draw_audit, last_audit
from pollen_lab.review.editing import Editor
from pollen_lab.review.exporting import Export, Exported
from pollen_lab.review.fields import Fields
from pollen_lab.review.pictures import Pictures
from pollen_lab.review.shelves import Shelves
from pollen_lab.review.sizes import Sizes

if TYPE_CHECKING:
    from pollen_lab.review.heat import HeatMaps

log = logging.getLogger(__name__)

PAUSE_SECONDS = 10  # without an edit, after which the summaries are written


class Desk:
    """Whoever reads or changes the grains holds `lock`."""

    def __init__(self, ledger: Ledger, measured: Sequence[MeasureFolder] = ()) -> None:
        self.ledger, self.origin, self.lock = ledger, ledger.origin, threading.RLock()
        self.shelves, self.fields, self.pictures = Shelves(ledger), Fields(ledger), Pictures(ledger.origin)
        self.editor, self.audit = Editor(ledger, self.fields), last_audit(ledger)
        self.sizes = [Sizes(folder, ledger) for folder in measured]
        self.folder = self.origin.folder.path
        # Ids mean the same to any page that has this key, also after the server's restart.
        self.key = hashlib.sha256(f"{self.folder} {self.origin.fingerprint}".encode()).hexdigest()[:16]
        self._pause: threading.Timer | None = None
        self._closed = False
        self._await_pause()

    @cached_property
    def heat_maps(self) -> "HeatMaps":
        if not self.origin.model:
            raise UserError("These grains come from no model, so there is no Grad-CAM.")
        from pollen_lab.review.heat import HeatMaps

        return HeatMaps(self.origin.model, self.pictures)

    @contextmanager
    def editing(self) -> Iterator[Editor]:
        """A summary is too slow to write at each edit, so it is absent until the next pause: never out of date."""
        with self.lock:
            try:
                if self.audit:
                    (self.folder / AUDIT_FILE).unlink(missing_ok=True)
            except PermissionError as error:  # Excel has it open, on Windows
                self.ledger.publisher.out_of_date(AUDIT_FILE, error)
            self._await_pause()
            yield self.editor

    def new_audit(self, per_taxon: int, sample: str | None) -> None:
        with self.editing():
            self.audit = draw_audit(self.ledger, per_taxon, sample)

    def export(self, out: Path) -> Exported:
        out, is_one_file = out.resolve(), ["/" in image for image in self.origin.images] == [False]
        if out.is_relative_to(self.origin.scans) and not out.is_relative_to(self.folder) and not is_one_file:
            raise UserError(f"{out} lies among the scans. Name a folder elsewhere.")
        with self.lock:
            export = Export(self.ledger, self.fields, self.pictures)
        return export.write(out)

    def close(self) -> None:
        with self.lock:
            if self._pause:
                self._pause.cancel()
            self._write_summaries()
            self._closed = True

    def _await_pause(self) -> None:
        if self._pause:
            self._pause.cancel()
        self._pause = threading.Timer(PAUSE_SECONDS, self._write_summaries)
        self._pause.daemon = True
        self._pause.start()

    def _write_summaries(self) -> None:
        with self.lock:
            if self._closed:
                return
            try:
                if self.ledger.publisher.stale:
                    self.ledger.publish()
                for sizes in self.sizes:
                    sizes.catch_up()
                if self.audit:
                    write_table(self.folder / AUDIT_FILE, self.audit.precision(self.ledger))
                    self.ledger.publisher.up_to_date(AUDIT_FILE)
                if (self.folder / RECORD_FILE).is_file() and not (self.folder / REPORT_FILE).exists():
                    record = self.origin.folder.record()
                    if record.settings.pictures and self.origin.folder.reviewed:
                        write_count_report(Count(self.folder, record))
            except (OSError, sqlite3.Error, UserError, KeyError, ValueError) as error:  # a full disk, or edited tables
                log.warning("The summary of %s could not be written: %s", self.folder, error)
