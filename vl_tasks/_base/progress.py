"""Progress on standard error: a bar on a terminal, an occasional line in a log file."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING, TypeVar

from vl_tasks._base.errors import escaped
from vl_tasks._base.terminal import fitted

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


@dataclass
class _PlaceInSweep:
    later_models: int
    started: float | None = None
    """When the present model began its work. The data, which only the first model waits for, was ready by then."""


_PLACE_IN_SWEEP: ContextVar[_PlaceInSweep | None] = ContextVar("place_in_sweep", default=None)


@contextmanager
def in_a_sweep(later_models: int) -> Iterator[None]:
    """The clocks that are made inside it add the later models, each as long as the present one."""
    token = _PLACE_IN_SWEEP.set(_PlaceInSweep(later_models))
    try:
        yield
    finally:
        _PLACE_IN_SWEEP.reset(token)


class RunClock:
    """Tells the time that a whole run has left, from its pace since its first block of work began."""

    def __init__(self, *, sees_whole_run: bool = True) -> None:
        """One that does not see the whole run tells the time of its own work, and names no run or sweep."""
        self.later = 0
        """How much work comes after the present block."""
        self._started: float | None = None
        self._done = self._left_in_block = 0
        # Read now, since a bar is drawn by another thread.
        self._sweep = _PLACE_IN_SWEEP.get() if sees_whole_run else None
        self._sees_whole_run = sees_whole_run

    def begin(self, amount: int) -> None:
        self._left_in_block = amount
        if self._started is None:
            self._started = time.monotonic()
        if self._sweep and self._sweep.started is None:
            self._sweep.started = self._started

    def advance(self, amount: int) -> None:
        self._done += amount
        self._left_in_block -= amount

    def __str__(self) -> str:
        """Empty until there is a pace."""
        if self._started is None or not self._done:
            return ""
        now = time.monotonic()
        seconds = (now - self._started) / self._done * (max(0, self._left_in_block) + self.later)
        if self._sweep and self._sweep.started is not None:
            seconds += self._sweep.later_models * (now - self._sweep.started + seconds)
        left = f"about {timedelta(seconds=round(seconds))} left"
        return f"{left} in the {'sweep' if self._sweep else 'run'}" if self._sees_whole_run else left


@contextmanager
def progress(
    label: str, total: int | None, *, in_bytes: bool = False, clock: RunClock | None = None
) -> Iterator[Advance]:
    """Shows the progress of a block of work. It gives a function to call with each amount that is done.

    With a `clock`, the time left is that of the whole run.
    """
    on_terminal = log.isEnabledFor(logging.INFO) and _stderr().is_terminal
    if clock:
        clock.begin(total or 0)
    with (_bar if on_terminal else _log_lines)(label, total, in_bytes, clock) as show:

        def advance(amount: int) -> None:
            if clock:
                clock.advance(amount)
            show(amount)

        yield advance


@contextmanager
def _bar(label: str, total: int | None, in_bytes: bool, clock: RunClock | None) -> Iterator[Advance]:
    """The label has a line of its own, where it need not be cut to fit."""
    from rich import progress as bars
    from rich.console import RenderableType

    class LabelledBar(bars.Progress):
        def get_renderables(self) -> Iterator[RenderableType]:
            yield fitted(escaped(label), _stderr().width)
            yield from super().get_renderables()

    with LabelledBar(
        bars.BarColumn(bar_width=24),
        bars.DownloadColumn() if in_bytes else bars.MofNCompleteColumn(),
        bars.TextColumn("{task.fields[clock]}", markup=False) if clock else bars.TimeRemainingColumn(),
        console=_stderr(),
        transient=True,
        redirect_stdout=False,
    ) as display:
        task = display.add_task("", total=total, clock=clock)
        yield lambda amount: display.advance(task, amount)


@contextmanager
def _log_lines(label: str, total: int | None, in_bytes: bool, clock: RunClock | None) -> Iterator[Advance]:
    from rich.filesize import decimal

    done, last_line = 0, time.monotonic()
    show = decimal if in_bytes else str

    def advance(amount: int) -> None:
        nonlocal done, last_line
        done += amount
        if time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            count = f"{show(done)} of {show(total)}" if total else show(done)
            log.info("%s: %s", label, f"{count}, {clock}" if clock and done else count)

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
        console = _stderr()
        width = console.width if console.is_terminal and not record.exc_info else None
        console.print(fitted(prefix + escaped(self.format(record)), width), style=style, soft_wrap=True)


def log_to_stderr(level: int) -> None:
    """Sends the harness's messages of this level and above to standard error."""
    log.handlers = [_StderrHandler()]
    log.setLevel(level)
