"""Tells an input that the model fails on from a model that has stopped working."""

from __future__ import annotations

import re
import traceback
from collections import defaultdict
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, replace

from vl_tasks._base.errors import HarnessError, InputRefused, ServerFailed, UsageError, describe
from vl_tasks._base.progress import log
from vl_tasks._engine.answer_checks import InvalidAnswer
from vl_tasks._engine.keys import described, length_of, shape_of
from vl_tasks._interfaces.model import Model
from vl_tasks._types.answers import Output
from vl_tasks._types.requests import Request

MOST_IN_A_ROW = 10
_TRIALS = 3
# After these the device refuses all work until the process ends.
_BROKEN_DEVICE = re.compile(r"(CUDA|HIP) error: (?!out of memory)|CUBLAS_STATUS_EXECUTION_FAILED")


class BrokenProtocol(HarnessError):
    """The model did not return one answer for each input, so none of its answers can be trusted."""


@dataclass(frozen=True)
class Failure:
    """Stands for the answer to a request on which the model raised an error. It is never stored."""

    error: Exception
    error_type: str
    reason: str

    @classmethod
    def of(cls, error: Exception, model: Model) -> Failure:
        """Raises the error again unless the input may be its cause."""
        if not _may_concern_one_input(error, model):
            raise error
        log.debug("The model failed:", exc_info=error)
        traceback.clear_frames(error.__traceback__)  # which would keep the batch's tensors alive
        error_type = type(error).__name__
        reason = str(error) if isinstance(error, HarnessError) else f"{error_type}: {error}"
        return cls(error, error_type, reason.rstrip("."))

    def portable(self) -> Failure:
        """For other processes: a model's own error may not survive pickling."""
        kind = UsageError if isinstance(self.error, UsageError) else HarnessError
        return replace(self, error=kind(describe(self.error)))

    def with_note(self, note: str) -> Exception:
        self.error.add_note(note)
        return self.error


Outcome = Output | Failure
"""What comes of a request."""


def first_failure(*answers: Outcome) -> Failure | None:
    """The first of these that is a failure, if any is."""
    return next((answer for answer in answers if isinstance(answer, Failure)), None)


def _may_concern_one_input(error: BaseException, model: Model) -> bool:
    if isinstance(error, InputRefused | InvalidAnswer | ServerFailed):
        return True
    if isinstance(error, BrokenProtocol | ImportError) or _BROKEN_DEVICE.search(str(error)):
        return False
    if isinstance(error, HarnessError) and model.parallel_requests:  # such as a wrong key, or no quota
        return False
    # An HTTP client wraps the error of a server that is down in its own.
    chain: list[BaseException] = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    return not any(isinstance(each, ConnectionError) for each in chain)


class Failures:
    """The failed requests of one round. After many in a row, the model has to show that it still works.

    A long run of failures alone proves nothing: the longest inputs come first, and a rerun asks for nothing
    but what failed before.
    """

    def __init__(
        self, requests: Mapping[str, Request], answered: Container[str], works_on: Callable[[Request], bool]
    ) -> None:
        self.by_key: dict[str, Failure] = {}
        self._requests, self._answered, self._works_on = requests, answered, works_on
        self._in_a_row: dict[str, list[str]] = defaultdict(list)
        self._has_worked = False

    def note(self, key: str, answer: Outcome) -> None:
        shape = shape_of(self._requests[key])
        if not isinstance(answer, Failure):
            self._in_a_row[shape].clear()
            self._has_worked = True
            return
        self.by_key[key] = answer
        self._in_a_row[shape].append(key)
        if len(self._in_a_row[shape]) == MOST_IN_A_ROW:
            self._require_working(shape)

    def finish(self, *, has_peers: bool) -> None:
        """The model may have stopped working too near the end for a long run of failures.

        With peers it may be broken on this process alone, which must not wait for the others to say so.
        """
        for shape, keys in self._in_a_row.items():
            if (has_peers and keys) or (self._has_worked and len(keys) > 1):
                self._require_working(shape)

    def _require_working(self, shape: str) -> None:
        keys, trials = self._in_a_row[shape], self._trials(shape)
        if trials and not any(map(self._works_on, trials)):
            raise self.by_key[keys[0]].with_note(
                f"The model failed on {len(keys) + len(trials)} inputs in a row, "
                f"first on {described(self._requests[keys[0]])}."
            )
        keys.clear()

    def _trials(self, shape: str) -> list[Request]:
        """Requests that it has answered before or, lacking those, others from the shortest up."""
        alike = [
            key for key, each in self._requests.items() if key not in self.by_key and shape_of(each) == shape
        ]
        keys = [key for key in alike if key in self._answered] or alike[::-1]
        requests = sorted((self._requests[key] for key in keys), key=length_of)
        return requests[:: max(1, len(requests) // _TRIALS)][:_TRIALS]
