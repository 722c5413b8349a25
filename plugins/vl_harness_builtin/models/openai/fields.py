"""Fits requests to a model that refuses some of their fields, as OpenAI's reasoning models do.

The server's own refusal decides. A list of model names would miss new models, and those that a gateway renames.
"""

import re
import threading
from collections.abc import Collection, Mapping

from vl_tasks.errors import UsageError, log

_REFUSAL = re.compile(
    r"Unsupported (?:parameter|value): '(?P<field>\w+)'|not allowed to request (?P<forbidden>logprobs)"
)
_NOTICES = {
    "max_tokens": None,
    "temperature": "%s refuses the temperature, so it samples its answers at its own default. "
    "Another run without the cache may give other answers.",
    "logprobs": "%s gives no token probabilities, so all of its boxes have the same confidence.",
}
"""The fields that a request can do without, and what that means for the user."""


def refused_field(message: str) -> str | None:
    """The field that an error message names as the fault."""
    match = _REFUSAL.search(message)
    if match is None:
        return None
    return match["field"] or match["forbidden"]


class RefusedFields:
    """What one model has refused so far. All threads share it."""

    def __init__(self, model: str, set_by_user: Collection[str]) -> None:
        self._model, self._set_by_user = model, set_by_user
        self._refused: set[str] = set()
        self._lock = threading.Lock()

    def fitted(self, body: Mapping[str, object]) -> dict[str, object]:
        """The body without the fields that were refused."""
        fitted = dict(body)
        for field in _NOTICES:
            if field in self._refused and self._can_do_without(field, body):
                del fitted[field]
        if "max_tokens" in body and "max_tokens" not in fitted:
            fitted.setdefault("max_completion_tokens", body["max_tokens"])
        return fitted

    def note(self, field: str, body: Mapping[str, object], error: UsageError) -> None:
        """Takes in the refusal of a field of `body`. A setting that the user chose is never dropped."""
        if not self._can_do_without(field, body):
            raise UsageError(f"{error} Run it without that setting.") from None
        with self._lock:
            if field not in self._refused and (notice := _NOTICES[field]):
                log.warning(notice, self._model)
            self._refused.add(field)

    def _can_do_without(self, field: str, body: Mapping[str, object]) -> bool:
        if field not in _NOTICES or field not in body or field in self._set_by_user:
            return False
        # 0 is our default and 1 is the server's.
        return field != "temperature" or body[field] in (0, 1)
