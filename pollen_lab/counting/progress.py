"""How far a count has come: a bar on a terminal, and elsewhere a line now and then."""

import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from pollen_lab.counting.scans import Frame

log = logging.getLogger(__name__)

LINE_SECONDS = 20


def with_progress(
    searched: Iterable[tuple[Frame, str | None]], frames: Sequence[Frame]
) -> Iterator[tuple[Frame, str | None]]:
    console, total = Console(stderr=True), sum(frame.pixels for frame in frames)
    columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.description}")
    bar = Progress(*columns, console=console)
    task, done = bar.add_task("starting", total=total), 0
    started = time.monotonic()
    next_line = started + 2
    if console.is_terminal:
        bar.start()
    try:
        for number, (frame, fault) in enumerate(searched, 1):
            done, now = done + frame.pixels, time.monotonic()
            left = timedelta(seconds=round((now - started) * (total - done) / done))
            status = f"frame {number:,} of {len(frames):,}, about {left} left"
            bar.update(task, completed=done, description=status)
            if not console.is_terminal and (now > next_line or done == total):
                log.info("%3.0f%%  %s", 100 * done / total, status)
                next_line = now + LINE_SECONDS
            yield frame, fault
    finally:
        if console.is_terminal:
            bar.stop()
