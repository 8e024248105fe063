"""A count from start to end."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from pollen_lab.core.errors import validated
from pollen_lab.core.tables.table import as_written
from pollen_lab.counting.cluster import search_on_cluster
from pollen_lab.counting.findings import FindingsStore
from pollen_lab.counting.folder import (
    COUNTS_FILE,
    GRAINS_FILE,
    CountFolder,
    Record,
    Settings,
    digest,
    stamp,
)
from pollen_lab.counting.positions import find_positions
from pollen_lab.counting.progress import with_progress
from pollen_lab.counting.reference import naming_of, read_reference
from pollen_lab.counting.results import Results
from pollen_lab.counting.scans import Frame, Scan, find_scans, frames_of
from pollen_lab.counting.searching import SAMPLE_FRAMES, Search
from pollen_lab.counting.tables import sample_columns, tables_named
from pollen_lab.imaging.reading import ImageError
from pollen_lab.inference.card import CLASSIFIER_FILE, ModelCard, model_folder
from pollen_lab.inference.stages import joint_card

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Count:
    """A finished count."""

    folder: Path
    record: Record

    @property
    def counts(self) -> pd.DataFrame:
        return self.table(COUNTS_FILE)

    @property
    def grains(self) -> pd.DataFrame:
        return self.table(GRAINS_FILE)

    @property
    def grain_count(self) -> int:
        return len(pd.read_csv(self.folder / GRAINS_FILE, usecols=[0]))

    def table(self, name: str) -> pd.DataFrame:
        """One of the folder's tables. Names stay text, though they may look like numbers."""
        text = dict.fromkeys(["sample", "image", "taxon", "best_taxon", "runner_up"], as_written)
        return pd.read_csv(self.folder / name, converters=text)


def count(
    model: Path | str,
    scans: Path | str,
    out: Path | str,
    *,
    classifier: Path | str | None = None,
    samples: Path | str | None = None,
    positions: Path | str | None = None,
    um_per_px: float | None = None,
    focus: str | None = None,
    pictures: bool = True,
    runtime: str = "auto",
    slurm: Mapping[str, str | int] | None = None,
) -> Count:
    """Counts the scans into the folder `out`, or what is left of them if it holds an earlier attempt.

    Images that cannot be read raise no error: see the result's `record.unreadable`.
    """
    model, folder = model_folder(Path(model)).resolve(), CountFolder(Path(out).resolve())
    named_by = model_folder(Path(classifier), CLASSIFIER_FILE).resolve() if classifier else None
    card = joint_card(model, named_by)
    reference = None if named_by else read_reference(model)  # it knows only the model's own errors
    given = {"um_per_px": um_per_px, "focus": focus or card.framing.planes, "pictures": pictures, "runtime": runtime}
    settings = validated(Settings, given)
    root, found = find_scans(Path(scans).resolve() if Path(scans).is_dir() else Path(scans).absolute())
    names = list(dict.fromkeys(scan.sample for scan in found))
    beside = [root, *(root / name for name in names)] if Path(scans).is_dir() else []
    sheets = [Path(samples)] if samples else tables_named("samples", beside[:1])[:1]
    position_tables = [Path(positions).resolve()] if positions else tables_named("positions", beside)
    columns = sample_columns(names, sheets[0] if sheets else None, card.taxa)
    stage_positions = find_positions(found, position_tables, root)
    record = Record(
        model=model,
        classifier=named_by,
        model_digest=digest(
            [file for part in (model, named_by) if part for file in sorted(part.glob("[!.]*")) if file.is_file()]
        ),
        taxa=card.taxa,
        synthetic=card.synthetic,
        scans=root,
        files={file: stamp(root / file) for scan in found for file in scan.files},
        settings=settings,
        positions=position_tables,
        tables_digest=digest([*sheets, *position_tables]),
    )
    with folder.claimed(record) as earlier:
        if earlier:
            record = record.model_copy(update={"settings": earlier.settings, "unreadable": earlier.unreadable})
        if earlier and earlier.finished:
            if not earlier.unreadable and earlier.tables_digest == record.tables_digest:
                log.info("This count is already finished: %s", folder.path)
                return Count(folder.path, earlier)
            folder.require_unedited()
        frames, faults = _survey(record, found, card)
        spread = frames[len(frames) // (2 * SAMPLE_FRAMES) :: max(1, len(frames) // SAMPLE_FRAMES)][:SAMPLE_FRAMES]
        store = FindingsStore(folder.path, record)
        search = Search(store, card, naming_of(card, reference), spread, frozenset(stage_positions))
        search, more_faults = _search(folder, search, frames, slurm)
        faults |= more_faults
        notes = Results(search, reference, columns, stage_positions).write(found, frames, faults)
        unreadable = {file: fault for scan, fault in faults.items() for file in scan.files}
        record = search.store.record.model_copy(update={"finished": True, "notes": notes, "unreadable": unreadable})
        if folder.reviewed:
            _apply_review(folder, record)
        folder.write_record(record)
    for message in [*notes, *faults.values()]:
        log.warning(message)
    return Count(folder.path, record)


def _apply_review(folder: CountFolder, record: Record) -> None:
    from pollen_lab.counting.reviewed.ledger import Ledger  # which an unreviewed count need not load
    from pollen_lab.counting.reviewed.origin import Origin

    with closing(Ledger(Origin.of_count(folder, record))) as ledger:
        ledger.publish()


def _survey(record: Record, scans: Sequence[Scan], card: ModelCard) -> tuple[list[Frame], dict[Scan, str]]:
    log.info("Found %d image(s) in %d sample(s).", len(scans), len({scan.sample for scan in scans}))
    frames, faults = [], {}
    for scan in scans:
        try:
            frames += frames_of(record.scans, scan, card, record.settings.um_per_px)
        except ImageError as error:
            faults[scan] = str(error)
    return frames, faults


def _search(
    folder: CountFolder, search: Search, frames: Sequence[Frame], slurm: Mapping[str, str | int] | None
) -> tuple[Search, dict[Scan, str]]:
    """Settles the runtime for good, and searches the frames that have no findings yet."""
    record, done = search.store.record, search.store.files(frames)
    left = [frame for frame in frames if frame not in done]
    if not left:
        folder.write_record(record)
        return search, {}
    if len(left) < len(frames):
        log.info("Resuming: %d of %d frames are done.", len(frames) - len(left), len(frames))
    predictor = search.predictor(left)
    settings = record.settings.model_copy(update={"runtime": predictor.network.name})
    search = replace(search, store=FindingsStore(folder.path, record.model_copy(update={"settings": settings})))
    folder.write_record(search.store.record)
    log.info("Runtime: %s.", settings.runtime)
    searched = (
        search.run(predictor, left) if slurm is None else search_on_cluster(search, left, slurm, folder.path / "slurm")
    )
    shown = with_progress(searched, "frame", len(left), lambda one: one[0].pixels, sum(frame.pixels for frame in left))
    faults = dict(shown)
    return search, {frame.scan: fault for frame in left if (fault := faults[frame])}
