"""What happens between optimiser steps: history, validation, the best model, checkpoints and the progress bar."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any

import pandas as pd
import pytorch_lightning as pl
import torch
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from pollen_lab.core.files import write_text
from pollen_lab.evaluation.outcomes import Outcome
from pollen_lab.evaluation.results import headline
from pollen_lab.training.budget import learning_rate
from pollen_lab.training.learner import Learner
from pollen_lab.training.run_folder import RunFolder
from pollen_lab.training.validation import Validation

log = logging.getLogger(__name__)

HISTORY_ROWS = 50
WORK_PER_VALIDATION = 3  # training pixels per validation pixel, each of which costs about three passes

ValidationHook = Callable[[float, dict[str, float]], None]  # progress and the history row; may raise to stop the run


class StepCallback(pl.Callback):
    """Acts after each optimiser step, rather than after each micro-batch."""

    def on_train_batch_end(self, trainer: pl.Trainer, learner: Any, outputs: Any, batch: Any, index: int) -> None:
        if (index + 1) % trainer.accumulate_grad_batches == 0:
            self.after_step(trainer, learner)

    def after_step(self, trainer: pl.Trainer, learner: Learner) -> None: ...


class History(StepCallback):
    """Records losses, validates at intervals, and keeps the best model in the run folder."""

    def __init__(self, folder: RunFolder, validation: Validation, on_validation: ValidationHook | None) -> None:
        self.folder, self.validation, self.on_validation = folder, validation, on_validation
        self.rows: list[dict[str, float]] = []
        self.terms: dict[str, list[torch.Tensor]] = defaultdict(list)
        self.best_outcomes: list[Outcome] | None = None  # spares scoring the best model again

    def on_train_batch_end(self, trainer: pl.Trainer, learner: Any, outputs: Any, batch: Any, index: int) -> None:
        for name, term in outputs["terms"].items():
            self.terms[name].append(term)
        super().on_train_batch_end(trainer, learner, outputs, batch, index)

    def after_step(self, trainer: pl.Trainer, learner: Learner) -> None:
        validating = self._validation_is_due(learner)
        if not validating and not _passed_a_mark(self.rows, learner.progress, HISTORY_ROWS):
            return
        losses = {
            name: trainer.strategy.reduce(torch.stack(terms).float().mean()) for name, terms in self.terms.items()
        }
        self.terms.clear()
        row = {
            "step": learner.step,
            "epoch": learner.step * learner.schedule.batch_size / learner.samples.epoch_size,
            "progress": learner.progress,
            "minutes": learner.budget.elapsed / 60,
            "lr": learning_rate(learner.schedule, learner.progress),
        } | {f"train_loss/{name}": float(loss) for name, loss in losses.items()}
        self.rows.append(row | self._validate(trainer, learner) if validating else row)
        if trainer.is_global_zero:
            with suppress(PermissionError):  # on Windows, while the file is open in a spreadsheet
                write_text(self.folder.history, pd.DataFrame(self.rows).to_csv(index=False))
            if trainer.logger:
                trainer.logger.log_metrics(self.rows[-1], learner.step)
        if validating and self.on_validation:
            self.on_validation(learner.progress, self.rows[-1])

    @property
    def validated(self) -> list[dict[str, float]]:
        return [row for row in self.rows if f"val/{self.validation.task.best_by}" in row]

    def _validation_is_due(self, learner: Learner) -> bool:
        """Decided by counts and never by timings, so that under a step budget a seed gives one result."""
        if learner.progress >= 1:
            return True
        validated = self.validated
        steps = learner.step - (validated[-1]["step"] if validated else 0)
        pixels = steps * learner.schedule.batch_size * learner.samples.side**2
        return pixels >= WORK_PER_VALIDATION * self.validation.pixels and _passed_a_mark(
            validated, learner.progress, learner.schedule.validations
        )

    def _validate(self, trainer: pl.Trainer, learner: Learner) -> dict[str, float]:
        task, start = self.validation.task, time.time()
        outcomes = self.validation.outcomes(learner.trained, trainer)
        scores = task.scores(outcomes)
        if trainer.is_global_zero:
            log.info("step %d, validation: %s", learner.step, headline(scores, task.followed))
            if all(scores[task.best_by] >= row[f"val/{task.best_by}"] for row in self.validated):
                task.save(self.folder.model, learner.trained, scores["threshold"])
                self.best_outcomes = outcomes
        losses = self.validation.losses(learner.trained, learner.device)
        learner.budget.validation_seconds = time.time() - start
        return {f"val/{name}": scores[name] for name in task.followed} | {f"val_loss/{k}": v for k, v in losses.items()}

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self.rows}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.rows = state["rows"]


def _passed_a_mark(rows: list[dict[str, float]], progress: float, marks: int) -> bool:
    """Whether one of evenly spread marks lies between the last row and now."""
    return int(progress * marks) > int((rows[-1]["progress"] if rows else 0) * marks)


class Checkpoints(StepCallback):
    """Saves what a killed run needs to go on."""

    def __init__(self, folder: RunFolder, minutes: float) -> None:
        self.folder, self.seconds = folder, minutes * 60
        self.due = time.time() + self.seconds

    def after_step(self, trainer: pl.Trainer, learner: Learner) -> None:
        start = time.time()
        if learner.progress < 1 and trainer.strategy.broadcast(start >= self.due):
            trainer.save_checkpoint(self.folder.checkpoint, weights_only=False)
            self.due = time.time() + (self.seconds and max(self.seconds, 50 * (time.time() - start)))


class ProgressBar(StepCallback):
    """A bar on a terminal; elsewhere a line now and then. The time left includes scoring and the report."""

    LINE_SECONDS = 30

    def __init__(self, history: History) -> None:
        self.history = history
        self.bar: Progress | None = None
        self.last_line = 0.0

    def on_train_start(self, trainer: pl.Trainer, learner: Any) -> None:
        console = Console(stderr=True)
        if trainer.is_global_zero and console.is_terminal:
            self.bar = Progress(BarColumn(), TaskProgressColumn(), TextColumn("{task.description}"), console=console)
            self.task = self.bar.add_task("starting", total=1)
            self.bar.start()

    def after_step(self, trainer: pl.Trainer, learner: Learner) -> None:
        left = timedelta(seconds=round(learner.budget.seconds_left(max(learner.progress, 1e-9))))
        last = self.history.rows[-1] if self.history.rows else {}
        loss = sum(value for name, value in last.items() if name.startswith("train_loss/"))
        status = f"step {learner.step}{f', loss {loss:.3f}' if last else ''}, about {left} left"
        if self.bar:
            self.bar.update(self.task, completed=learner.progress, description=status)
        elif trainer.is_global_zero and learner.step > 2 and time.time() - self.last_line > self.LINE_SECONDS:
            log.info("%3.0f%%  %s", 100 * learner.progress, status)
            self.last_line = time.time()

    def on_train_end(self, *_: Any) -> None:
        if self.bar:
            self.bar.stop()

    def on_exception(self, *_: Any) -> None:
        self.on_train_end()
