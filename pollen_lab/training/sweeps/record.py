"""sweep.json: which jobs make up a sweep, and how each one stands."""

import hashlib
import json
import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, PositiveInt

from pollen_lab.core.errors import UserError
from pollen_lab.core.files import read_json, write_json
from pollen_lab.core.stored import read_stored
from pollen_lab.imaging.reading import find_files
from pollen_lab.training.run_folder import RunFolder
from pollen_lab.training.settings import RunSettings, Section

log = logging.getLogger(__name__)

SWEEP_FILE = "sweep.json"
SEARCH_FILE = "search.json"
REPEAT_KEYS = ("seed", "data.fold")  # jobs that differ only in these are repeats of one row

State = Literal["finished", "failed", "pruned", "unfinished"]


class SweepOptions(Section):
    title: str = "Runs"
    workers: PositiveInt = 1
    splits: list[Literal["val", "test"]] | None = None
    per_taxon: bool = False
    published: str | None = None
    trial: str | None = None
    is_search: bool = False


class Job(BaseModel, frozen=True):
    folder: str  # inside the sweep's
    swept: tuple[str, ...]  # the overrides that set it apart

    @property
    def row(self) -> str:
        return " ".join(override for override in self.swept if override.partition("=")[0] not in REPEAT_KEYS)


class Sweep(BaseModel):
    format_version: int = 1
    options: SweepOptions
    jobs: list[Job] = []


def read_sweep(folder: Path) -> Sweep:
    """The sweep in a folder. Any other folder of runs is taken as one, with a row for each run."""
    if (folder / SWEEP_FILE).is_file():
        return read_stored(folder / SWEEP_FILE, Sweep)
    found = {run.name: RunFolder(run) for run in sorted(folder.glob("*")) if RunFolder(run).stage}
    outlines = [name for name, run in found.items() if run.stored_config()["task"]["name"] == "outline"]
    runs = [name for name in found if name not in outlines] or outlines
    if outlines and runs != outlines:
        log.warning("Left out, as an outline model has no boxes or taxa to compare: %s.", ", ".join(outlines))
    if not runs:
        raise UserError(f"{folder} holds no sweep and no runs to compare. Give the sweep_dir of a multirun.")
    return Sweep(options=SweepOptions(), jobs=[Job(folder=name, swept=(name,)) for name in runs])


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:8]


def job_for(swept: Sequence[str], settings: RunSettings, data_fingerprint: str) -> Job:
    """The folder's name follows from the settings and the data, so a changed job is a new job."""
    words = re.sub(r"[^\w.]+", "-", "-".join(override.partition("=")[2] for override in swept))[:60].strip("-.")
    return Job(
        folder=f"{words or 'run'}-{digest([settings.identity(), data_fingerprint, _other_inputs(settings)])}",
        swept=tuple(swept),
    )


def _other_inputs(settings: RunSettings) -> list[tuple[str, int, int]]:
    """The size and time of each further file that the settings name."""
    files = find_files(settings.data.backgrounds) if settings.data.backgrounds else []
    files += sorted(settings.init_from.rglob("*.safetensors")) if settings.init_from else []
    files += [Path(settings.model["config"])] if isinstance(settings.model.get("config"), str) else []
    return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()]


def stop_file(run_dir: Path) -> Path:
    """Beside the run folder, which may not exist yet when a job fails."""
    return run_dir.with_name(f"{run_dir.name}.stopped.json")


def record_stop(run_dir: Path, state: State, reason: str) -> None:
    write_json(stop_file(run_dir), {"state": state, "reason": reason})


def job_state(run_dir: Path) -> tuple[State, str]:
    """With the reason, if it stopped."""
    if RunFolder(run_dir).stage == "finished":
        return "finished", ""
    if stop_file(run_dir).is_file():
        stop = read_json(stop_file(run_dir))
        return stop["state"], stop["reason"]
    return "unfinished", ""
