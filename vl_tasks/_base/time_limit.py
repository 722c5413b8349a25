"""A limit on the processor time of what a task file has us compute: its templates and regular expressions."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

MAX_SECONDS = 3


class TooSlow(ValueError):
    """The block used up its processor time."""


@contextmanager
def time_limit() -> Iterator[None]:
    """Limits the processor time of a block, such as a user's regular expression, by raising `ValueError` in it.

    Only a signal can end a match of `re`, and only the main thread gets one.
    """
    if threading.current_thread() is not threading.main_thread() or not hasattr(signal, "setitimer"):
        yield
        return
    start = time.thread_time()

    def interrupt(*_: object) -> None:
        if time.thread_time() - start > MAX_SECONDS:  # the timer counts the time of other threads too
            raise TooSlow(f"it takes more than the limit of {MAX_SECONDS} seconds")

    handler = signal.signal(signal.SIGVTALRM, interrupt)
    timer = signal.setitimer(signal.ITIMER_VIRTUAL, 0.1, 0.1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, *timer)
        signal.signal(signal.SIGVTALRM, handler)
