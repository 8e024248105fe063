"""Measuring from start to end: select, outline and measure each grain, and write the folder."""

import logging
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd

from pollen_lab.core.errors import UserError
from pollen_lab.core.files import exclusive, require_unused
from pollen_lab.counting.progress import with_progress
from pollen_lab.imaging.reading import ImageError
from pollen_lab.inference.card import CLASSIFIER_FILE, OUTLINE_FILE, model_folder, read_outline_card, read_selector_card
from pollen_lab.inference.views import open_view_network
from pollen_lab.morphometry.cutouts import Cutout, cutouts
from pollen_lab.morphometry.folder import COLUMNS, SHEETS, MeasureFolder, Record, SetAside
from pollen_lab.morphometry.geometry import measures
from pollen_lab.morphometry.outlining import Outliner
from pollen_lab.morphometry.selecting import LEAST_SCORE, Selector
from pollen_lab.morphometry.sheets import Sheets, tile
from pollen_lab.morphometry.sources import Grain, Source, Sources, find_sources

log = logging.getLogger(__name__)

MOST_WORKERS = 8  # each holds a decoded stack
IMAGES_AT_A_TIME = 128
EDGE_SHARE = 0.005  # of a grain's size; an outline this near the image's edge may go on beyond it
POLLEN_UM = (5, 250)  # a median width outside this points to a wrong scale


@dataclass(eq=False)
class Measured:
    row: dict[str, Any]
    outline: np.ndarray | None = None  # in the image's pixels
    tile: np.ndarray | None = None
    fault: str | None = None


@dataclass(frozen=True)
class Steps:
    selector: Selector | None
    outliner: Outliner
    pictures: bool

    def image(self, root: Path, source: Source) -> list[Measured]:
        try:
            cut = list(cutouts(root, source))
        except ImageError as error:
            return [Measured(_row(source, grain, SetAside.UNREADABLE), fault=str(error)) for grain in source.grains]
        return [self._grain(source, grain, cutout) for grain, cutout in zip(source.grains, cut, strict=True)]

    def _grain(self, source: Source, grain: Grain, cutout: Cutout) -> Measured:
        facts: dict[str, Any] = {"plane": cutout.plane}
        reason, points = (SetAside.FRAME, None) if grain.at_edge else self._outline(cutout, facts)
        if points is not None and source.um_per_px:
            facts |= measures(points, source.um_per_px)
        measured = Measured(_row(source, grain, reason) | facts, None if points is None else points + cutout.corner)
        if self.pictures:
            box = cutout.box if points is None or reason else np.concatenate([points.min(0), points.max(0)])
            label = f"set aside: {reason}" if reason else f"{facts['mean_width_um']:.1f} um"
            measured.tile = tile(cutout.pixels, box, [] if points is None else [points], label, grain.name)
        return measured

    def _outline(self, cutout: Cutout, facts: dict[str, Any]) -> tuple[SetAside | None, np.ndarray | None]:
        """Why the grain is set aside, if it is, and its outline. Notes the models' scores in `facts`."""
        if self.selector:
            facts["selector_score"] = self.selector(cutout.pixels, cutout.box)
            if facts["selector_score"] < LEAST_SCORE:
                return SetAside.SELECTOR, None
        outline = self.outliner(cutout.pixels, cutout.box)
        if outline is None:
            return SetAside.OUTLINE, None
        facts["outline_doubt"], points = outline.doubt, outline.points
        clearance = min(points.min(), (cutout.pixels.shape[1::-1] - points).min())
        if clearance < EDGE_SHARE * np.ptp(points, axis=0).max():
            return SetAside.FRAME, None
        return SetAside.OUTLINE if outline.is_doubtful else None, points


def _row(source: Source, grain: Grain, reason: SetAside | None) -> dict[str, Any]:
    where = {"sample": source.scan.sample, "image": source.scan.image, "grain": grain.name}
    verdict = {"suitable": not reason} | dict.fromkeys(["set_aside", "model_set_aside"], str(reason or ""))
    return where | verdict | {"um_per_px": source.um_per_px}


