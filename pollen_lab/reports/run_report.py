"""report.html of a run or an evaluation, from the result files in its folder."""

from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from pollen_lab.core.files import read_json, read_text
from pollen_lab.core.tables import write_table
from pollen_lab.evaluation.outcomes import read_outcomes
from pollen_lab.evaluation.results import METRICS_FILE, outcomes_file, split_name
from pollen_lab.reports import score_figures, training_figures
from pollen_lab.reports.figures import save_figure
from pollen_lab.reports.page import write_page
from pollen_lab.training.run_folder import RunFolder

FIGURES = "figures"
PER_TAXON_FILE = "per_taxon.csv"
SIZING_TITLES = {
    "selector": {"accuracy": "Accuracy", "balanced_accuracy": "Balanced accuracy"},
    "outline": {
        "dice": "Dice",
        "median_area_error": "Median area error",
        "area_bias": "Area bias",
        "median_width_error": "Median width error",
        "width_bias": "Width bias",
        "doubtful": "Doubtful",
    },
}


def pictures_of(folder: Path) -> dict[str, Path]:
    return {path.stem: path for path in sorted((folder / FIGURES).glob("[!.]*"))}


def write_run_report(folder: Path) -> Path:
    """Draws the figures, and writes the page, and a table per taxon where there are taxa."""
    metrics, run = read_json(folder / METRICS_FILE), RunFolder(folder)
    split, sizing_titles = split_name(metrics["split"], metrics), SIZING_TITLES.get(metrics.get("task"))
    figures = {} if sizing_titles else _taxon_results(folder, metrics, split)
    training: dict[str, Any] = {}
    if run.history.is_file():
        history = pd.read_csv(run.history)
        figures["losses.png"] = training_figures.loss_curves(history)
        figures |= {} if sizing_titles else {"metrics.png": training_figures.metric_curves(history)}
        training = read_json(run.record) | {"config": read_text(run.config), "last": history.iloc[-1]}
    for name, figure in figures.items():
        save_figure(figure, folder / FIGURES / name)
    page = folder / "report.html"
    write_page(
        page,
        "sizing_run.html" if sizing_titles else "run.html",
        title=folder.resolve().name,
        metrics=metrics,
        split_name=split,
        titles=sizing_titles or training_figures.METRIC_TITLES,
        figures=pictures_of(folder),
        training=training,
        notes=(read_json(run.record) if run.stage else metrics).get("notes", []),
    )
    return page


def _taxon_results(folder: Path, metrics: dict[str, Any], split: str) -> dict[str, Figure]:
    table = pd.DataFrame.from_dict(metrics["per_class"], orient="index").rename_axis("taxon").reset_index()
    write_table(folder / PER_TAXON_FILE, table.assign(split=metrics["split"]))
    outcomes = read_outcomes(outcomes_file(folder, metrics["split"]))
    return {
        "confusion.png": score_figures.confusion_matrix(metrics, split),
        "pr_curves.png": score_figures.precision_recall_curves(metrics, split),
        "examples.jpg": score_figures.example_detections(outcomes, metrics, split),
    }
