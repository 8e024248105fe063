"""A run's conversions in the user's cache. Each is made once, also when several jobs start together."""

import hashlib
import json
import logging
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import filelock

from pollen_lab import __version__
from pollen_lab.core.errors import UserError
from pollen_lab.core.files import cache_folder
from pollen_lab.inference.runtimes.converted import Converted, Runtime, is_converted, read_converted

log = logging.getLogger(__name__)


def cache_entry(runtime: Runtime, *source: object) -> Path:
    """`source` is all that tells the model from others, as JSON values."""
    libraries = ["torch", "timm", "onnx" if runtime == "onnx" else "openvino"]
    made_from = [*source, __version__, *map(version, libraries)]
    key = hashlib.sha256(json.dumps(made_from, sort_keys=True).encode()).hexdigest()[:24]
    return cache_folder() / "runtimes" / f"{runtime}-{key}"


def cached(entry: Path, make: Callable[[], Converted]) -> Converted:
    if converted := _sound(entry):
        return converted
    entry.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(entry / ".lock"):
        if converted := _sound(entry):
            return converted
        converted = make()
        converted.write(entry)
    return converted


def _sound(entry: Path) -> Converted | None:
    try:
        return read_converted(entry) if is_converted(entry) else None
    except UserError as error:
        log.debug("Passing over a damaged conversion: %s", error)
        return None
