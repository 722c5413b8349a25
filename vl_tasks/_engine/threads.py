"""Keeps a bounded number of calls under way, for a model that waits on a server."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")


def as_finished(calls: Iterable[Callable[[], T]], width: int) -> Iterator[T]:
    """The results of the calls as they finish, with `width` of them under way.

    After a failure no call is started, but the results of those under way still come before it is raised.
    """
    waiting: SimpleQueue[Callable[[], T] | None] = SimpleQueue()
    finished: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()

    def work() -> None:
        while call := waiting.get():
            try:
                finished.put((call(), None))
            except BaseException as error:
                finished.put((None, error))

    # Not a pool of the standard library, which would make Ctrl-C wait for every call's timeout.
    for _ in range(width):
        threading.Thread(target=work, daemon=True).start()
    remaining, running = iter(calls), 0
    failure: BaseException | None = None
    try:
        while True:
            try:
                while failure is None and running < width and (call := next(remaining, None)):
                    waiting.put(call)
                    running += 1
            except Exception as error:
                failure = error
            if not running:
                break
            result, problem = finished.get()
            running, failure = running - 1, failure or problem
            if problem is None:
                yield result
    finally:
        for _ in range(width):
            waiting.put(None)
    if failure:
        raise failure
