"""Assembles the samples, the Lightning module and the trainer for a task, and trains."""

import logging
import sys
import warnings
from contextlib import closing
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins.environments import LightningEnvironment, TorchElasticEnvironment
from pytorch_lightning.plugins.io import TorchCheckpointIO
from pytorch_lightning.strategies import DDPStrategy
from pytorch_lightning.utilities import move_data_to_device

from pollen_lab.augment.plan import AugmentationPlan
from pollen_lab.core.errors import UserError
from pollen_lab.core.files import atomic
from pollen_lab.datasets.fields import Dataset
from pollen_lab.evaluation.exporting import is_worth_preparing
from pollen_lab.evaluation.outcomes import Outcome
from pollen_lab.training import hardware
from pollen_lab.training.budget import Budget
from pollen_lab.training.callbacks import Checkpoints, History, ProgressBar, ValidationHook
from pollen_lab.training.learner import Learner, batch_losses
from pollen_lab.training.run_folder import RunFolder
from pollen_lab.training.samples import Samples, collate
from pollen_lab.training.settings import Hardware, RunSettings, is_slurm_task
from pollen_lab.training.tasks.task import Task
from pollen_lab.training.validation import Validation

log = logging.getLogger(__name__)

EXPLAINED_FIELD_COST = 8  # Grad-CAM for the report, in fields scored
EXPORT_COST = 4  # calibrating INT8 and scoring it against float, in validations


class WholeCheckpoints(TorchCheckpointIO):
    """Streams to disk, replaces the last checkpoint only when whole, and loads nothing but tensors and numbers."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with atomic(Path(path)) as partial, partial.open("wb") as stream:
            try:
                torch.save(checkpoint, stream)
            except RuntimeError as error:  # on a full disk, torch fails a second time in closing the file
                raise error.__context__ or error from None


def fit(
    task: Task,
    dataset: Dataset,
    plan: AugmentationPlan,
    settings: RunSettings,
    started: float,
    logger: Logger | None,
    on_validation: ValidationHook | None,
) -> list[Outcome] | None:
    """Trains until the budget is used up, leaving the best model in the run folder.

    Returns that model's validation outcomes, if this process has them.
    """
    folder = RunFolder(settings.run_dir)
    schedule = settings.schedule.model_copy(update={"lr": settings.schedule.lr * task.lr_factor})
    device = hardware.choose_device(settings.trainer)
    precision = hardware.choose_precision(settings.trainer, device)
    rank = hardware.process_rank(settings.trainer)
    pixels = folder.path / f".pixels-{rank}"
    with closing(task.samples(dataset.splits["val"], None, 0, pixels)) as clean:
        micro_batch = _micro_batch(task, clean, settings, device, precision)
        validation = Validation.of(task, dataset.splits["val"], clean, micro_batch)
    with closing(task.samples(dataset.splits["train"], plan, settings.seed, pixels)) as samples:
        budget = Budget.of(schedule, samples.epoch_size, started)
        budget.validation_seconds = validation.expected_seconds(device)
        exports = settings.trainer.export_int8 and is_worth_preparing(dataset)
        budget.closing_validations = _closing_validations(task, dataset) + EXPORT_COST * exports
        if budget.seconds and budget.elapsed + budget.closing_seconds > 0.75 * budget.seconds:
            log.warning("Start-up and scoring need most of schedule.max_minutes, so the run may take longer.")
        passes = schedule.batch_size // (micro_batch * settings.trainer.processes)
        log.info(
            "Training on %s in %s: %s, %d an epoch, in batches of %d%s.",
            *(device, precision, task.description, samples.epoch_size, schedule.batch_size),
            f" ({passes} passes of {micro_batch})" if passes > 1 else "",
        )
        if rank == 0:
            folder.update(
                device=str(device), precision=precision, micro_batch=micro_batch, epoch_size=samples.epoch_size
            )
        workers = hardware.choose_workers(schedule.workers, device, settings.trainer.devices)
        history = History(folder, validation, on_validation)
        callbacks = [history, Checkpoints(folder, settings.trainer.checkpoint_minutes), ProgressBar(history)]
        checkpoint = folder.checkpoint if folder.checkpoint.is_file() else None
        if checkpoint:
            log.info("Resuming from %s.", checkpoint)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")  # advice for other set-ups
            trainer = _trainer(settings.trainer, device, precision, passes, callbacks, logger)
            learner = Learner(task.network, samples, schedule, budget, micro_batch, workers)
            try:
                trainer.fit(learner, ckpt_path=checkpoint, weights_only=True)
            except SystemExit:  # how Lightning leaves on a signal, and after SIGTERM with status 0
                sys.exit(f'Stopped. Go on with: pollen-lab train "resume={folder.path}"')
    return history.best_outcomes


def _micro_batch(task: Task, samples: Samples, settings: RunSettings, device: torch.device, precision: str) -> int:
    wanted, processes = settings.trainer.micro_batch, settings.trainer.processes
    share, rest = divmod(settings.schedule.batch_size, processes)
    if rest:
        raise UserError(f"schedule.batch_size must be a multiple of the {processes} processes that share it.")
    if wanted and share % min(wanted, share):
        raise UserError(f"trainer.micro_batch must divide the {share} windows that a process takes per step.")
    if wanted:
        return min(wanted, share)
    pair = move_data_to_device(collate([samples[0], samples[1]]), device)
    memory = hardware.memory_for_a_pass(settings.trainer, device)
    return hardware.choose_micro_batch(
        task.network.to(device), lambda trial: batch_losses(trial, pair), share, memory, precision
    )


def _closing_validations(task: Task, dataset: Dataset) -> float:
    val, test = dataset.splits["val"], dataset.splits.get("test", [])
    return 1 + task.pixels(test) / task.pixels(val) + EXPLAINED_FIELD_COST / len(val)


def _trainer(
    settings: Hardware, device: torch.device, precision: Any, passes: int, callbacks: list[Any], logger: Logger | None
) -> pl.Trainer:
    logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)
    logging.getLogger("lightning_fabric").setLevel(logging.ERROR)
    on_a_cluster = settings.processes > 1 and (TorchElasticEnvironment.detect() or is_slurm_task())
    return pl.Trainer(
        accelerator=device.type,
        devices=settings.devices,
        num_nodes=settings.num_nodes,
        precision=precision,
        accumulate_grad_batches=passes,
        callbacks=callbacks,
        logger=logger or False,
        strategy=DDPStrategy(
            find_unused_parameters=True,
            broadcast_buffers=False,
            process_group_backend="gloo" if sys.platform == "win32" else None,
        )
        if settings.processes > 1
        else "auto",
        plugins=[WholeCheckpoints(), *([] if on_a_cluster else [LightningEnvironment()])],
        max_epochs=1,  # one endless epoch, which the budget ends
        deterministic="warn" if device.type == "cuda" else None,
        use_distributed_sampler=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
