"""One training job from start to end: data, training, scores, the report and W&B."""

import logging
import time
from pathlib import Path

from pytorch_lightning.loggers import WandbLogger

from pollen_lab.core.files import read_json
from pollen_lab.counting.reference import write_reference
from pollen_lab.datasets.fingerprint import fingerprint
from pollen_lab.evaluation.cost import measure_cost
from pollen_lab.evaluation.explanation import ModelExplainer
from pollen_lab.evaluation.metrics import HEADLINE
from pollen_lab.evaluation.outcomes import read_outcomes
from pollen_lab.evaluation.results import METRICS_FILE, outcomes_file
from pollen_lab.inference.saved import load_model
from pollen_lab.inference.stages import joint_card
from pollen_lab.reports.explaining import explain_for_report
from pollen_lab.reports.run_report import PER_TAXON_FILE, pictures_of, write_run_report
from pollen_lab.reports.wandb_results import log_results
from pollen_lab.training.augmented_set import augmented_set
from pollen_lab.training.callbacks import ValidationHook
from pollen_lab.training.data import task_data
from pollen_lab.training.demo_budget import demo_notes, with_demo_budget
from pollen_lab.training.fitting import fit
from pollen_lab.training.hardware import choose_device, process_rank
from pollen_lab.training.run import augmentation_plan, train_and_score, untrained_task
from pollen_lab.training.run_folder import RunFolder
from pollen_lab.training.settings import RunSettings
from pollen_lab.training.tracking import tracked
from pollen_lab.training.two_stage import check_stages, join_and_score, stage_settings

log = logging.getLogger(__name__)


def run_job(settings: RunSettings, started: float, on_validation: ValidationHook | None = None) -> Path:
    """Runs the job, or what is left of it, and returns its folder. A time budget counts from `started`."""
    is_helper = process_rank(settings.trainer) > 0
    if is_helper:
        logging.getLogger("pollen_lab").setLevel(logging.ERROR)
    settings = with_demo_budget(settings)
    folder = RunFolder(settings.run_dir)
    folder.refuse_other_settings(settings)
    dataset = task_data(settings)
    if settings.data.augmented_set.split:
        dataset = augmented_set(dataset, settings)
    plan = augmentation_plan(settings, dataset)
    # Built before the folder is touched, so that a mistake in the model's settings leaves nothing behind.
    task = None if settings.has_two_stages else untrained_task(settings, dataset)
    if settings.has_two_stages:
        check_stages(settings, dataset)
    if is_helper:  # it trains along, and leaves the rest to the first process
        while folder.stage is None:
            time.sleep(0.1)
        _run_stages(settings, started)
        if task and folder.stage == "started":
            fit(task, dataset, plan, settings, started, None, None)
        return folder.path
    with folder.claimed(settings, fingerprint(dataset)):
        if folder.stage == "finished":
            log.info("This run is already finished: %s", folder.path)
            return folder.path
        _run_stages(settings, started)
        with tracked(settings.logger, folder.path, settings.model_dump(mode="json"), settings.task.name) as logger:
            if task:
                train_and_score(task, dataset, plan, settings, started, logger, on_validation)
            else:
                join_and_score(settings, dataset)
            notes = _describe_detector(settings, folder) if settings.task.name == "detector" else []
            folder.update(notes=notes)
            page = write_run_report(folder.path)
            if logger:
                _log_results(logger, folder)
        folder.update(stage="finished")
    log.info("\n".join([*notes, f"Report: {page}"]))
    return folder.path


def _run_stages(settings: RunSettings, started: float) -> None:
    for number, stage in enumerate(stage_settings(settings) if settings.has_two_stages else []):
        run_job(stage, time.time() if number else started)


def _describe_detector(settings: RunSettings, folder: RunFolder) -> list[str]:
    """Writes what counting needs to know of the validation data, and the Grad-CAM pictures. Returns notes."""
    card = joint_card(folder.model)
    write_reference(folder.model, card, read_outcomes(outcomes_file(folder.path, "val")))
    if settings.has_two_stages:
        return ["Each stage has its own report, in detector/ and classifier/."]
    model, device = load_model(folder.model), choose_device(settings.trainer)
    if settings.task.measure_cost:
        folder.update(**measure_cost(model.detector, device))
    if settings.task.explained_grains:
        explain_for_report(ModelExplainer(model, device=device), folder.path, settings.task.explained_grains)
    return demo_notes(settings, card.framing)


def _log_results(logger: WandbLogger, folder: RunFolder) -> None:
    metrics = read_json(folder.path / METRICS_FILE)
    summary = {f"best/{metrics['split']}/{name}": metrics[name] for name in HEADLINE}
    log_results(logger, summary, [folder.path / PER_TAXON_FILE], pictures_of(folder.path))
