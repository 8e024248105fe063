"""One W&B run per job."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pytorch_lightning.loggers import WandbLogger

from pollen_lab.training.settings import Tracking


@contextmanager
def tracked(tracking: Tracking, folder: Path, config: dict[str, Any], job_type: str) -> Iterator[WandbLogger | None]:
    """A logger for the work in a folder, or None where logging is off. A resumed job keeps its W&B id."""
    if tracking.mode == "disabled":
        yield None
        return
    import wandb

    run = wandb.init(
        mode=tracking.mode,
        project=tracking.project,
        entity=tracking.entity,
        group=tracking.group,
        job_type=job_type,
        name=folder.name,
        id=hashlib.sha256(f"{folder.resolve()}{config}".encode()).hexdigest()[:16],
        resume="allow" if tracking.mode == "online" else None,
        dir=folder,
        config=config,
        settings=wandb.Settings(silent=True, console="off", disable_git=True, x_disable_stats=True),
    )
    exit_code = 1
    try:
        yield WandbLogger(experiment=run)
        exit_code = 0
    finally:
        run.finish(exit_code)
