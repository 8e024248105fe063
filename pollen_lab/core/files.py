"""Reading text, writing whole files or none, and finding our own folders."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import charset_normalizer
import platformdirs

from pollen_lab.core.errors import UserError


def require_within(path: Path, max_bytes: int, kind: str) -> None:
    if path.stat().st_size > max_bytes:
        raise UserError(f"{path} is larger than {max_bytes / 10**6:g} MB, the limit for {kind}. Split it.")


def read_text(path: Path) -> str:
    """The text of a file saved as UTF-8, UTF-16 or in the Western Windows code page."""
    readings = charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0)
    decoded = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)  # which fits most bytes
    if decoded is None:
        raise UserError(f"{path} is not a text file. Save it as UTF-8.")
    return str(decoded)


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON: {error}.") from error


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a hidden path to write to, which replaces `path` only once the block has finished."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def require_unused(folder: Path) -> None:
    """Refuses an output folder that already holds something, so that results are never replaced or mixed."""
    if folder.is_file() or any(folder.glob("[!.]*")):
        raise UserError(f"{folder} already holds files. Name a new output folder, or remove this one.")


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Keeps other processes from working in the folder meanwhile. A killed process frees it."""
    import filelock

    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(folder / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise UserError(f"Another process is working in {folder}. Wait for it, or name another folder.") from None
    with held:
        yield


def cache_folder() -> Path:
    return Path(os.environ.get("POLLEN_LAB_CACHE") or platformdirs.user_cache_dir("pollen-lab"))


def shipped_folder(name: str) -> Path:
    """`conf` or `experiments`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).is_dir() else package.parent / name
