"""report.html of a measure folder."""

from pathlib import Path

import pandas as pd

from pollen_lab.morphometry.folder import SHEETS, MeasureFolder, SetAside
from pollen_lab.reports.page import write_page

STEPS = {
    SetAside.UNREADABLE: "in unreadable images",
    SetAside.FRAME: "cut by the frame",
    SetAside.SELECTOR: "set aside by the selector",
    SetAside.OUTLINE: "with a doubtful outline, or none",
}


def tally(sizes: pd.DataFrame) -> dict[str, int]:
    """How many grains each step set aside, and how many were left."""
    reasons = sizes["model_set_aside"]
    aside = {words: int((reasons == reason).sum()) for reason, words in STEPS.items()}
    return {"grains": len(sizes)} | aside | {"measured": int((reasons == "").sum())}


def write_size_report(folder: MeasureFolder) -> Path:
    sizes, page = folder.sizes(), folder.path / "report.html"
    used = sizes[["mean_width_um", "area_um2"]].where(sizes["suitable"], axis=0)
    samples = used.groupby(sizes["sample"], sort=False).agg(["size", "count", "median", "std"])
    kinds = {"measured": "measured"} | {reason.value: words for reason, words in STEPS.items()}
    sheets = {words: sorted((folder.path / SHEETS).glob(f"{name}-*.jpg")) for name, words in kinds.items()}
    write_page(
        page,
        "sizes.html",
        title=f"Sizes: {folder.path.name}",
        record=folder.record(),
        tally=tally(sizes),
        samples=samples,
        sheets={words: files for words, files in sheets.items() if files},
    )
    return page
