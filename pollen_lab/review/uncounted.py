"""Starts a review of images that have no count: raw scans, or the crops that `measure` was given."""

import hashlib
import logging
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd
from pydantic import BaseModel

from pollen_lab.core.errors import UserError
from pollen_lab.core.files import atomic
from pollen_lab.core.stored import read_stored, write_stored
from pollen_lab.core.tables import write_table
from pollen_lab.core.taxa import ANY_POLLEN
from pollen_lab.counting import count
from pollen_lab.counting.folder import COUNTS_FILE, GRAINS_FILE, IMAGES_FILE, CountFolder, model_name, stamp
from pollen_lab.counting.reviewed.origin import Origin
from pollen_lab.counting.scans import Scan, as_cell, find_scans
from pollen_lab.counting.tables import GRAIN_COLUMNS, image_table, sample_columns, tables_named, with_unreadable
from pollen_lab.imaging.reading import ImageError
from pollen_lab.imaging.slides import describe
from pollen_lab.inference.card import model_folder
from pollen_lab.morphometry.folder import MeasureFolder

log = logging.getLogger(__name__)

SCANS_FILE = "scans.json"
PROPOSALS = ".proposals"


class RawScans(BaseModel, frozen=True):
    format_version: int = 1
    scans: Path
    model: Path | None = None  # which proposes the boxes
    um_per_px: float | None = None


def stored_raw_scans(folder: Path) -> RawScans | None:
    return read_stored(folder / SCANS_FILE, RawScans) if (folder / SCANS_FILE).is_file() else None


def from_scans(folder: Path, raw: RawScans) -> Origin:
    """The scans are looked through at each start, so that new ones join the review."""
    root, scans = find_scans(raw.scans)
    stamps = _digest([stamp(root / file) for scan in scans for file in scan.files])
    if raw.model:
        origin = _proposed(folder, raw, model_folder(raw.model), stamps)
    else:
        images = _image_rows(root, scans, raw.um_per_px)
        sheets = tables_named("samples", [root]) if raw.scans.is_dir() else []
        _write_answers(folder, images, pd.DataFrame(columns=GRAIN_COLUMNS), sheets)
        origin = Origin(CountFolder(folder), root, [])
    write_stored(folder / SCANS_FILE, raw)
    return replace(origin, scans_digest=stamps)


def from_measured_crops(folder: Path, measured: MeasureFolder) -> Origin:
    record, sizes, outlines = measured.record(), measured.sizes(), measured.outlines()
    sizes, taxon = sizes[sizes["grain"].isin(outlines)], record.taxon or ANY_POLLEN
    on_disk = {as_cell(scan.image): scan.files for scan in find_scans(record.input)[1]}
    named = zip(sizes["sample"], sizes["image"], strict=True)
    scans = [Scan(sample, on_disk.get(image, (image,))) for sample, image in named]
    sizes = sizes.assign(image=[scan.image for scan in scans])
    images = _image_rows(record.images, scans, record.um_per_px)
    images["um_per_px"] = sizes["um_per_px"].to_numpy()
    corners = [[*outlines[name].min(0), *outlines[name].max(0)] for name in sizes["grain"]]
    grains = pd.DataFrame(corners, sizes.index, GRAIN_COLUMNS[2:6]).join(sizes[["sample", "image", "grain", "plane"]])
    grains = grains.assign(taxon=taxon, best_taxon=taxon, score=sizes["selector_score"].fillna(1))
    _write_answers(folder, images, grains[images["fault"].isna().to_numpy()].reindex(columns=GRAIN_COLUMNS), [])
    return Origin(CountFolder(folder), record.images, [taxon])


def _proposed(folder: Path, raw: RawScans, model: Path, stamps: str) -> Origin:
    """By a count of its own, which is kept until the model or the scans change."""
    weights = [stamp(file) for file in sorted(model.glob("[!.]*"))]
    out = folder / PROPOSALS / _digest([weights, stamps, raw.um_per_px])
    record = count(model, raw.scans, out, um_per_px=raw.um_per_px, pictures=False).record
    for name in (COUNTS_FILE, IMAGES_FILE, GRAINS_FILE):
        with atomic(folder / model_name(name)) as partial:
            shutil.copyfile(out / name, partial)
    for earlier in set(out.parent.iterdir()) - {out}:
        shutil.rmtree(earlier, ignore_errors=True)
    return Origin.of_count(CountFolder(folder), record)


def _image_rows(root: Path, scans: Sequence[Scan], um_per_px: float | None) -> pd.DataFrame:
    rows = []
    for scan in scans:
        row: dict[str, object] = {"sample": scan.sample, "image": scan.image, "files": "|".join(scan.files)}
        try:
            first, *others = (describe(root / file) for file in scan.files)
            if any(other.size != first.size for other in others):
                raise ImageError(f"{root / scan.image} and the other planes of its stack differ in size.")
            row |= {"width": first.size[0], "height": first.size[1], "um_per_px": um_per_px or first.um_per_px}
            row |= {"planes": first.planes + sum(other.planes for other in others), "grains": 0}
        except ImageError as error:
            log.warning("%s", error)
            row["fault"] = str(error)
        rows.append(row)
    if all("fault" in row for row in rows):
        raise UserError(f"No image in {root} can be reviewed.")
    return image_table(rows)


def _write_answers(folder: Path, images: pd.DataFrame, grains: pd.DataFrame, sheets: Sequence[Path]) -> None:
    samples = with_unreadable(sample_columns(list(images["sample"].unique()), next(iter(sheets), None), []), images)
    for name, table in ((COUNTS_FILE, samples), (IMAGES_FILE, images), (GRAINS_FILE, grains)):
        write_table(folder / model_name(name), table)


def _digest(values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]
