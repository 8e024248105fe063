"""Puts the reviewed tables in the place of the model's, and never in the place of a user's own work."""

import filecmp
import logging
import os
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from pollen_lab.core.files import atomic
from pollen_lab.counting.folder import (
    CORRECTED_FILE,
    COUNTS_FILE,
    GRAINS_FILE,
    IMAGES_FILE,
    INTERVALS_FILE,
    LABELS,
    REPORT_FILE,
    CountFolder,
    model_name,
    stamp,
)

log = logging.getLogger(__name__)

WRITTEN = "written"  # the topic under which the log keeps the stamp of each file that we write


class Publisher:
    def __init__(self, folder: CountFolder, written: Iterable[list[Any]], contents: Mapping[str, bytes]) -> None:
        """`contents` is what the files should hold now."""
        self._folder, self.notices = folder, dict[str, str]()
        self._ours = {(name, (size, changed)) for name, size, changed in written}
        self._logged, self.stale = set(self._ours), False
        for name, content in contents.items():
            for left_by_a_kill in folder.path.glob(f".partial-*-{name}"):
                left_by_a_kill.unlink()
            file = folder.path / name
            if file.is_file() and (file.read_bytes() == content or self._is_the_models(name)):
                self._ours.add((name, stamp(file)))
                self.stale |= folder.reviewed and file.read_bytes() != content
            elif self._edited(name):
                self.notice(name, f"{file} was edited by hand. The next decision moves it aside, and writes it anew.")
            else:
                self.stale = True

    def notice(self, topic: str, message: str) -> None:
        if self.notices.get(topic) != message:
            log.warning(message)
        self.notices[topic] = message

    def out_of_date(self, name: str, error: OSError) -> None:
        self.notice(f"stale {name}", f"{name} is OUT OF DATE ({error.strerror}). Close it in other programs.")

    def up_to_date(self, name: str) -> None:
        self.notices.pop(f"stale {name}", None)

    @contextmanager
    def replacing(self, contents: Mapping[str, bytes]) -> Iterator[list[tuple[str, Any]]]:
        """The files are written before the block and renamed after it, so it can record them with the decisions."""
        self._set_model_aside()
        with ExitStack() as renames:
            for name, content in reversed([*contents.items()]):  # the first is the first to be renamed
                partial = renames.enter_context(self._replacement(name))
                partial.write_bytes(content)
                self._ours.add((name, stamp(partial)))
                if self._edited(name):
                    self.keep_copy(self._folder.path / name)
            (self._folder.path / REPORT_FILE).unlink(missing_ok=True)
            yield [(WRITTEN, [name, *values]) for name, values in self._ours - self._logged]
            self._logged, self.stale = set(self._ours), False

    def keep_copy(self, file: Path) -> None:
        saved = time.strftime("%Y%m%d-%H%M%S", time.localtime(file.stat().st_mtime))
        copy = file.with_stem(f"{file.stem}_edited_{saved}")
        while copy.exists() and copy.read_bytes() != file.read_bytes():
            copy = copy.with_stem(f"{copy.stem}+")
        _copy(file, copy)
        self.notice(file.name, f"{file} was edited by hand. That version is kept as {copy.name}, and is not used.")

    @contextmanager
    def _replacement(self, name: str) -> Iterator[Path]:
        """Windows refuses to replace a file that Excel has open. That must not fail a decision that is on record."""
        recorded = False
        try:
            with atomic(self._folder.path / name) as partial:
                yield partial
                recorded = True
            self.up_to_date(name)
        except OSError as error:
            if not recorded:
                raise
            self.stale = True
            self.out_of_date(name, error)

    def _is_the_models(self, name: str) -> bool:
        """Counts that differ from the tally of the model's grains are not, whichever file holds them."""
        return name != COUNTS_FILE and filecmp.cmp(self._folder.path / name, self._folder.model_file(name), False)

    def _edited(self, name: str) -> bool:
        file = self._folder.path / name
        return file.exists() and (name, stamp(file)) not in self._ours

    def _set_model_aside(self) -> None:
        """The correction and the labels hold only for the model's own answers, so they go with those."""
        if self._folder.reviewed:
            return
        path = self._folder.path
        for name in (CORRECTED_FILE, INTERVALS_FILE, LABELS):
            if (path / name).exists():
                (path / name).rename(path / model_name(name))
        for name in (COUNTS_FILE, IMAGES_FILE, GRAINS_FILE):  # the last one marks the folder as reviewed
            if (path / name).exists():
                if self._edited(name) and name != COUNTS_FILE:
                    raise OSError(f"{path / name} has changed since the review began. Start the review again.")
                _copy(path / name, path / model_name(name))


def _copy(file: Path, target: Path) -> None:
    """The original is about to be replaced, so the copy must outlast a power cut."""
    with atomic(target) as partial:
        with partial.open("wb") as copy:
            copy.write(file.read_bytes())
            copy.flush()
            os.fsync(copy.fileno())
        shutil.copystat(file, partial)
