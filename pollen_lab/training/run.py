"""One run: from settings and data to a scored model in the run folder."""

import logging

import torch
from pytorch_lightning.loggers import Logger

from pollen_lab.augment.plan import AugmentationPlan, plan_augmentation
from pollen_lab.datasets.fields import Dataset, grains_per_taxon
from pollen_lab.evaluation.results import write_results
from pollen_lab.training.callbacks import ValidationHook
from pollen_lab.training.fitting import fit
from pollen_lab.training.hardware import choose_device
from pollen_lab.training.run_folder import RunFolder
from pollen_lab.training.settings import RunSettings
from pollen_lab.training.tasks.classification import Classification
from pollen_lab.training.tasks.detection import Detection
from pollen_lab.training.tasks.task import Task

log = logging.getLogger(__name__)


def untrained_task(settings: RunSettings, dataset: Dataset) -> Task:
    torch.manual_seed(settings.seed)
    return (Detection if settings.task.name == "detector" else Classification)(settings, dataset)


def augmentation_plan(settings: RunSettings, dataset: Dataset) -> AugmentationPlan:
    counts = grains_per_taxon(dataset.splits["train"], len(dataset.taxa))
    config = {"name": "none"} if settings.data.augmented_set.split else settings.aug  # its images already are
    return plan_augmentation(config, dataset.taxa, counts.tolist())


def train_and_score(
    task: Task,
    dataset: Dataset,
    plan: AugmentationPlan,
    settings: RunSettings,
    started: float,
    logger: Logger | None = None,
    on_validation: ValidationHook | None = None,
) -> None:
    """Trains, unless an earlier attempt got that far, then scores the best model. The test split is seen only here."""
    folder = RunFolder(settings.run_dir)
    validated = None
    if folder.stage == "started":
        parameters = sum(weight.numel() for weight in task.network.parameters())
        log.info("%s\nModel: %s parameters.", plan.summary(), f"{parameters:,}")
        folder.update(parameters=parameters, augmentation=plan.summary())
        validated = fit(task, dataset, plan, settings, started, logger, on_validation)
        folder.update(stage="trained")
    folder.checkpoint.unlink(missing_ok=True)
    best, threshold = task.load(folder.model)
    device = choose_device(settings.trainer)
    outcomes = {"val": validated or task.outcomes(best, device, dataset.splits["val"])}
    if "test" in dataset.splits:
        outcomes["test"] = task.outcomes(best, device, dataset.splits["test"])
    write_results(folder.path, outcomes, threshold, dataset)
