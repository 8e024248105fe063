"""A sweep's table: a row per config or per taxon, over its seeds and folds."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pollen_lab.core.errors import UserError
from pollen_lab.core.files import read_json, shipped_folder
from pollen_lab.core.taxa import taxon_key
from pollen_lab.evaluation import bootstrap
from pollen_lab.evaluation.metrics import HEADLINE
from pollen_lab.evaluation.outcomes import Outcome, read_outcomes
from pollen_lab.evaluation.results import METRICS_FILE, outcomes_file
from pollen_lab.morphometry.scoring import OUTLINE_HEADLINE
from pollen_lab.training.run_folder import RunFolder
from pollen_lab.training.sweeps.record import Sweep, job_state

RESAMPLED = {"map50": slice(0, 1), "map50_95": slice(None)}  # their IoU steps
COSTS = ("parameters", "gflops", "latency_ms")


@dataclass(frozen=True)
class Run:
    path: Path

    @cached_property
    def scores(self) -> dict[str, dict[str, Any]]:
        """By split, the preferred one last."""
        metrics = read_json(self.path / METRICS_FILE)
        return metrics["other_splits"] | {metrics["split"]: metrics}

    @cached_property
    def record(self) -> dict[str, Any]:
        return read_json(RunFolder(self.path).record)

    @cached_property
    def config(self) -> dict[str, Any]:
        return RunFolder(self.path).stored_config()

    @cached_property
    def history(self) -> pd.DataFrame | None:
        file = RunFolder(self.path).history
        return pd.read_csv(file) if file.is_file() else None

    @cached_property
    def outcomes(self) -> dict[str, list[Outcome]]:
        return {split: read_outcomes(outcomes_file(self.path, split)) for split in self.scores}


@dataclass(frozen=True)
class Row:
    key: str  # its overrides
    runs: list[Run]  # the finished ones
    status: str

    def images(self, split: str) -> set[Path]:
        return {outcome.image for run in self.runs for outcome in run.outcomes[split]}


def are_outliners(rows: Sequence[Row]) -> bool:
    return any(run.config["task"]["name"] == "outline" for row in rows for run in row.runs)


def sweep_rows(folder: Path, sweep: Sweep) -> list[Row]:
    paths = defaultdict(list)
    for job in sweep.jobs:
        paths[job.row or "all"].append(folder / job.folder)
    rows = []
    for key, jobs in paths.items():
        states = {path: job_state(path)[0] for path in jobs}
        counts = Counter(states.values())
        status = next(iter(counts)) if len(counts) == 1 else ", ".join(f"{n} {state}" for state, n in counts.items())
        rows.append(Row(key, [Run(path) for path, state in states.items() if state == "finished"], status))
    return rows


def sweep_table(rows: list[Row], sweep: Sweep) -> pd.DataFrame:
    """The first row of each split is the baseline that the others are tested against."""
    runs = [run for row in rows for run in row.runs]
    common = [split for split in ("val", "test") if runs and all(split in run.scores for run in runs)]
    splits = [split for split in sweep.options.splits or [] if split in common] or common[-1:] or ["val"]
    lines = _per_outliner if are_outliners(rows) else _per_taxon if sweep.options.per_taxon else _per_config
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # means of nothing are NaN, as wanted
        table = pd.DataFrame([line for split in splits for line in lines(rows, split)])
    return _with_published(table, sweep.options.published) if sweep.options.published else table


def _per_config(rows: list[Row], split: str) -> list[dict[str, Any]]:
    lines: list[dict[str, Any]] = [
        {"row": row.key, "status": row.status, "runs": len(row.runs), "split": split} for row in rows
    ]
    draws = {}
    for line, row, resample in zip(lines, rows, _resamplers(rows, split), strict=True):
        if row.runs:
            draws[row.key] = {name: resample(name, None) for name in RESAMPLED}
            line |= _summary([run.scores[split] for run in row.runs], draws[row.key]) | _costs(row.runs)
    baseline = rows[0]
    paired = [
        (line, row)
        for line, row in zip(lines[1:], rows[1:], strict=True)
        if row.runs and row.images(split) == baseline.images(split)
    ]
    for name in RESAMPLED:
        differences = [draws[row.key][name] - draws[baseline.key][name] for _, row in paired]
        p_values = bootstrap.holm([bootstrap.p_value(difference) for difference in differences])
        for (line, _), difference, p in zip(paired, differences, p_values, strict=True):
            line |= {f"{name}_gain": line[name] - lines[0][name], f"{name}_p": p}
            line |= _interval(f"{name}_gain", difference)
    return lines


def _per_outliner(rows: list[Row], split: str) -> Iterator[dict[str, Any]]:
    for row in rows:
        line = {"row": row.key, "status": row.status, "runs": len(row.runs), "split": split}
        scores = [run.scores[split] for run in row.runs]
        yield line | _summary(scores, {}, OUTLINE_HEADLINE) | _costs(row.runs) if scores else line


def _per_taxon(rows: list[Row], split: str) -> Iterator[dict[str, Any]]:
    for row, resample in zip(rows, _resamplers(rows, split), strict=True):
        shared = {"status": row.status, "runs": len(row.runs), "split": split}
        if not row.runs:
            yield {"row": row.key} | shared
            continue
        for index, taxon in enumerate(row.runs[0].scores[split]["per_class"]):
            scores = [run.scores[split]["per_class"][taxon] for run in row.runs]
            yield (
                {"row": taxon}
                | ({"config": row.key} if len(rows) > 1 else {})
                | shared
                | {"grains": np.mean([score["grains"] for score in scores])}
                | _summary(scores, {name: resample(name, index) for name in RESAMPLED})
            )


def _resamplers(rows: list[Row], split: str) -> Iterator[Callable[[str, int | None], np.ndarray]]:
    """For each row, a function that gives the bootstrap draws of a metric, for one taxon or the mean of all."""
    images = [image for row in rows for image in row.images(split)]
    weights = bootstrap.image_weights(images) if images else {}
    rng = np.random.default_rng(0)
    for row in rows:
        folds_by_seed = defaultdict(list)
        for run in row.runs:
            ap = bootstrap.resampled_ap(run.outcomes[split], len(run.scores[split]["per_class"]), weights)
            folds_by_seed[run.config["seed"]].append(ap)
        yield partial(_draws, list(folds_by_seed.values()), rng)


def _draws(seeds: list[list[np.ndarray]], rng: np.random.Generator, name: str, taxon: int | None) -> np.ndarray:
    taxa: slice | list[int] = slice(None) if taxon is None else [taxon]
    by_seed = [[np.nanmean(ap[:, RESAMPLED[name]][..., taxa], (1, 2)) for ap in folds] for folds in seeds]
    return bootstrap.over_seeds([np.nanmean(folds, axis=0) for folds in by_seed], rng)


def _summary(
    scores: list[dict[str, Any]], draws: dict[str, np.ndarray], names: Sequence[str] = HEADLINE
) -> dict[str, float]:
    summary: dict[str, float] = {}
    for name in names:
        values = pd.Series([score[name] for score in scores], dtype=float)
        summary |= {name: values.mean(), f"{name}_sd": values.std()}
        summary |= _interval(name, draws[name].clip(0, 1)) if name in draws else {}
    return summary


def _interval(name: str, draws: np.ndarray) -> dict[str, float]:
    return dict(zip((f"{name}_lo95", f"{name}_hi95"), np.nanpercentile(draws, [2.5, 97.5]), strict=True))


def _costs(runs: list[Run]) -> dict[str, float]:
    costs = {name: np.nanmedian([run.record.get(name, np.nan) for run in runs]) for name in COSTS}
    return costs | {"steps": np.mean([run.history["step"].iloc[-1] for run in runs if run.history is not None])}


def _with_published(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Adds the paper's name for each row, and its figures in columns of their own."""
    file = shipped_folder("experiments") / "published" / name
    if not file.is_file():
        raise UserError(f"sweep.published: there is no {file}.")
    published = pd.read_csv(file, index_col="row").rename(index=taxon_key).reindex(table["row"].map(taxon_key))
    published = published.reset_index(drop=True)
    table.insert(0, "label", published.pop("label").fillna(table["row"]))
    return table.join(published.dropna(axis=1, how="all").add_prefix("paper_"))
