"""Puts a task's system turn, examples and begun reply around the questions of its kind."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

from vl_tasks._base.errors import UsageError
from vl_tasks._base.files import hash_value
from vl_tasks._base.templates import template
from vl_tasks._engine.adapters import relayed
from vl_tasks._engine.keys import file_of
from vl_tasks._interfaces.rows import REPLY_START, Inference
from vl_tasks._interfaces.setup import Setup
from vl_tasks._spec.task import Task
from vl_tasks._types import reasoning
from vl_tasks._types.answers import Generation
from vl_tasks._types.media import by_name
from vl_tasks._types.messages import Message
from vl_tasks._types.requests import Job, Request, Turn
from vl_tasks._types.sample import Sample


def features_needed(task: Task) -> Iterator[str]:
    """What the task's keys ask of a model, in the words of `Model.accepts`."""
    if task.spec.system:
        yield "system"
    if task.example_count:
        yield "earlier_turns"
    if task.spec.reply_start:
        yield "reply_start"


@dataclass(frozen=True)
class _Example:
    question: Sequence[Turn]
    reply: Turn
    content: Hashable


class Conversations:
    """A kind's inference, with the turns that the task adds. Only a first round gets examples and a begun reply."""

    def __init__(self, task: Task, setup: Setup, example_rows: Sequence[Sample] = ()) -> None:
        self.task, self.setup = task, setup
        self._system: list[Turn] = [Message("system", (task.spec.system,))] if task.spec.system else []
        self._reply_start = task.spec.reply_start
        self._examples = [self._example(row) for row in example_rows]
        if self._examples:
            setup.facts["examples"] = [row.id for row in example_rows[: task.example_count]]
            setup.facts["examples_hash"] = _hash_of_rows(example_rows[: task.example_count], task.columns)

    def infer(self, samples: Sequence[Sample]) -> Inference:
        inference = self.task.kind.infer(samples, self.setup)
        if self._system or self._examples or self._reply_start:
            return self._with_turns(inference)
        return inference

    def _with_turns(self, inference: Inference) -> Inference:
        is_first_round = True

        def ask(requests: Sequence[Request]) -> Job[list[object]]:
            nonlocal is_first_round
            was_first, is_first_round = is_first_round, False
            answers = yield [self._framed(request, was_first) for request in requests]
            return list(map(self._continued, answers)) if was_first else answers

        answers = yield from relayed(inference, ask)
        if self._reply_start:
            for answer in answers:
                answer.details[REPLY_START] = self._reply_start
        return answers

    def _framed(self, request: Request, is_first_round: bool) -> Request:
        if request.protocol not in ("generate", "score"):
            return request
        turns = [
            *self._system,
            *(self._turns_before(request) if is_first_round else ()),
            *request.conversation,
        ]
        if is_first_round and self._reply_start and turns[-1].role != "assistant":
            turns.append(Message("assistant", (self._reply_start,)))
        return Request(request.protocol, messages=turns, text=request.text, settings=request.settings)

    def _continued(self, answer: object) -> object:
        """A reply that was begun inside reasoning goes on there."""
        if isinstance(answer, Generation) and reasoning.answer_start(self._reply_start or "") is None:
            return replace(answer, starts_in_reasoning=True)
        return answer

    def _turns_before(self, request: Request) -> list[Turn]:
        """The first examples, but never the question itself, whose answer they would give away."""
        if not self._examples:
            return []
        content, count = _content(request), self.task.example_count
        others = [each for each in self._examples if each.content != content]
        if len(others) < count:
            raise self._error(
                "a row that is scored is also an example, and there are too few others to take its place"
            )
        return [turn for each in others[:count] for turn in (*each.question, each.reply)]

    def _example(self, row: Sample) -> _Example:
        requests = next(self.task.kind.infer([row], self.setup), ())
        if len({_content(request) for request in requests}) != 1:
            raise self._error(
                "the task asks more than one question for each row, so a row cannot be an example. "
                "To run it without examples, pass --num_fewshot 0"
            )
        reply, start = self._reply(row), self._reply_start or ""
        if not reply.startswith(start.strip()):
            reply = start + reply if start[-1].isspace() else f"{start} {reply}"
        return _Example(requests[0].conversation, Message("assistant", (reply,)), _content(requests[0]))

    def _reply(self, row: Sample) -> str:
        source = self.task.spec.fewshot and self.task.spec.fewshot.reply
        try:
            return (
                template(source).render(row.values)
                if source
                else self.task.kind.example_reply(row, self.setup)
            )
        except ValueError as error:
            advice = "" if source else ". Write it as a template in 'fewshot.reply'"
            raise self._error(f"{row.where}: {error}{advice}") from error

    def _error(self, problem: str) -> UsageError:
        return self.task.document.error(("fewshot",), f"{problem}.")


def _content(request: Request) -> Hashable:
    """Equal for the same words about the same files, whatever those are called."""
    parts = (part for turn in request.conversation for part in turn.parts)
    return tuple(part if isinstance(part, str) else (file_of(part).key,) for part in parts)


def _hash_of_rows(rows: Sequence[Sample], columns: Collection[str]) -> str:
    """By which `compare` tells other examples. It leaves out the wording, which may be each model's own."""
    contents = [
        [
            {name: by_name(row[name]) for name in columns if name in row.values},
            [media.key for media in row.media],
        ]
        for row in rows
    ]
    return hash_value(contents)[:12]
