"""report.html of a count, from the files in its folder."""

from pathlib import Path
from typing import Any

import pandas as pd

from pollen_lab.counting import Count
from pollen_lab.counting.folder import IMAGES_FILE, INTERVALS_FILE, REPORT_FILE
from pollen_lab.counting.naming import INDETERMINATE
from pollen_lab.reports.page import write_page

CROPS_PER_TAXON = 10
MOST_OVERVIEWS = 12


def write_count_report(count: Count) -> Path:
    grains, images = count.grains, count.table(IMAGES_FILE)
    taxa = list(dict.fromkeys([*count.record.taxa, *grains["taxon"].unique(), INDETERMINATE]))
    counts = count.counts.set_index("sample").reindex(columns=taxa)
    totals = counts.sum().sort_values(ascending=False, kind="stable")
    richest = images.sort_values("grains", ascending=False).dropna(subset="overview").drop_duplicates("sample")
    overviews = richest.head(MOST_OVERVIEWS).sort_index()
    page = count.folder / REPORT_FILE
    write_page(
        page,
        "count.html",
        title=f"Count: {count.folder.name}",
        record=count.record,
        images=len(images),
        checked=int(grains["review"].notna().sum()) if "review" in grains else None,
        counts=counts[totals.index[totals > 0]],
        absent=[taxon for taxon in count.record.taxa if not totals[taxon]],
        intervals=_intervals(count),
        crops={taxon: _examples(count.folder, grains[grains["taxon"] == taxon]) for taxon in totals.index[totals > 0]},
        overviews=_with_pictures(count.folder, overviews, "overview"),
    )
    return page


def _intervals(count: Count) -> dict[tuple[str, str], Any]:
    if not (count.folder / INTERVALS_FILE).is_file():
        return {}
    return {(row.sample, row.taxon): row for row in count.table(INTERVALS_FILE).itertuples()}


def _examples(folder: Path, grains: pd.DataFrame) -> list[tuple[Any, Path]]:
    """Evenly spread from the surest to the least sure."""
    ranked = grains.dropna(subset="crop").sort_values("score", ascending=False)
    ranks = sorted({step * (len(ranked) - 1) // (CROPS_PER_TAXON - 1) for step in range(CROPS_PER_TAXON)})
    return _with_pictures(folder, ranked.iloc[ranks] if len(ranked) else ranked, "crop")


def _with_pictures(folder: Path, rows: pd.DataFrame, column: str) -> list[tuple[Any, Path]]:
    pairs = [(row, folder / getattr(row, column)) for row in rows.itertuples()]
    return [(row, picture) for row, picture in pairs if picture.is_file()]
