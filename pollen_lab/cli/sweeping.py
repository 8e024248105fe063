"""Hydra's multirun: plans the jobs of a grid or a search, launches the unfinished ones, and writes the table."""

import itertools
import logging
import re
import shutil
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any

import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig, OmegaConf, flag_override

from pollen_lab.cli.composing import quoted, run_settings
from pollen_lab.cli.processes import run_apart
from pollen_lab.core.errors import UserError, validated
from pollen_lab.core.files import exclusive, read_text, require_unused, write_text
from pollen_lab.core.stored import write_stored
from pollen_lab.datasets.fingerprint import fingerprint
from pollen_lab.training.data import outline_data, split_data
from pollen_lab.training.run_folder import RunFolder
from pollen_lab.training.settings import Data, Outline
from pollen_lab.training.sweeps.record import SWEEP_FILE, Job, Sweep, SweepOptions, digest, job_for, job_state
from pollen_lab.training.sweeps.search import Search, SearchOptions, trial_overrides

log = logging.getLogger(__name__)

PLACE_KEYS = ("sweep", "hydra", "trainer", "logger", "search.trials")  # these don't make a command another sweep


def run_sweep(config: DictConfig, hydra_context: Any, launcher: Any, planned: list[str], typed: list[str]) -> None:
    """`planned` are an experiment's overrides, and `typed` the user's, which replace them key by key."""
    for key in ("run_dir", "resume"):
        if config[key]:
            raise UserError(f"A multirun takes no {key}. Give sweep_dir; the same command resumes it.")
    if config.hydra.runtime.choices["hydra/launcher"] == "submitit_slurm" and not shutil.which("srun"):
        raise UserError("This machine has no Slurm: `srun` is not found. Start the sweep on a cluster's login node.")
    parsed = OverridesParser.create(hydra_context.config_loader).parse_overrides(planned + typed)
    choices = {override.get_key_element(): _choices(override) for override in parsed}
    planned_keys = [override.partition("=")[0] for override in planned]
    swept = [values for key, values in choices.items() if len(values) > 1 or key in planned_keys]
    fixed = [values[0] for values in choices.values() if values not in swept]
    options = validated(SweepOptions, {**config.sweep, "is_search": "search" in config})
    name = digest([override for override in planned + typed if not override.lstrip("+").startswith(PLACE_KEYS)])
    slug = re.sub(r"\W+", "-", options.title.split(":")[0].lower())
    folder = Path(config.sweep_dir or f"sweeps/{slug}-{name}").expanduser().resolve()
    with flag_override(config, "readonly", False):
        config.sweep_dir = str(folder)
    if not (folder / SWEEP_FILE).is_file():
        require_unused(folder)
    runner = Runner(config, hydra_context, launcher, folder, fixed, Sweep(options=options))
    if options.is_search and swept:
        raise UserError(
            f"A search takes no comma-separated values. Put {swept[0][0].partition('=')[0]} in search.space."
        )
    jobs = [runner.job(overrides) for overrides in itertools.product(*swept)]  # a mistake shows before any work
    with exclusive(folder):
        if options.is_search:
            _search(runner, validated(SearchOptions, OmegaConf.to_container(config.search)), jobs[0].folder)
        else:
            runner.launch({job: [] for job in jobs})
        runner.report()
    states = [job_state(folder / job.folder)[0] for job in runner.sweep.jobs]
    if "finished" not in states or (not options.is_search and set(states) != {"finished"}):
        log.error("%d of %d jobs did not finish.", len(states) - states.count("finished"), len(states))
        sys.exit(1)


def run_sweep_job(config: DictConfig) -> None:
    """One job, wherever the launcher has put it."""
    hook = None
    if config.sweep.trial:
        study, number = config.sweep.trial.split("/")
        options = validated(SearchOptions, OmegaConf.to_container(config.search))
        hook = partial(_report_trial, Path(config.sweep_dir), study, options, int(number))
    run_apart(run_settings(config).changed({"task.measure_cost": True}), hook, config.sweep.workers)


def _report_trial(folder: Path, study: str, options: SearchOptions, number: int, *validation: Any) -> None:
    Search(folder, study, options).report(number, *validation)


def _choices(override: Any) -> list[str]:
    key = override.get_key_element()
    if not override.is_sweep_override():
        return [override.input_line]
    if not override.is_discrete_sweep():
        raise UserError(f"{override.input_line} is no list of values. For ranges, use search=learning_rate.")
    return [f"{key}={value}" for value in override.sweep_string_iterator()]


@cache
def _data_fingerprint(data: Data, outline: Outline | None) -> str:
    return fingerprint(outline_data(data, outline) if outline else split_data(data))


