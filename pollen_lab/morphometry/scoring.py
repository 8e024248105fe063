"""How well a selector and an outline model do on labelled images, and the files that say so."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pollen_lab.core.files import write_json
from pollen_lab.core.tables import write_table
from pollen_lab.datasets.contours import coverage
from pollen_lab.datasets.crop_names import site_of
from pollen_lab.datasets.fields import Dataset, Field
from pollen_lab.evaluation.outcomes import Outcome
from pollen_lab.evaluation.results import METRICS_FILE, headline, split_name, write_results
from pollen_lab.imaging.reading import read_image
from pollen_lab.inference.sightings import Sightings
from pollen_lab.morphometry.geometry import measures
from pollen_lab.morphometry.outlining import Outline, Outliner, View
from pollen_lab.morphometry.selecting import LEAST_SCORE, Selector
from pollen_lab.morphometry.sheets import Sheets, tile

log = logging.getLogger(__name__)

SELECTOR_HEADLINE = ("accuracy", "balanced_accuracy")
OUTLINE_HEADLINE = ("dice", "median_area_error", "area_bias", "median_width_error", "width_bias", "doubtful")
SCORED_FILE = "scored_grains.csv"
SHOWN = 24  # grains on a sheet of examples
CROP_FILL = 0.3  # an image that its one grain spans this much of is a crop, and is scored without the grain's box


def selector_outcomes(selector: Selector, fields: Sequence[Field]) -> list[Outcome]:
    scores = [selector(read_image(field.path)) for field in fields]
    seen = [Sightings(f.grains.boxes, np.array([[p, 1 - p]], np.float32)) for f, p in zip(fields, scores, strict=True)]
    return list(map(Outcome.of, fields, seen))


def selector_scores(grains: pd.DataFrame) -> dict[str, Any]:
    """From rows of `site`, `sample`, `suitable` and `score`, which may be pooled over folds."""

    def scores(rows: pd.DataFrame) -> dict[str, Any]:
        right = (rows["score"] >= LEAST_SCORE) == rows["suitable"]
        recalls = right.groupby(rows["suitable"]).mean()
        balanced = float(recalls.mean()) if len(recalls) == 2 else None
        return {"grains": len(rows), "accuracy": float(right.mean()), "balanced_accuracy": balanced}

    parts = {f"per_{key}": {name: scores(rows) for name, rows in grains.groupby(key)} for key in ("site", "sample")}
    return scores(grains) | parts


def write_selector_results(folder: Path, outcomes: Mapping[str, Sequence[Outcome]], dataset: Dataset) -> None:
    """A classifier's results, and for the last split: scores by site and sample, each grain's, and the mistakes."""
    metrics = write_results(folder, outcomes, 0.0, dataset)
    scored, samples = outcomes[metrics["split"]], {field.path: field.group for field in dataset.fields}
    grains = pd.DataFrame(
        {
            "site": site_of(samples[one.image]),
            "sample": samples[one.image],
            "image": dataset.name(one.image),
            "suitable": one.truth.labels[0] == 0,
            "score": abs(one.found.labels[0] - float(one.found.scores[0])),
        }
        for one in scored
    )
    metrics |= {"task": "selector"} | selector_scores(grains)
    log.info("%s: %s", split_name(metrics["split"], metrics), headline(metrics, SELECTOR_HEADLINE))
    write_table(folder / SCORED_FILE, grains.round(4))
    write_json(folder / METRICS_FILE, metrics)
    misses = (grains["score"] - grains["suitable"]).abs().nlargest(SHOWN)
    with Sheets(folder / "figures", "mistakes") as sheets:
        for row in grains.loc[misses.index[misses > 0.5]].itertuples():
            label = f"labelled {'suitable' if row.suitable else 'unsuitable'}, score {row.score:.2f}"
            sheets.add(tile(read_image(scored[row.Index].image), None, [], label, row.image))


@dataclass(frozen=True)
class Outlined:
    image: Path
    truth: np.ndarray
    found: Outline | None

    def errors(self) -> dict[str, Any]:
        """Relative ones. A grain that was not found has no size at all."""
        if self.found is None:
            return {"dice": 0.0, "area_error": -1.0, "width_error": -1.0, "doubt": 1.0, "doubtful": True}
        view = View.zoomed(np.concatenate([self.truth, self.found.points]), 128)
        true, found = (coverage(view.from_image(points), view.side) for points in (self.truth, self.found.points))
        ratios = pd.Series(measures(self.found.points)) / pd.Series(measures(self.truth))
        return {
            "dice": float(2 * np.minimum(true, found).sum() / (true + found).sum()),
            "area_error": ratios["area_um2"] - 1,
            "width_error": ratios["mean_width_um"] - 1,
            "doubt": self.found.doubt,
            "doubtful": self.found.is_doubtful,
        }


def outline_outcomes(outliner: Outliner, fields: Sequence[Field]) -> list[Outlined]:
    outcomes = []
    for field in fields:
        image = read_image(field.path)
        is_crop = len(field.grains) == 1 and field.grains.sizes.max() > CROP_FILL * max(field.width, field.height)
        for index, truth in field.outlines.items():
            outcomes.append(
                Outlined(field.path, truth, outliner(image, None if is_crop else field.grains.boxes[index]))
            )
    return outcomes


def outline_scores(outcomes: Sequence[Outlined]) -> dict[str, Any]:
    """Over all grains; and under `kept`, over those that `measure` would not set aside as doubtful."""

    def scores(rows: pd.DataFrame) -> dict[str, Any]:
        figures = {"dice": rows["dice"].mean(), "doubtful": rows["doubtful"].mean()}
        for size in ("area", "width"):
            errors = rows[f"{size}_error"]
            figures |= {f"median_{size}_error": errors.abs().median(), f"{size}_bias": errors.mean()}
        return {name: float(figures[name]) if len(rows) else None for name in OUTLINE_HEADLINE} | {"grains": len(rows)}

    grains = pd.DataFrame(one.errors() for one in outcomes)
    return scores(grains) | {"kept": scores(grains[~grains["doubtful"]])}


def write_outline_results(folder: Path, outcomes: Mapping[str, Sequence[Outlined]], dataset: Dataset) -> None:
    """metrics.json with the last split's scores on top; and of that split, each grain's errors and some pictures."""
    *others, last = splits = [{"split": split} | outline_scores(grains) for split, grains in outcomes.items()]
    for scores in splits:
        log.info("%s: %s", split_name(scores["split"], vars(dataset)), headline(scores, OUTLINE_HEADLINE))
    origin = {"task": "outline", "synthetic": dataset.synthetic, "composited": dataset.composited}
    more = {"problems": list(map(vars, dataset.problems)), "other_splits": {other["split"]: other for other in others}}
    write_json(folder / METRICS_FILE, last | origin | more)
    scored = outcomes[last["split"]]
    grains = pd.DataFrame({"image": dataset.name(one.image)} | one.errors() for one in scored)
    write_table(folder / SCORED_FILE, grains.round(4))
    for name, rows in {"examples": grains.head(SHOWN), "worst": grains.nsmallest(SHOWN, "dice")}.items():
        with Sheets(folder / "figures", name) as sheets:
            for row in rows.itertuples():
                one, label = scored[row.Index], f"area {row.area_error:+.1%}{', doubtful' if row.doubtful else ''}"
                outlines = [*([one.found.points] if one.found else []), one.truth]
                view = np.concatenate([one.truth.min(0), one.truth.max(0)])
                sheets.add(tile(read_image(one.image), view, outlines, label, row.image))
