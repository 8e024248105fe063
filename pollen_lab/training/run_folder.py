"""The files of a run, and the rule that a folder only ever holds one run."""

import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import yaml

from pollen_lab import __version__
from pollen_lab.core.errors import UserError
from pollen_lab.core.files import exclusive, read_json, require_unused, write_json, write_text
from pollen_lab.core.yaml_files import read_yaml
from pollen_lab.training.settings import RunSettings

FORMAT_VERSION = 1
LIBRARIES = ("torch", "torchvision", "pytorch-lightning", "torchmetrics", "albumentations", "timm", "numpy")


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def config(self) -> Path:
        return self.path / "config.yaml"

    @property
    def record(self) -> Path:
        return self.path / "run.json"

    @property
    def history(self) -> Path:
        return self.path / "history.csv"

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.ckpt"

    @property
    def model(self) -> Path:
        return self.path / "model"

    @property
    def stage(self) -> str | None:
        """`started`, then `trained` once the best model is final, then `finished` with every result written."""
        return read_json(self.record)["stage"] if self.record.is_file() else None

    def stored_config(self) -> dict[str, Any]:
        if not self.config.is_file():
            raise UserError(f"{self.path} is not a run folder: it has no {self.config.name}.")
        return read_yaml(self.config)

    def update(self, **facts: Any) -> None:
        write_json(self.record, read_json(self.record) | facts)

    def refuse_other_settings(self, settings: RunSettings) -> None:
        if not self.config.is_file():
            require_unused(self.path)
        elif changes := _changes(RunSettings(**self.stored_config()).identity(), settings.identity()):
            raise UserError(
                f"{self.path} holds a run with other settings ({'; '.join(changes[:5])}). "
                "Name a new run_dir, or go on with that run by resume=ITS_FOLDER."
            )

    @contextmanager
    def claimed(self, settings: RunSettings, data_fingerprint: str) -> Iterator[None]:
        """Starts the run, or takes up the same run again, and keeps other processes out meanwhile."""
        with exclusive(self.path):
            self.refuse_other_settings(settings)
            if self.stage is None:
                self._start(settings, data_fingerprint)
            elif read_json(self.record)["data_fingerprint"] != data_fingerprint:
                raise UserError(
                    f"The images or labels have changed since the run in {self.path}, "
                    "or this release splits or generates them otherwise. Name a new run_dir."
                )
            for leftover in [*self.path.glob(".partial-*"), *self.model.glob(".partial-*")]:
                leftover.unlink()
            yield

    def _start(self, settings: RunSettings, data_fingerprint: str) -> None:
        write_text(self.config, yaml.safe_dump(settings.model_dump(mode="json"), sort_keys=False, allow_unicode=True))
        versions = {"pollen-lab": __version__, "python": platform.python_version()}
        record = {
            "format_version": FORMAT_VERSION,
            "stage": "started",
            "data_fingerprint": data_fingerprint,
            "versions": versions | {library: version(library) for library in LIBRARIES},
        }
        write_json(self.record, record)


def flattened(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings by their dotted names."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        flat |= flattened(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat


def _changes(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> list[str]:
    old, new = flattened(stored), flattened(wanted)
    return [f"{key} was {old.get(key)}, now {new.get(key)}" for key in old | new if old.get(key) != new.get(key)]
