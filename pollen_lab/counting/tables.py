"""The tables of a count."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pollen_lab.core.errors import UserError, suggestion
from pollen_lab.core.taxa import taxon_key
from pollen_lab.counting.correction import corrected
from pollen_lab.counting.naming import INDETERMINATE, Naming, grain_scores
from pollen_lab.counting.pictures import crop_name, overview_name
from pollen_lab.counting.sample import Placed
from pollen_lab.counting.scans import Scan
from pollen_lab.palaeo.counts.samples import match_samples, read_sample_sheet

log = logging.getLogger(__name__)

GRAIN_COLUMNS = [
    *("sample", "image", "x1", "y1", "x2", "y2", "taxon", "score", "grain", "grain_score", "best_taxon"),
    *("runner_up", "runner_up_score", "plane", "at_edge", "crop"),
]
IMAGE_COLUMNS = [
    *("sample", "image", "files", "width", "height", "planes", "um_per_px"),
    *("position", "grains", "overview", "fault"),
]


def tables_named(stem: str, folders: Sequence[Path]) -> list[Path]:
    wanted = {f"{stem}.{suffix}" for suffix in ("csv", "tsv", "xlsx", "xls")}
    any_case = "".join(f"[{letter}{letter.upper()}]" for letter in stem)
    return [file for folder in folders for file in sorted(folder.glob(f"{any_case}.*")) if file.name.lower() in wanted]


def sample_columns(samples: Sequence[str], sheet: Path | None, taxa: Sequence[str]) -> pd.DataFrame:
    """Each sample's name, and what the sample sheet says of it. Without a model there are no `taxa`."""
    table = pd.DataFrame({"sample": samples})
    if sheet:
        rows = read_sample_sheet(sheet).reset_index(drop=True)
        found = match_samples(table, rows)
        if (found < 0).all():
            raise UserError(
                f"{sheet} names none of the samples. Give it a column 'sample' with names like '{samples[0]}'."
            )
        if (found < 0).any():
            log.warning("%s has no row for: %s.", sheet, ", ".join(table["sample"][found < 0]))
        if len(unused := rows["sample"].drop(found[found >= 0])):
            log.warning("%s lists samples that have no scans: %s.", sheet, ", ".join(unused))
        known = rows.drop(columns=["sample", "unreadable_images"], errors="ignore").reindex(found)
        table = table.join(known.reset_index(drop=True).dropna(axis=1, how="all"))
    for marker in table["marker"].dropna() if "marker" in table and taxa else ():
        if taxon_key(marker) not in map(taxon_key, taxa):
            raise UserError(f"{sheet}: the marker '{marker}' is none of the model's taxa. {suggestion(marker, taxa)}")
    if clash := next((taxon for taxon in taxa if taxon in table), None):
        raise UserError(
            f"The model has a taxon '{clash}', which is also a column about samples. Leave that column out."
        )
    return table


def grain_rows(placed: Sequence[Placed], taxa: Sequence[str], naming: Naming, pictures: bool) -> pd.DataFrame:
    """Every grain of every frame, with a column `counted` that is false where another frame has it."""
    names = np.array([*taxa, INDETERMINATE, ""], object)
    scores = np.concatenate([np.empty((0, len(taxa))), *(one.findings.grains.taxon_scores for one in placed)])
    grains = [(one, index) for one in placed for index in range(len(one.counted))]
    ranks = np.argsort(-scores, axis=1, kind="stable")
    ranked = np.take_along_axis(scores, ranks, 1).round(4)
    named = names[naming.labels(scores)]
    table = pd.DataFrame(np.concatenate([np.empty((0, 4)), *(one.boxes for one in placed)]).round(1))
    crops = (crop_name(one.frame, index, taxon) for (one, index), taxon in zip(grains, named, strict=True))
    return table.set_axis(GRAIN_COLUMNS[2:6], axis=1).assign(
        sample=[one.frame.scan.sample for one, _ in grains],
        image=[one.frame.scan.image for one, _ in grains],
        taxon=named,
        score=ranked[:, 0],
        grain=[one.frame.grain_id(index) for one, index in grains],
        grain_score=grain_scores(scores).round(4),
        best_taxon=names[ranks[:, 0]],
        runner_up=names[ranks[:, 1]] if len(taxa) > 1 else "",
        runner_up_score=ranked[:, 1] if len(taxa) > 1 else np.nan,
        plane=np.concatenate([np.empty(0, int), *(one.findings.planes for one in placed)]),
        at_edge=np.concatenate([np.empty(0, bool), *(one.view().cut for one in placed)]),
        crop=list(crops) if pictures else "",
        counted=np.concatenate([np.empty(0, bool), *(one.counted for one in placed)]),
        model_scale=[one.scale for one, _ in grains],
    )


def image_rows(scans: Sequence[Scan], placed: Sequence[Placed], faults: Mapping[Scan, str]) -> pd.DataFrame:
    rows: dict[Scan, dict[str, Any]] = {
        scan: {"sample": scan.sample, "image": scan.image, "files": "|".join(scan.files), "fault": faults.get(scan)}
        for scan in scans
    }
    for one in sorted(placed, key=lambda one: one.counted.sum()):  # a slide's overview is of its richest region
        frame, row = one.frame, rows[one.frame.scan]
        row |= {
            "width": frame.image_size[0],
            "height": frame.image_size[1],
            "planes": frame.planes,
            "um_per_px": frame.um_per_px,
            "position": one.position,
            "grains": row.get("grains", 0) + int(one.counted.sum()),
            "overview": overview_name(frame),
        }
    return image_table(rows.values())


def image_table(rows: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=IMAGE_COLUMNS)
    return table.astype(dict.fromkeys(["width", "height", "planes", "grains"], "Int64"))


def with_unreadable(samples: pd.DataFrame, images: pd.DataFrame) -> pd.DataFrame:
    """With a column for the images that could not be read, if there are any."""
    faults = images.groupby("sample")["fault"].count().rename("unreadable_images")
    return samples.join(faults, on="sample") if faults.any() else samples


def tally(grains: pd.DataFrame, images: pd.DataFrame, taxa: Sequence[str]) -> pd.DataFrame:
    """Grains by sample and taxon. A sample with no readable image has blanks."""
    read = images.dropna(subset="grains")["sample"].unique()
    counts = pd.crosstab(grains["sample"], grains["taxon"])
    counts = counts.reindex(index=read, columns=list(dict.fromkeys([*taxa, INDETERMINATE])), fill_value=0)
    return counts.astype("Int64").reindex(images["sample"].unique()).rename_axis(index=None, columns=None)


def corrected_rows(counts: pd.DataFrame, taxa: Sequence[str], confusion: Sequence[Sequence[int]]) -> pd.DataFrame:
    """A row for each taxon of each sample that was counted."""

    def rows_of(sample: object, row: pd.Series) -> list[tuple[object, ...]]:
        counted = np.append(row[taxa].to_numpy(int), 0 if INDETERMINATE in taxa else row[INDETERMINATE])
        estimate = corrected(counted, np.array(confusion))
        figures = zip(taxa, counted, estimate.median, estimate.lo95, estimate.hi95, strict=False)
        return [(sample, *figure) for figure in figures]

    with ThreadPoolExecutor() as threads:
        rows = [row for rows in threads.map(lambda item: rows_of(*item), counts.dropna().iterrows()) for row in rows]
    return pd.DataFrame(rows, columns=["sample", "taxon", "counted", "corrected", "lo95", "hi95"])
