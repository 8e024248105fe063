"""An Optuna study whose trials are the jobs of a sweep. It lives in the sweep's folder, and survives a kill."""

import json
from pathlib import Path
from typing import Any, Literal

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage
from optuna.trial import FrozenTrial, TrialState
from pydantic import NonNegativeInt, PositiveInt

from pollen_lab.core.errors import UserError
from pollen_lab.core.files import read_json, write_json
from pollen_lab.training.settings import Section
from pollen_lab.training.sweeps.record import SEARCH_FILE, job_state

STUDY_FILE = "study.journal"
PRUNING_STEPS = 10  # a trial reports by tenths of its budget
NEVER_PRUNED_BEFORE = 3


class Dimension(Section):
    low: int | float | None = None
    high: int | float | None = None
    log: bool = False
    choices: list[bool | int | float | str] | None = None

    def distribution(self) -> BaseDistribution:
        if self.choices:
            return CategoricalDistribution(self.choices)
        if self.low is None or self.high is None:
            raise ValueError("give `low` and `high`, or `choices`")
        if isinstance(self.low, int) and isinstance(self.high, int):
            return IntDistribution(self.low, self.high, log=self.log)
        return FloatDistribution(self.low, self.high, log=self.log)


class SearchOptions(Section):
    trials: PositiveInt
    metric: Literal["precision", "recall", "f1", "map50", "map50_95", "dice"]
    prune: bool
    startup_trials: NonNegativeInt
    space: dict[str, Dimension]


class Search:
    def __init__(self, folder: Path, name: str, options: SearchOptions, seed: int = 0) -> None:
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self.folder, self.options, self.seed = folder, options, seed
        try:
            self.space = {key: dimension.distribution() for key, dimension in options.space.items()}
        except ValueError as error:
            raise UserError(f"In search.space: {error}.") from error
        journal = str(folder / STUDY_FILE)
        self.storage = JournalStorage(JournalFileBackend(journal, JournalFileOpenLock(journal)))  # needs no symlinks
        median = optuna.pruners.MedianPruner(options.startup_trials, NEVER_PRUNED_BEFORE)
        self.study = optuna.create_study(
            storage=self.storage,
            study_name=name,
            direction="maximize",
            pruner=median if options.prune else optuna.pruners.NopPruner(),
            load_if_exists=True,
        )

    def next_trials(self, most: int) -> list[FrozenTrial]:
        """Interrupted trials first, then new ones, until the study has its number."""
        for trial in self._running():
            if trial.params.keys() != self.space.keys():  # killed while it was being drawn
                self.study.tell(trial.number, state=TrialState.FAIL)
        while len(self._running()) < most and (count := len(self.study.trials)) < self.options.trials:
            # Seeded by its number, so that a resumed study does not draw its first trials again.
            self.study.sampler = optuna.samplers.TPESampler(
                n_startup_trials=self.options.startup_trials, seed=self.seed * 100_000 + count, constant_liar=True
            )
            self.study.ask(self.space)
        return self._running()[:most]

    def report(self, number: int, progress: float, row: dict[str, float]) -> None:
        """Takes a validation of a running trial, and raises TrialPruned if the trial should stop."""
        study_id = self.storage.get_study_id_from_name(self.study.study_name)
        trial = optuna.Trial(self.study, self.storage.get_trial_id_from_study_id_trial_number(study_id, number))
        step = int(progress * PRUNING_STEPS)
        if step not in self.study.trials[number].intermediate_values:
            trial.report(row[f"val/{self.options.metric}"], step)
        if progress < 1 and trial.should_prune():
            raise optuna.TrialPruned(f"below the median at {progress:.0%} of its budget")

    def close(self, trial: FrozenTrial, run_dir: Path) -> None:
        """Tells the study how the trial's job ended. Only the validation split counts."""
        state, _ = job_state(run_dir)
        if state == "finished":
            metrics = read_json(run_dir / "metrics.json")
            self.study.tell(trial.number, metrics["other_splits"].get("val", metrics)[self.options.metric])
        else:
            self.study.tell(trial.number, state=TrialState.PRUNED if state == "pruned" else TrialState.FAIL)

    @property
    def completed(self) -> list[FrozenTrial]:
        return self.study.get_trials(states=[TrialState.COMPLETE])

    def write_summary(self) -> None:
        """search.json: the trials, and how much each setting mattered where the scores allow saying."""
        varied = len({trial.value for trial in self.completed}) > 1
        summary: dict[str, Any] = {
            "metric": self.options.metric,
            "log_scale": [key for key, dimension in self.options.space.items() if dimension.log],
            "trials": [{"number": t.number, "value": t.value, "params": t.params} for t in self.completed],
            "importances": optuna.importance.get_param_importances(self.study) if varied else {},
        }
        write_json(self.folder / SEARCH_FILE, summary)

    def _running(self) -> list[FrozenTrial]:
        return self.study.get_trials(states=[TrialState.RUNNING])


def trial_overrides(trial: FrozenTrial) -> list[str]:
    """Numbers keep four digits, in the config as in the table."""
    values = {key: float(f"{value:.4g}") if isinstance(value, float) else value for key, value in trial.params.items()}
    return [f"{key}={value if isinstance(value, str) else json.dumps(value)}" for key, value in values.items()]