def measure(
    location: Path | str,
    out: Path | str,
    *,
    outline: Path | str,
    selector: Path | str | None = None,
    taxon: str | None = None,
    um_per_px: float | None = None,
    group: str | None = None,
    pictures: bool = True,
    runtime: str = "auto",
) -> MeasureFolder:
    """Measures a count's grains, or a folder of crops. Unreadable images raise no error: see the folder's record."""
    location, folder = Path(location).resolve(), MeasureFolder(Path(out).resolve())
    require_unused(folder.path)
    outline = model_folder(Path(outline), OUTLINE_FILE).resolve()
    selector = model_folder(Path(selector), CLASSIFIER_FILE).resolve() if selector else None
    sources = find_sources(location, taxon, um_per_px, group)
    workers = min(cv2.getNumberOfCPUs(), MOST_WORKERS)
    steps = _open_steps(selector, outline, pictures, runtime, workers)
    with _claimed(folder.path):
        total = sum(len(image.grains) for image in sources.images)
        log.info("Measuring %s grain(s) in %s image(s).", f"{total:,}", f"{len(sources.images):,}")
        grains = with_progress(_each_grain(steps, sources, workers), "grain", total)
        results = list(_with_sheets(grains, folder.path / SHEETS))
        sizes = _table(results, sources)
        faults = {one.row["image"]: one.fault for one in results if one.fault}
        if all(one.fault for one in results):
            raise UserError(f"No image of {location} can be measured. {results[0].fault}")
        scales = sizes["um_per_px"].dropna().unique()
        record = Record(
            input=location,
            from_count=sources.from_count,
            images=sources.root,
            taxon=sources.taxon,
            um_per_px=scales[0] if len(scales) == 1 else None,
            selector=selector,
            outline=outline,
            unreadable=faults,
            notes=list(_notes(sizes, steps, scale_was_given=um_per_px is not None)),
        )
        folder.write(record, sizes, {one.row["grain"]: one.outline for one in results if one.outline is not None})
    for message in [*record.notes, *faults.values()]:
        log.warning("%s", message)
    return folder


@contextmanager
def _claimed(folder: Path) -> Iterator[None]:
    """Work that stops early leaves no sheets behind, so that the same command can be given again."""
    with exclusive(folder):
        require_unused(folder)
        try:
            yield
        except BaseException:
            shutil.rmtree(folder / SHEETS, ignore_errors=True)
            raise


def _open_steps(selector: Path | None, outline: Path, pictures: bool, runtime: str, workers: int) -> Steps:
    card, selecting = read_outline_card(outline), None
    if selector:
        own = read_selector_card(selector)
        selecting = Selector(own, open_view_network(selector / CLASSIFIER_FILE, own.viewing.side, runtime, workers))
    return Steps(
        selecting, Outliner(card, open_view_network(outline / OUTLINE_FILE, card.side, runtime, workers)), pictures
    )


def _each_grain(steps: Steps, sources: Sources, workers: int) -> Iterator[Measured]:
    with ThreadPoolExecutor(workers) as pool:
        for first in range(0, len(sources.images), IMAGES_AT_A_TIME):
            some = sources.images[first : first + IMAGES_AT_A_TIME]
            for grains in pool.map(lambda image: steps.image(sources.root, image), some):
                yield from grains


def _with_sheets(results: Iterator[Measured], folder: Path) -> Iterator[Measured]:
    """Moves each grain's picture onto a sheet of the measured grains, or of those that one step set aside."""
    with ExitStack() as stack:
        sheets = {name: stack.enter_context(Sheets(folder, name or "measured")) for name in ["", *SetAside]}
        for one in results:
            if one.tile is not None:
                sheets[one.row["set_aside"]].add(one.tile)
                one.tile = None
            yield one


def _table(results: list[Measured], sources: Sources) -> pd.DataFrame:
    sizes = pd.DataFrame([one.row for one in results], columns=COLUMNS).astype({"plane": "Int64"})
    sizes = sizes.round({name: 4 for name in COLUMNS if name != "um_per_px"})
    return sizes.assign(depth=sizes["sample"].map(sources.depths)) if sources.depths else sizes


def _notes(sizes: pd.DataFrame, steps: Steps, scale_was_given: bool) -> Iterator[str]:
    width = sizes["mean_width_um"][sizes["suitable"]].median()
    if width < POLLEN_UM[0] or width > POLLEN_UM[1]:
        message = f"At this scale the median grain is {width:.3g} µm wide, which no pollen is."
        if not scale_was_given:
            raise UserError(f"{message} The files may state the camera's own resolution. Give --um-per-px.")
        yield f"{message} Check --um-per-px."
    if steps.selector is None:
        yield "No --selector was given, so broken, folded and tilted grains are measured too."
