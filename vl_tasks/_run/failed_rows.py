"""Finds the rows that a model fails on, and answers the others."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from vl_tasks._base.errors import HarnessError, UsageError, first_few
from vl_tasks._base.progress import log
from vl_tasks._engine.adapters import relayed
from vl_tasks._engine.failures import Failure, Outcome
from vl_tasks._engine.keys import described, file_of, own_media, prompt_of
from vl_tasks._interfaces.rows import Answer
from vl_tasks._run.conversations import Conversations
from vl_tasks._run.failed_answers import failed_answer, why_row_may_not_fail
from vl_tasks._spec.task import Task
from vl_tasks._types.media import Media
from vl_tasks._types.requests import Job, Request
from vl_tasks._types.sample import Sample

_SHARED_INPUT = "other rows need that input too"


Content = tuple[tuple[Media, ...], str | None, str | None]
"""What tells a request from the task's others: its files, prompt and text."""


class _RoundFailed(Exception):
    def __init__(self, failures: dict[Request, Failure]) -> None:
        self.failures = failures


@dataclass
class _Attempt:
    """Passes a kind's rounds on, and stops at the first that has a failure."""

    rounds: list[tuple[Sequence[Request], list[Outcome]]] = field(default_factory=list)

    def ask(self, requests: Sequence[Request]) -> Job[list[Outcome]]:
        answers = yield requests
        pairs = zip(requests, answers, strict=True)
        if failures := {request: answer for request, answer in pairs if isinstance(answer, Failure)}:
            raise _RoundFailed(failures)
        self.rounds.append((requests, answers))
        return answers


class _Owners:
    """Finds the rows that a failed request belongs to."""

    def __init__(self, conversations: Conversations, rows: Sequence[Sample], attempt: _Attempt) -> None:
        task, self._infer = conversations.task, conversations.infer
        self._answered = {
            _content(request): answer
            for each in attempt.rounds
            for request, answer in zip(*each, strict=True)
        }
        self._open_requests: dict[Sample, set[Content] | None] = {}
        self._by_file: dict[Media, list[Sample]] = defaultdict(list)
        self._by_text: dict[str, list[Sample]] = defaultdict(list)
        own = [name for name, column in task.columns.items() if not (column.is_shared or column.is_target)]
        for row in rows:
            cells = (row.values.get(name) for name in own)
            items = [item for cell in cells for item in (cell if isinstance(cell, list | tuple) else [cell])]
            for file in {item for item in items if isinstance(item, Media)}:
                self._by_file[file].append(row)
            for text in {item for item in items if isinstance(item, str)}:
                self._by_text[text].append(row)

    def of(self, request: Request) -> list[Sample]:
        """A row that is missed here fails again in the next attempt, so none is ever scored without its answer."""
        if media := own_media(request):
            suspects = self._by_file.get(file_of(media[0]), [])
        else:  # a kind may have put words around the row's own
            text = request.text or prompt_of(request) or ""
            suspects = [row for own, rows in self._by_text.items() if own in text for row in rows]
        return [row for row in suspects if self._asks_for(row, request)]

    def _asks_for(self, row: Sample, request: Request) -> bool:
        if row not in self._open_requests:
            self._open_requests[row] = self._replay(row)
        asked = self._open_requests[row]
        if asked is None:
            return bool(own_media(request))
        return _content(request) in asked

    def _replay(self, row: Sample) -> set[Content] | None:
        """The round that the row alone gets to, with the answers so far. `None` if the kind needs more rows."""
        inference = self._infer([row])
        try:
            asked = [*map(_content, next(inference))]
            while all(each in self._answered for each in asked):
                asked = [*map(_content, inference.send([self._answered[each] for each in asked]))]
        except StopIteration:
            return set()
        except (ValueError, UsageError):
            return None
        return set(asked)


@dataclass
class TaskInference:
    """One task's inference. Without the failed rows it starts again, from the answers that are stored by then."""

    conversations: Conversations
    samples: Sequence[Sample]
    count_failures: bool
    _failed: dict[Sample, Failure] = field(default_factory=dict)

    @property
    def task(self) -> Task:
        return self.conversations.task

    def job(self) -> Job[list[Answer] | HarnessError]:
        """The error is returned, so that the other tasks still run."""
        while True:
            rest = [sample for sample in self.samples if sample not in self._failed]
            attempt = _Attempt()
            try:
                answers = yield from relayed(self.conversations.infer(rest), attempt.ask)
            except _RoundFailed as failed:
                if error := self._set_aside(failed.failures, _Owners(self.conversations, rest, attempt)):
                    return error
            else:
                return self._with_failed_rows(answers) if self._failed else answers

    def _with_failed_rows(self, answers: Sequence[Answer]) -> list[Answer]:
        sample, failure = next(iter(self._failed.items()))
        log.warning("%s: the model fails on %s: %s.", self.task.name, sample.where, failure.reason)
        others = iter(answers)
        # Only the error's type is saved: its message may quote a key.
        return [
            failed_answer(self._failed[each].error_type) if each in self._failed else next(others)
            for each in self.samples
        ]

    def _set_aside(self, failures: dict[Request, Failure], owners: _Owners) -> HarnessError | None:
        """Returns the error if the task cannot go on without the rows of these requests."""
        for request, failure in failures.items():
            rows = owners.of(request)
            if not rows:
                return self._error(described(request), failure, _SHARED_INPUT)
            self._failed |= dict.fromkeys(rows, failure)
        first, *others = (sample for sample in self.samples if sample in self._failed)
        failure = self._failed[first]
        if len(self._failed) == len(self.samples):
            raise failure.with_note(f"The model fails on every row of {self.task.name}.")
        obstacle = why_row_may_not_fail(self.task.kind, first)
        if self.count_failures and not obstacle:
            return None
        more = f", and on the ids {first_few([each.id for each in others])}" if others else ""
        return self._error(first.where + more, failure, obstacle)

    def _error(self, where: str, failure: Failure, obstacle: str | None) -> HarnessError:
        if obstacle:
            advice = (
                f"It cannot be counted as wrong, since {obstacle}. "
                "Change the input, or leave its row out with the task's dataset.filter."
            )
        else:
            advice = "Pass --count_failures to go on with such rows counted as failed and wrong."
        kind = UsageError if isinstance(failure.error, UsageError) else HarnessError
        error = kind(f"{self.task.name}: the model fails on {where}: {failure.reason}. {advice}")
        error.__cause__ = failure.error
        return error


def _content(request: Request) -> Content:
    return tuple(map(file_of, own_media(request))), prompt_of(request), request.text
