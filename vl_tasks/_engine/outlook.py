"""How many requests a run has yet to compute, for the time that is left."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable


class Outlook:
    """An estimate. It does not know the later rounds of a kind, nor what the cache holds for later tasks."""

    def __init__(self) -> None:
        self._keys: set[str] = set()
        self._in_later_chunks: Counter[str] = Counter()

    def add(self, keys: Iterable[str]) -> None:
        """Notes a job's first round."""
        self._keys.update(keys)

    def settle(self, keys: Iterable[str]) -> None:
        """Notes requests that are answered, or are being computed."""
        if self._keys:
            self._keys.difference_update(keys)

    def expect(self, job: str, requests: int) -> None:
        """Notes the requests of a chunk that is yet to come."""
        self._in_later_chunks[job] += requests

    def begin(self, job: str, requests: int) -> None:
        """Notes a round after the job's first."""
        self._in_later_chunks[job] -= requests

    def end(self, job: str) -> None:
        del self._in_later_chunks[job]

    @property
    def remaining(self) -> int:
        return len(self._keys) + sum(max(0, count) for count in self._in_later_chunks.values())
