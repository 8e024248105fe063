"""One training job from start to end: data, training, scores, the report and W&B."""

import logging
import time
from collections.abc import Sequence
from pathlib import Path

from pytorch_lightning.loggers import WandbLogger

from pollen_lab.core.files import read_json
from pollen_lab.counting.reference import write_reference
from pollen_lab.datasets.crop_names import NO_SAMPLES
from pollen_lab.datasets.fingerprint import fingerprint
from pollen_lab.evaluation.cost import measure_cost
from pollen_lab.evaluation.explanation import ModelExplainer
from pollen_lab.evaluation.exporting import prepare_for_counting
from pollen_lab.evaluation.metrics import HEADLINE
from pollen_lab.evaluation.outcomes import read_outcomes
from pollen_lab.evaluation.results import METRICS_FILE, outcomes_file
from pollen_lab.inference.saved import load_model
from pollen_lab.inference.stages import joint_card
from pollen_lab.morphometry.scoring import SCORED_FILE
from pollen_lab.reports.explaining import explain_for_report
from pollen_lab.reports.run_report import PER_TAXON_FILE, pictures_of, write_run_report
from pollen_lab.reports.wandb_results import log_results
from pollen_lab.training.callbacks import ValidationHook
from pollen_lab.training.data import source_data
from pollen_lab.training.demo_budget import demo_notes, with_demo_budget
from pollen_lab.training.fitting import fit
from pollen_lab.training.hardware import choose_device, process_rank
from pollen_lab.training.run import augmentation_plan, run_data, train_and_score, untrained_task
from pollen_lab.training.run_folder import RunFolder
from pollen_lab.training.settings import RunSettings
from pollen_lab.training.tracking import tracked
from pollen_lab.training.two_stage import join_and_score, stage_settings

log = logging.getLogger(__name__)


def run_job(settings: RunSettings, started: float, on_validation: ValidationHook | None = None) -> Path:
    """Runs the job, or what is left of it, and returns its folder. A time budget counts from `started`."""
    if process_rank(settings.trainer) > 0:
        logging.getLogger("pollen_lab").setLevel(logging.ERROR)
    return _Job(with_demo_budget(settings)).run(started, on_validation)


class _Job:
    """Data and models are made ready before the folder is touched, so that a mistake leaves nothing behind."""

    def __init__(self, settings: RunSettings) -> None:
        self.settings, self.folder = settings, RunFolder(settings.run_dir)
        self.folder.refuse_other_settings(settings)
        self.dataset = run_data(source_data(settings), settings)
        self.plan = augmentation_plan(settings, self.dataset)
        self.task = None if settings.has_two_stages else untrained_task(settings, self.dataset)
        self.stages = [_Job(stage) for stage in stage_settings(settings)] if settings.has_two_stages else []

    def run(self, started: float, on_validation: ValidationHook | None = None) -> Path:
        settings, folder, dataset, task = self.settings, self.folder, self.dataset, self.task
        if process_rank(settings.trainer) > 0:  # it trains along, and leaves the rest to the first process
            while folder.stage is None:
                time.sleep(0.1)
            self._run_stages(started)
            if task and folder.stage == "started":
                fit(task, dataset, self.plan, settings, started, None, None)
            return folder.path
        with folder.claimed(settings, fingerprint(dataset)):
            if folder.stage == "finished":
                log.info("This run is already finished: %s", folder.path)
                return folder.path
            self._run_stages(started)
            with tracked(settings.logger, folder.path, settings.model_dump(mode="json"), settings.task.name) as logger:
                if task:
                    train_and_score(task, dataset, self.plan, settings, started, logger, on_validation)
                else:
                    join_and_score(settings, dataset)
                notes = [problem.message for problem in dataset.problems if problem.kind == NO_SAMPLES]
                notes += _describe_detector(settings, folder) if settings.task.name == "detector" else []
                folder.update(notes=notes)
                page = write_run_report(folder.path)
                if logger:
                    _log_results(logger, folder, task.headline if task else HEADLINE)
            folder.update(stage="finished")
            if settings.trainer.export_int8 and settings.task.name == "detector":
                prepare_for_counting(folder.path, dataset)
        log.info("\n".join([*notes, f"Report: {page}"]))
        return folder.path

    def _run_stages(self, started: float) -> None:
        while self.stages:  # each is let go of once it has run
            log.info("Training the %s.", self.stages[0].settings.task.name)
            self.stages.pop(0).run(started)
            started = time.time()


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


def _log_results(logger: WandbLogger, folder: RunFolder, headline: Sequence[str]) -> None:
    metrics = read_json(folder.path / METRICS_FILE)
    summary = {f"best/{metrics['split']}/{name}": metrics[name] for name in headline}
    table = SCORED_FILE if "task" in metrics else PER_TAXON_FILE
    log_results(logger, summary, [folder.path / table], pictures_of(folder.path))
