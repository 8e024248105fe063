"""Opens a review of whatever the user names: a count, a measure folder, raw scans, or an earlier review of those."""

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from pollen_lab.core.errors import UserError
from pollen_lab.core.files import exclusive, require_unused
from pollen_lab.counting.folder import REVIEW_FILE, CountFolder
from pollen_lab.counting.reviewed.decisions import DecisionLog
from pollen_lab.counting.reviewed.ledger import Ledger
from pollen_lab.counting.reviewed.origin import Origin
from pollen_lab.counting.scans import RECORD_FILE, find_scans
from pollen_lab.morphometry.folder import RECORD_FILE as MEASURE_FILE
from pollen_lab.morphometry.folder import MeasureFolder
from pollen_lab.review.desk import Desk
from pollen_lab.review.sizes import measures_these_grains
from pollen_lab.review.uncounted import RawScans, from_measured_crops, from_scans, stored_raw_scans

log = logging.getLogger(__name__)

_MEASURED = "measured"  # the topic under which the log keeps the measure folders that follow it
_OF_ANOTHER_COUNT = "holds the sizes of another count, so it cannot follow these decisions. Run `measure` again."

Start = tuple[Path, Callable[[], Origin]]  # the review's folder, and what to do once it is locked


@contextmanager
def open_review(
    path: Path,
    *,
    out: Path | None = None,
    model: Path | None = None,
    um_per_px: float | None = None,
    scans: Path | None = None,
    sizes: Path | None = None,
    earlier: Path | None = None,
) -> Iterator[Desk]:
    """Holds the review's folder meanwhile, so that no count and no other review works in it.

    `out`, `model` and `um_per_px` are for raw scans. `scans` is where the images lie if they have moved, `sizes` a
    measure folder of this count, and `earlier` a reviewed folder whose decisions are to be taken over.
    """
    path, crops = path.resolve(), False
    if MeasureFolder(path).exists:
        counted = MeasureFolder(path).count_folder()
        if counted and not (counted / RECORD_FILE).is_file():
            raise UserError(f"{path} was measured on {counted}, which is gone. Review the count with --sizes {path}.")
        path, sizes, crops = counted or path, path, not counted
    start: Callable[[], Origin]
    if crops or (path / RECORD_FILE).is_file():
        if out or model or um_per_px:
            raise UserError(f"--out, --model and --um-per-px are for raw scans, and {path} has its grains already.")
        folder = path / "review" if crops else path
        start = partial(from_measured_crops, folder, MeasureFolder(path)) if crops else partial(_from_count, path)
    else:
        folder, start = _raw_start(path, out, model, um_per_px, scans)
    with exclusive(folder), closing(Ledger(_with_scans(start(), scans))) as ledger:
        if earlier:
            _take_over(ledger, earlier)
        _tell_of_missing_images(ledger)
        with closing(Desk(ledger, [MeasureFolder(path)] if crops else _measure_folders(ledger, sizes))) as desk:
            yield desk


def _from_count(path: Path) -> Origin:
    folder = CountFolder(path)
    if not folder.record().finished:
        raise UserError(f"The count in {path} is not finished. Run its `pollen-lab count` again.")
    return Origin.of_count(folder, folder.record())


def _with_scans(origin: Origin, scans: Path | None) -> Origin:
    if not scans:
        return origin
    if not any((scans / image).is_file() for image in origin.images):
        raise UserError(f"{scans} holds none of the images. Give the folder that has {next(iter(origin.images), '')}.")
    return replace(origin, scans=scans.resolve())


def _raw_start(path: Path, out: Path | None, model: Path | None, um_per_px: float | None, moved: Path | None) -> Start:
    if um_per_px is not None and not 0 < um_per_px < math.inf:
        raise UserError(f"--um-per-px is {um_per_px}. Give a figure above 0.")
    if stored := stored_raw_scans(path):
        folder, path = path, moved.resolve() if moved else stored.scans
    else:
        root, _ = find_scans(path)
        folder = (out or Path("reviews") / path.name).resolve()
        if not out and folder.is_relative_to(root):
            folder = root.with_name(f"{path.name}-review")
        if folder.is_relative_to(path):
            raise UserError(f"{folder} lies among the scans, which are never written to. Give --out another folder.")
        stored = stored_raw_scans(folder)
        if not stored:
            require_unused(folder)
        elif stored.scans != path:
            raise UserError(f"{folder} holds the review of {stored.scans}. Give these scans another folder with --out.")
    stored = stored or RawScans(scans=path)
    raw = RawScans(
        scans=path, model=model.resolve() if model else stored.model, um_per_px=um_per_px or stored.um_per_px
    )
    return folder, partial(from_scans, folder, raw)


def _tell_of_missing_images(ledger: Ledger) -> None:
    origin, notice = ledger.origin, ledger.publisher.notice
    if not origin.scans.is_dir():
        notice(
            "scans", f"{origin.scans} is gone, so only stored crops are shown. Say where the scans are with --scans."
        )
    if unreadable := len(origin.image_table) - len(origin.images):
        notice("unreadable", f"{unreadable} image(s) could not be read, and are not shown. images.csv names them.")


def _take_over(ledger: Ledger, earlier: Path) -> None:
    if not (earlier / REVIEW_FILE).is_file():
        raise UserError(f"{earlier} holds no decisions ({REVIEW_FILE} is missing). Give a folder that was reviewed.")
    with closing(DecisionLog(earlier / REVIEW_FILE)) as theirs:
        ledger.carry(theirs.latest())


def _measure_folders(ledger: Ledger, given: Path | None) -> list[MeasureFolder]:
    """The one given, those given before, and those in or beside the count: all their sizes follow the decisions."""
    own, known = ledger.origin.folder.path, [Path(name) for name in ledger.log.facts(_MEASURED)]
    folders = []
    if given:
        given, counted = given.resolve(), MeasureFolder(given).count_folder()
        if not counted or (counted.exists() and not counted.samefile(own)):
            raise UserError(f"{given} was not measured on {own}. Review it by itself: `pollen-lab review {given}`.")
        if not measures_these_grains(MeasureFolder(given), ledger):
            raise UserError(f"{given} {_OF_ANOTHER_COUNT}")
        if given not in known:
            ledger.log.add_facts([(_MEASURED, str(given))])
        folders.append(MeasureFolder(given))
    nearby = [file.parent.resolve() for above in (own, own.parent) for file in above.glob(f"*/{MEASURE_FILE}")]
    for path in sorted(path for path in {*known, *nearby} if path != given):
        with suppress(UserError):  # it is gone, or none of ours
            counted = MeasureFolder(path).count_folder()
            moved_here = counted and counted.name == own.name and not counted.exists()
            if (counted == own or moved_here) and measures_these_grains(MeasureFolder(path), ledger):
                folders.append(MeasureFolder(path))
            elif counted == own:
                ledger.publisher.notice(str(path), f"{path} {_OF_ANOTHER_COUNT}")
    for folder in folders:
        log.info("The sizes in %s follow the decisions too.", folder.path)
    return folders
