"""Which processes run a job: this one, one per device, or one apart from its sweep.

Heavy modules are imported late here, because Lightning reads its rank from the environment on import.
"""

from __future__ import annotations

import logging
import multiprocessing
import os
import socket
import sys
import threading
import time
from typing import TYPE_CHECKING

from pollen_lab.cli.main import show_log
from pollen_lab.core.errors import UserError
from pollen_lab.training.run_folder import RunFolder
from pollen_lab.training.settings import RunSettings, was_launched
from pollen_lab.training.sweeps.record import job_state, record_stop, stop_file

if TYPE_CHECKING:
    from pollen_lab.training.callbacks import ValidationHook

log = logging.getLogger(__name__)


def run(settings: RunSettings, started: float, on_validation: ValidationHook | None = None) -> None:
    """Runs a job, starting the processes for several devices unless torchrun or Slurm has."""
    if settings.trainer.processes == 1 or was_launched():
        from pollen_lab.cli.job import run_job

        run_job(settings, started, on_validation)
    elif settings.trainer.num_nodes > 1:
        raise UserError("trainer.num_nodes is above 1. Start one process per device with srun or torchrun.")
    else:
        _run_per_device(settings, started)


def _run_per_device(settings: RunSettings, started: float) -> None:
    import torch.multiprocessing

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    try:
        torch.multiprocessing.spawn(_run_rank, (settings, started, port), settings.trainer.devices)
    except torch.multiprocessing.ProcessExitedException as error:
        raise UserError(f"Training stopped: {error}.") from error


def _run_rank(rank: int, settings: RunSettings, started: float, port: int) -> None:
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
    _begin_child(settings.trainer.devices)
    try:
        run(settings, started)
    except UserError as error:
        log.error("Error: %s", error)
        sys.exit(2)


def run_apart(settings: RunSettings, on_validation: ValidationHook | None, workers: int) -> None:
    """Runs a sweep's job in a process of its own, so that even a crash ends only this job."""
    stop_file(settings.run_dir).unlink(missing_ok=True)
    context = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
    context.set_forkserver_preload(["pollen_lab.cli.job"])  # imported once for all the jobs
    child = context.Process(target=_run_child, args=(settings, on_validation, workers))  # type: ignore[attr-defined]
    child.start()
    child.join()
    if job_state(settings.run_dir)[0] == "unfinished":
        record_stop(settings.run_dir, "failed", f"its process ended with status {child.exitcode}")
    state, reason = job_state(settings.run_dir)
    if reason:
        log.warning("Job %s %s: %s", settings.run_dir.name, state, reason)


def _run_child(settings: RunSettings, on_validation: ValidationHook | None, workers: int) -> None:
    import optuna

    _begin_child(workers)
    try:
        run(settings, time.time(), on_validation)
    except optuna.TrialPruned as pruning:
        record_stop(settings.run_dir, "pruned", str(pruning))
        RunFolder(settings.run_dir).checkpoint.unlink(missing_ok=True)
    except UserError as error:
        record_stop(settings.run_dir, "failed", str(error))
    except Exception as error:
        record_stop(settings.run_dir, "failed", f"{type(error).__name__}: {error}")
        raise


def _begin_child(siblings: int) -> None:
    """Shares out the cores, and ends with the parent, so that a killed command leaves no job running."""
    import torch

    def watch() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    show_log()
    torch.set_num_threads(max(1, torch.get_num_threads() // siblings))
    threading.Thread(target=watch, daemon=True).start()
