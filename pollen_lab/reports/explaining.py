"""Writes class activation pictures: for `pollen-lab explain`, and for a run's report."""

import logging
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from pollen_lab.core.files import read_json
from pollen_lab.core.tables import write_table
from pollen_lab.evaluation.explanation import ModelExplainer, grains_to_explain
from pollen_lab.evaluation.outcomes import read_outcomes
from pollen_lab.evaluation.results import METRICS_FILE, outcomes_file
from pollen_lab.imaging.reading import ImageError, read_planes
from pollen_lab.reports.figures import save_figure
from pollen_lab.reports.heat_figures import field_map, grain_panels
from pollen_lab.reports.run_report import FIGURES

log = logging.getLogger(__name__)


def explain_images(
    explainer: ModelExplainer, images: Mapping[str, Path], out: Path, rival: str | None, panels: int
) -> pd.DataFrame:
    """Two pictures for each named image, and heat.csv with the checks of its map."""
    card, predictor = explainer.model.card, explainer.model.predictor()
    rows: list[tuple[object, ...]] = []
    for name, path in images.items():
        try:
            image = card.framing.picture(read_planes(path))
        except ImageError as error:
            log.warning("%s", error)
            rows.append((name, None, None, None, None, str(error)))
            continue
        explanation = explainer(
            image, grains_to_explain(predictor(image, lowest_score=0).best(), card.threshold), rival
        )
        stem = name.replace("=", "_")
        title = f"{explainer.method} for {rival or 'the predicted taxa'}: {name}"
        save_figure(field_map(explanation, title), out / f"{stem}.field.png")
        save_figure(grain_panels(explanation, card.taxa, panels), out / f"{stem}.grains.png")
        heat_share, area_share = explanation.shares_inside(explanation.grains.boxes)
        likeness = explainer.likeness_to_random(explanation)
        rows.append((name, len(explanation.grains), heat_share, area_share, likeness, None))
        log.info("%s: %d grains", name, len(explanation.grains))
    checks = pd.DataFrame(
        rows, columns=["image", "grains", "heat_in_grains", "area_in_grains", "likeness_to_random", "fault"]
    )
    write_table(out / "heat.csv", checks)
    return checks


def explain_for_report(explainer: ModelExplainer, folder: Path, most: int) -> None:
    """Explains the surest grains of the scored field whose number of grains is nearest to `most`."""
    model, metrics = explainer.model, read_json(folder / METRICS_FILE)
    outcome = min(read_outcomes(outcomes_file(folder, metrics["split"])), key=lambda o: abs(len(o.truth) - most))
    grains = grains_to_explain(outcome.found, model.card.threshold)[: 2 * most]
    explanation = explainer(model.card.framing.picture(read_planes(outcome.image)), grains)
    title = f"Grad-CAM, {metrics['split']} split: {outcome.image.name}"
    heat_share, area_share = explanation.shares_inside(outcome.truth.boxes)
    if heat_share is not None:
        title += f". Labelled grains hold {heat_share:.0%} of the heat and {area_share:.0%} of the area."
    save_figure(field_map(explanation, title), folder / FIGURES / "grad_cam_field.jpg")
    save_figure(grain_panels(explanation, model.card.taxa, most), folder / FIGURES / "grad_cam_grains.jpg")
