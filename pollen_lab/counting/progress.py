"""How far the work has come: a bar on a terminal, and elsewhere a line now and then."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

log = logging.getLogger(__name__)

LINE_SECONDS = 20

Item = TypeVar("Item")


def with_progress(
    items: Iterable[Item], unit: str, count: int, work: Callable[[Item], int] = lambda _: 1, total: int | None = None
) -> Iterator[Item]:
    """Passes on `count` items. Where they differ in `work`, `total` is that of them all."""
    console, total = Console(stderr=True), total or count
    columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.description}")
    bar = Progress(*columns, console=console)
    task, done = bar.add_task("starting", total=total), 0
    started = time.monotonic()
    next_line = started + 2
    if console.is_terminal:
        bar.start()
    try:
        for number, item in enumerate(items, 1):
            done, now = done + work(item), time.monotonic()
            left = timedelta(seconds=round((now - started) * (total - done) / done))
            status = f"{unit} {number:,} of {count:,}, about {left} left"
            bar.update(task, completed=done, description=status)
            if not console.is_terminal and (now > next_line or done == total):
                log.info("%3.0f%%  %s", 100 * done / total, status)
                next_line = now + LINE_SECONDS
            yield item
    finally:
        if console.is_terminal:
            bar.stop()
