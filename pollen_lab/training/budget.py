"""How far a run has come, by steps or by the clock."""

import math
import time
from dataclasses import dataclass

from pollen_lab.training.settings import Schedule

REPORT_SECONDS = 15  # for metrics, figures, the page and W&B
TIMING_MARGIN = 1.3
LEAST_TRAINING_SHARE = 0.25  # of a time budget that is too short for its own start-up and scoring


@dataclass
class Budget:
    steps: int | None
    seconds: float | None  # for the whole run
    started: float  # on the wall clock; a resumed run moves it back by the time already spent
    validation_seconds: float = 0.0  # as last measured
    closing_validations: float = 1.0  # the scoring that follows the last step, in validations' worth
    setup_seconds: float = 0.0  # spent before the first step

    @classmethod
    def of(cls, schedule: Schedule, epoch_size: int, started: float) -> "Budget":
        epoch_steps = schedule.epochs and math.ceil(schedule.epochs * epoch_size / schedule.batch_size)
        limits = [limit for limit in (epoch_steps, schedule.max_steps) if limit]
        steps = min(limits, default=None if schedule.max_minutes else schedule.default_steps)
        return cls(steps, schedule.max_minutes and schedule.max_minutes * 60, started)

    @property
    def elapsed(self) -> float:
        return time.time() - self.started

    @property
    def closing_seconds(self) -> float:
        """Kept free for the work after the last step."""
        return REPORT_SECONDS + TIMING_MARGIN * self.closing_validations * self.validation_seconds

    def progress(self, step: int) -> float:
        """From 0 to 1, when the first of the budgets is used up."""
        by_steps = step / self.steps if self.steps else 0.0
        if self.seconds is None:
            return by_steps
        training = max(self.seconds - self.setup_seconds - self.closing_seconds, LEAST_TRAINING_SHARE * self.seconds)
        return min(1.0, max(by_steps, (self.elapsed - self.setup_seconds) / training))

    def seconds_left(self, progress: float) -> float:
        """At the pace so far, validations included, plus the closing work."""
        return (self.elapsed - self.setup_seconds) * (1 - progress) / progress + self.closing_seconds


def learning_rate(schedule: Schedule, progress: float) -> float:
    if progress < schedule.warmup:
        return schedule.lr * (0.05 + 0.95 * progress / schedule.warmup)
    cosine = (1 + math.cos(math.pi * (progress - schedule.warmup) / (1 - schedule.warmup))) / 2
    return schedule.lr * (schedule.final_lr + (1 - schedule.final_lr) * cosine)
