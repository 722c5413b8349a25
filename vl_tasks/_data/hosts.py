"""What a run has learnt about a host, so that its threads and tasks need not each find it out."""

from __future__ import annotations

import threading
import time

from vl_tasks._base.progress import log
from vl_tasks._data.urls import host_of

ATTEMPTS = 5
_FAILURES_BEFORE_DOUBT = 3
_SILENCES_BEFORE_REST = 8
_SECONDS_OF_REST = 60
_SECONDS_WORTH_A_NOTICE = 5


class Host:
    """One host's recent failures, and the waits that follow from them."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.successes = 0
        self.gated: set[str] = set()
        """The pages of the repositories that it has refused."""
        self._lock = threading.Lock()
        self._failures = self._silences = 0
        self._paused_until = self._resting_until = 0.0
        self._reason_to_rest = ""

    @property
    def attempts(self) -> int:
        """How often to try a file. After several files have failed in a row, once, until one arrives."""
        return 1 if self._failures >= _FAILURES_BEFORE_DOUBT else ATTEMPTS

    @property
    def reason_to_rest(self) -> str | None:
        """Why it is not asked at present, if so."""
        return self._reason_to_rest if time.monotonic() < self._resting_until else None

    def note_success(self) -> None:
        with self._lock:
            self.successes += 1
            self._failures = self._silences = 0

    def note_failure(self, reason: str, *, is_silent: bool) -> None:
        """Counts a file that failed. Only a silent host is given a rest: one that answers may have other files."""
        with self._lock:
            self._failures += 1
            self._silences = self._silences + 1 if is_silent else 0
            if self._silences >= _SILENCES_BEFORE_REST:
                self.rest(reason)

    def rest(self, reason: str) -> None:
        """Stops asking it for a minute."""
        self._reason_to_rest, self._resting_until = reason, time.monotonic() + _SECONDS_OF_REST

    def pause(self, seconds: float) -> None:
        """Makes every thread wait before its next request."""
        with self._lock:
            now = time.monotonic()
            if seconds >= _SECONDS_WORTH_A_NOTICE and now >= self._paused_until:
                log.info("%s limits requests. Waiting %.0f seconds, as it asks.", self.name, seconds)
            self._paused_until = max(self._paused_until, now + seconds)

    def wait(self) -> None:
        """Sleeps until a pause is over."""
        if (seconds := self._paused_until - time.monotonic()) > 0:
            time.sleep(seconds)


class Hosts:
    """The hosts of a run."""

    def __init__(self) -> None:
        self._by_name: dict[str, Host] = {}

    def of(self, url: str) -> Host:
        """The host of that URL."""
        name = host_of(url)
        return self._by_name.setdefault(name, Host(name))
