"""Progress on standard error: a bar on a terminal, an occasional line in a log file."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, TypeVar

from vl_tasks._base.errors import escaped

if TYPE_CHECKING:
    from rich.console import Console


def _escape_message(record: logging.LogRecord) -> bool:
    """As a filter of the logger, it also covers the handlers of a program that calls the API."""
    message = record.getMessage()
    if escaped(message) != message:
        record.msg, record.args = escaped(message), ()
    return True


log = logging.getLogger("vl_tasks")
log.addFilter(_escape_message)

_SECONDS_BETWEEN_LINES = 15

Advance = Callable[[int], None]
T = TypeVar("T")


@cache
def _stderr() -> "Console":
    from rich.console import Console

    return Console(stderr=True, markup=False, highlight=False, emoji=False)


@contextmanager
def progress(label: str, total: int | None, *, in_bytes: bool = False) -> Iterator[Advance]:
    """Shows the progress of a block of work. It gives a function to call with each amount that is done."""
    from rich import progress as bars
    from rich.filesize import decimal

    if log.isEnabledFor(logging.INFO) and _stderr().is_terminal:
        with bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.DownloadColumn() if in_bytes else bars.MofNCompleteColumn(),
            bars.TimeRemainingColumn(),
            console=_stderr(),
            transient=True,
            redirect_stdout=False,
        ) as display:
            task = display.add_task(escaped(label), total=total)
            yield lambda amount: display.advance(task, amount)
        return

    done, last_line = 0, time.monotonic()
    show = decimal if in_bytes else str

    def advance(amount: int) -> None:
        nonlocal done, last_line
        done += amount
        if time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            log.info("%s: %s%s", label, show(done), f" of {show(total)}" if total else "")

    yield advance


def in_parallel(action: Callable[[T], object], items: list[T], label: str) -> None:
    """Calls `action` on each item in threads, for work that waits on disks or servers. Stops at the first failure."""
    if len(items) <= 1:
        for item in items:
            action(item)
        return
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(8)
    try:
        with progress(label, len(items)) as advance:
            # In runs, since handing a thread one small file costs more than reading it.
            step = max(1, min(32, len(items) // 256))
            runs = [items[first : first + step] for first in range(0, len(items), step)]
            for done in pool.map(lambda run: len([*map(action, run)]), runs):
                advance(done)
    finally:
        pool.shutdown(cancel_futures=True)


class _StderrHandler(logging.Handler):
    """Writes through the console of the progress bars, so that the two do not garble each other."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        style = {logging.WARNING: "yellow", logging.ERROR: "red"}.get(record.levelno)
        _stderr().print(prefix + escaped(self.format(record)), style=style, soft_wrap=True)


def log_to_stderr(level: int) -> None:
    """Sends the harness's messages of this level and above to standard error."""
    log.handlers = [_StderrHandler()]
    log.setLevel(level)
