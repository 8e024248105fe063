"""One training job from start to end: data, training, scores, the report and W&B."""

import logging
from pathlib import Path

from pollen_lab.core.files import read_json
from pollen_lab.datasets.fingerprint import fingerprint
from pollen_lab.evaluation.metrics import HEADLINE
from pollen_lab.evaluation.results import METRICS_FILE
from pollen_lab.reports.explaining import explain_for_report
from pollen_lab.reports.run_report import FIGURES, PER_TAXON_FILE, write_run_report
from pollen_lab.reports.wandb_results import log_results
from pollen_lab.training.callbacks import ValidationHook
from pollen_lab.training.data import training_data
from pollen_lab.training.demo_budget import demo_notes, with_demo_budget
from pollen_lab.training.run import augmentation_plan, train_and_score, untrained_model
from pollen_lab.training.run_folder import RunFolder
from pollen_lab.training.settings import RunSettings
from pollen_lab.training.tracking import tracked

log = logging.getLogger(__name__)


def run_job(settings: RunSettings, started: float, on_validation: ValidationHook | None = None) -> Path:
    """Runs the job, or what is left of it, and returns its folder. A time budget counts from `started`."""
    settings = with_demo_budget(settings)
    folder = RunFolder(settings.run_dir)
    folder.refuse_other_settings(settings)
    dataset = training_data(settings.data)
    plan, model = augmentation_plan(settings, dataset), untrained_model(settings, dataset)
    with folder.claimed(settings, fingerprint(dataset)):
        if folder.stage == "finished":
            log.info("This run is already finished: %s", folder.path)
            return folder.path
        with tracked(settings.logger, folder.path, settings.model_dump(mode="json"), "train") as logger:
            best = train_and_score(model, dataset, plan, settings, started, logger, on_validation)
            notes = demo_notes(settings, best.card.framing)
            folder.update(notes=notes)
            if settings.task.explained_grains:
                explain_for_report(best, folder.path, settings.task.explained_grains)
            page = write_run_report(folder.path)
            if logger:
                metrics = read_json(folder.path / METRICS_FILE)
                summary = {f"best/{metrics['split']}/{name}": metrics[name] for name in HEADLINE}
                log_results(logger, summary, [folder.path / PER_TAXON_FILE], (folder.path / FIGURES).iterdir())
        folder.update(stage="finished")
    log.info("\n".join([*notes, f"Report: {page}"]))
    return folder.path
