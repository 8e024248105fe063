"""Spreads a count over a cluster, a job per sample."""

import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path

from pollen_lab.core.errors import UserError
from pollen_lab.counting.scans import Frame
from pollen_lab.counting.searching import Search

DEFAULTS: dict[str, str | int] = {"cluster": "slurm", "timeout_min": 240, "cpus_per_task": 4, "mem_gb": 8}
POLL_SECONDS = 1


def search_on_cluster(
    search: Search, frames: Sequence[Frame], parameters: Mapping[str, str | int], logs: Path
) -> Iterator[tuple[Frame, str | None]]:
    """As `Search.run`. `parameters` are those of submitit's AutoExecutor."""
    try:
        import submitit
    except ImportError as error:
        raise UserError('Counting on a cluster needs submitit. Run pip install -e ".[slurm]".') from error
    parameters = DEFAULTS | dict(parameters)
    samples = [list(group) for _, group in groupby(frames, lambda frame: frame.scan.sample)]
    try:
        executor = submitit.AutoExecutor(logs, cluster=str(parameters.pop("cluster")))
        executor.update_parameters(**{"name": "pollen-lab-count", **parameters})
        waiting = dict(zip(executor.map_array(search.faults, samples), samples, strict=True))
    except (RuntimeError, NameError, ValueError, AssertionError) as error:  # submitit's ways to refuse
        raise UserError(f"The jobs could not be submitted: {error}") from error
    failed = []
    while waiting:
        time.sleep(POLL_SECONDS)
        for job in [job for job in waiting if job.done()]:
            sample = waiting.pop(job)
            if job.exception():
                failed.append(f"{sample[0].scan.sample} (job {job.job_id})")
            else:
                yield from ((frame, job.result().get(frame)) for frame in sample)
    if failed:
        raise UserError(f"These samples' jobs failed: {', '.join(failed)}. See {logs}; run the count again to resume.")
