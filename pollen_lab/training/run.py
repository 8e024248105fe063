"""One run: from settings and data to a scored model in the run folder."""

import logging
from collections.abc import Callable

import torch
from pytorch_lightning.loggers import Logger

from pollen_lab.augment.plan import AugmentationPlan, plan_augmentation
from pollen_lab.datasets.fields import Dataset, grains_per_taxon
from pollen_lab.training.augmented_set import augmented_set
from pollen_lab.training.callbacks import ValidationHook
from pollen_lab.training.data import task_data
from pollen_lab.training.fitting import fit
from pollen_lab.training.hardware import choose_device
from pollen_lab.training.run_folder import RunFolder
from pollen_lab.training.settings import RunSettings
from pollen_lab.training.tasks.classification import Classification
from pollen_lab.training.tasks.detection import Detection
from pollen_lab.training.tasks.outlining import Outlining
from pollen_lab.training.tasks.selection import Selection
from pollen_lab.training.tasks.task import Task

log = logging.getLogger(__name__)

TASKS: dict[str, Callable[[RunSettings, Dataset], Task]] = {
    "detector": Detection,
    "classifier": Classification,
    "selector": Selection,
    "outline": Outlining,
}


def run_data(source: Dataset, settings: RunSettings) -> Dataset:
    """What the run trains and is scored on, and whose fingerprint it stores."""
    dataset = task_data(source, settings)
    return augmented_set(dataset, settings) if settings.data.augmented_set.split else dataset


def untrained_task(settings: RunSettings, dataset: Dataset) -> Task:
    torch.manual_seed(settings.seed)
    return TASKS[settings.task.name](settings, dataset)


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
        augmentation = plan.summary() if dataset.splits["train"] else "Every training grain is generated anew."
        log.info("%s\nModel: %s parameters.", augmentation, f"{parameters:,}")
        folder.update(parameters=parameters, augmentation=augmentation)
        validated = fit(task, dataset, plan, settings, started, logger, on_validation)
        folder.update(stage="trained")
    folder.checkpoint.unlink(missing_ok=True)
    best, threshold = task.load(folder.model)
    device = choose_device(settings.trainer)
    outcomes = {"val": validated or task.outcomes(best, device, dataset.splits["val"])}
    if "test" in dataset.splits:
        outcomes["test"] = task.outcomes(best, device, dataset.splits["test"])
    task.write_results(folder.path, outcomes, threshold, dataset)
