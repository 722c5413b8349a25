"""A model's vectors have one size. Two sizes mean that the cache holds another model's under its fingerprint."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from vl_tasks._base.errors import HarnessError
from vl_tasks._types.answers import Embedding
from vl_tasks._types.requests import Request


class VectorSizes:
    """Checks that all the vectors of a model have one size."""

    def __init__(self, store_folder: Path | None) -> None:
        self._store_folder = store_folder
        self._size_by_settings: dict[str, int] = {}

    def check(self, requests: Mapping[str, Request], answers: Mapping[str, object]) -> None:
        """Passes over the requests that have no answer yet."""
        for key, request in requests.items():
            if isinstance(answer := answers.get(key), Embedding):
                size = len(answer.vector)
                first = self._size_by_settings.setdefault(str(sorted(request.settings.items())), size)
                if size != first:
                    raise HarnessError(
                        f"The model has given vectors of both {first} and {size} dimensions.{self._advice()}"
                    )

    def _advice(self) -> str:
        if not (self._store_folder and self._store_folder.is_dir()):
            return ""
        return (
            f" If it has changed while its fingerprint has not, delete its cache folder {self._store_folder}"
        )