class Runner:
    def __init__(
        self, config: DictConfig, hydra_context: Any, launcher: Any, folder: Path, fixed: list[str], sweep: Sweep
    ) -> None:
        self.config, self.loader = config, hydra_context.config_loader
        self.launcher, self.folder, self.sweep = launcher, folder, sweep
        self.fixed = [*fixed, quoted(f"sweep_dir={folder}")]
        self.tracking_group = [] if config.logger.group else [quoted(f"logger.group={folder.name}")]
        self.on_this_machine = config.hydra.runtime.choices["hydra/launcher"] == "basic"

    def compose(self, overrides: list[str]) -> DictConfig:
        config = self.loader.load_sweep_config(self.config, overrides)
        return OmegaConf.masked_copy(config, [key for key in config if key != "hydra"])

    def job(self, swept: Sequence[str]) -> Job:
        settings = run_settings(self.compose([*self.fixed, *swept]))
        if bool(settings.outline) != bool(self.config.get("outline")):
            raise UserError("Outline models have scores of their own. Give task=outline a sweep to itself.")
        return job_for(swept, settings, _data_fingerprint(settings.data, settings.outline))

    def overrides(self, job: Job) -> list[str]:
        return [*self.fixed, *job.swept, *self.tracking_group, quoted(f"run_dir={self.folder / job.folder}")]

    def launch(self, jobs: dict[Job, list[str]]) -> None:
        """Records the jobs, and runs the unfinished ones, each with its further overrides."""
        self.sweep.jobs += [job for job in jobs if job not in self.sweep.jobs]
        write_stored(self.folder / SWEEP_FILE, self.sweep)
        waiting = {
            job.folder: self.overrides(job) + further
            for job, further in jobs.items()
            if job_state(self.folder / job.folder)[0] != "finished"
        }
        if jobs:
            log.info("%d of %d jobs to run, in %s", len(waiting), len(jobs), self.folder)
        if self.on_this_machine and self.sweep.options.workers > 1:  # Hydra's own launcher takes one job at a time
            with ThreadPoolExecutor(self.sweep.options.workers) as pool:
                list(pool.map(run_sweep_job, [self.compose(overrides) for overrides in waiting.values()]))
        elif waiting:
            for result in self.launcher.launch(list(waiting.values()), initial_job_idx=0):
                _ = result.return_value  # raises what went wrong outside the job's own process

    def report(self) -> None:
        from pollen_lab.reports.sweep_report import TABLE_FILE, write_sweep_report
        from pollen_lab.reports.wandb_results import log_results
        from pollen_lab.training.tracking import tracked

        pictures = write_sweep_report(self.folder)
        tracking = run_settings(self.compose(self.overrides(self.sweep.jobs[0]))).logger
        with tracked(tracking, self.folder, self.sweep.model_dump(mode="json"), "table") as logger:
            if logger:
                log_results(logger, {}, [self.folder / TABLE_FILE], pictures)
        print(read_text(self.folder / "table.md"))
        log.info("Report: %s", self.folder / "report.html")


def _search(runner: Runner, options: SearchOptions, base: str) -> None:
    """The study is named after the settings and the space, so a changed search starts afresh."""
    if (options.metric == "dice") != bool(runner.config.get("outline")):
        raise UserError("search.metric must be dice for task=outline, and for no other task.")
    name = digest([base, options.model_dump(include={"metric", "space"})])
    search = Search(runner.folder, name, options, runner.config.seed)
    earlier = [trial for trial in search.study.trials if trial.params.keys() == options.space.keys()]
    runner.sweep.jobs = list(dict.fromkeys(runner.job(trial_overrides(trial)) for trial in earlier))
    runner.launch({})
    while trials := search.next_trials(runner.sweep.options.workers):
        jobs = [runner.job(trial_overrides(trial)) for trial in trials]
        runner.launch({job: [f"sweep.trial='{name}/{trial.number}'"] for job, trial in zip(jobs, trials, strict=True)})
        for job, trial in zip(jobs, trials, strict=True):
            search.close(trial, runner.folder / job.folder)
    if search.completed:
        search.write_summary()
        best = RunFolder(runner.folder / runner.job(trial_overrides(search.study.best_trial)).folder).stored_config()
        _write_best(runner.folder, best)


def _write_best(folder: Path, stored: dict[str, Any]) -> None:
    """best.yaml: the trial's settings, on the root config without any model of its own."""
    cleared = [{f"override {group}": None} for group in ("model", "aug")]
    config = {"defaults": ["config", "_self_", *cleared], **stored, "run_dir": None}
    config["logger"]["group"] = None
    write_text(folder / "best.yaml", yaml.safe_dump(config, sort_keys=False, allow_unicode=True))
    log.info('Run the best trial: python train.py --config-dir "%s" --config-name best', folder)
