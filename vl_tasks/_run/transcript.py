"""Notes which requests a run sent for each row, so that the viewer can show the exact conversation."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

from vl_tasks._base.errors import HarnessError
from vl_tasks._base.progress import log
from vl_tasks._base.spool import Spool
from vl_tasks._engine.adapters import as_sent, relayed
from vl_tasks._engine.failures import Failure, Outcome
from vl_tasks._engine.keys import file_of, own_media, prompt_of, question_of
from vl_tasks._interfaces.model import Model
from vl_tasks._interfaces.rows import Answer
from vl_tasks._results.side_files import (
    AS_IN_THE_SAMPLES,
    SavedFile,
    SavedRequest,
    SavedTurn,
    SideFile,
    saved_file,
)
from vl_tasks._run.conversations import Conversations
from vl_tasks._types.answers import Generation, Score
from vl_tasks._types.media import Media
from vl_tasks._types.requests import Job, Request, Turn
from vl_tasks._types.sample import Sample
from vl_tasks._types.video import Clip

Exchange = tuple[Request, Outcome | None]
Result = list[Answer] | HarnessError

_UNKNOWN, _PLAIN, _SAVED = range(3)
_MOST_SHARED_TURNS = 1000


class Transcript:
    """The conversations of one task's rows. A row's are left out unless it is certain which they are."""

    def __init__(self, conversations: Conversations, model: Model, size: int) -> None:
        self._conversations, self._model, self._kind = conversations, model, conversations.task.kind
        self._states = bytearray(size)
        self._saved: Spool[list[SavedRequest]] | None = None
        self._shared_turns: dict[Turn, int] = {}
        """A system turn and the examples are the same for all rows, and are saved once."""

    def recording(self, job: Job[Result], rows: Sequence[int], samples: Sequence[Sample]) -> Job[Result]:
        """The same job, for the samples at these positions."""
        rounds: list[tuple[Sequence[Request], list[Outcome]]] = []

        def ask(requests: Sequence[Request]) -> Job[list[Outcome]]:
            outcomes = yield requests
            if any(map(_is_conversation, requests)):
                rounds.append((requests, outcomes))
            return outcomes

        answers = yield from relayed(job, ask)
        if isinstance(answers, HarnessError) or not rounds:
            return answers
        requests = rounds[0][0]
        has_one_each = len(rounds) == 1 and len(requests) == len(samples)
        if has_one_each and all(map(self._is_plain, requests, samples, answers)):  # the usual case
            for row in rows:
                self._states[row] = _PLAIN
        elif has_one_each and all(map(_asks_about, requests, samples, answers)):
            for row, sample, answer, request in zip(rows, samples, answers, requests, strict=True):
                self._keep(row, sample, answer, [(request, None)])
        elif self._kind.rows_are_independent:
            sent = {
                _content(request): outcome for each in rounds for request, outcome in zip(*each, strict=True)
            }
            self._find_by_replay(zip(rows, samples, answers, strict=True), sent)
        return answers

    def side_file(self) -> SideFile | None:
        """`None` if nothing is known. If all rows are plain, the header says so and there are no lines."""
        if not any(self._states):
            return None
        is_plain = self._states.count(_PLAIN) == len(self._states)
        header = {
            "all_plain": is_plain,
            "image_column": self._kind.image_column if self._model.uses_images else None,
            "turns": list(map(_saved_turn, self._shared_turns)),
        }
        return SideFile(header, () if is_plain else self._lines())

    def _lines(self) -> Iterator[list[SavedRequest] | str | None]:
        for row, state in enumerate(self._states):
            if state == _SAVED and self._saved:
                yield self._saved.item(row)
            else:
                yield AS_IN_THE_SAMPLES if state == _PLAIN else None

    def _is_plain(self, request: Request, sample: Sample, answer: Answer) -> bool:
        return (
            request.image is not None
            and request.image is sample.values.get(self._kind.image_column)
            and request.text is None
            and request.prompt == answer.details.get("prompt")
        )

    def _find_by_replay(
        self, rows: Iterable[tuple[int, Sample, Answer]], sent: Mapping[Hashable, Outcome]
    ) -> None:
        """Runs the kind on each row alone, with the answers at hand. The model is not asked."""
        facts = self._conversations.setup.facts
        settled = dict(facts)
        for row, sample, answer in rows:
            try:
                exchanges = list(self._replay(sample, sent))
            except Exception as error:  # as when the row alone asks for something that was not sent
                log.debug("The requests of %s are not recorded:", sample.where, exc_info=error)
            else:
                self._keep(row, sample, answer, exchanges)
        facts.clear()
        facts.update(settled)

    def _replay(self, sample: Sample, sent: Mapping[Hashable, Outcome]) -> Iterator[Exchange]:
        inference = self._conversations.infer([sample])
        try:
            requests = next(inference)
            while True:
                outcomes = [sent[_content(request)] for request in requests]
                yield from zip(requests, outcomes, strict=True)
                if any(isinstance(outcome, Failure) for outcome in outcomes):
                    return
                requests = inference.send(outcomes)
        except StopIteration:
            return

    def _keep(self, row: int, sample: Sample, answer: Answer, exchanges: Sequence[Exchange]) -> None:
        """A lone request's reply is the row's output, and is not saved again."""
        if len(exchanges) != 1:
            requests = [self._saved_request(*exchange) for exchange in exchanges]
        elif self._is_plain(exchanges[0][0], sample, answer):
            self._states[row] = _PLAIN
            return
        else:
            requests = [self._saved_request(exchanges[0][0])]
        if self._saved is None:
            self._saved = Spool(len(self._states))
        self._saved.put(row, requests)
        self._states[row] = _SAVED

    def _saved_request(self, request: Request, outcome: Outcome | None = None) -> SavedRequest:
        [request] = as_sent([request], self._model)
        question = question_of(request)
        saved = SavedRequest(
            turns=[
                _saved_turn(turn) if turn == question else self._shared(turn) for turn in request.conversation
            ]
        )
        if request.text is not None:
            saved["scored_text"] = request.text
        if isinstance(outcome, Generation):
            saved["reply"] = outcome.tagged_text
        elif isinstance(outcome, Score):
            saved["reply"] = outcome.value
        return saved

    def _shared(self, turn: Turn) -> SavedTurn | int:
        if len(self._shared_turns) < _MOST_SHARED_TURNS:
            self._shared_turns.setdefault(turn, len(self._shared_turns))
        return self._shared_turns[turn] if turn in self._shared_turns else _saved_turn(turn)


def _is_conversation(request: Request) -> bool:
    """An image and a text to match, with no prompt, are not one."""
    if request.protocol == "score":
        return bool(request.prompt or request.messages)
    return request.protocol == "generate"


def _asks_about(request: Request, sample: Sample, answer: Answer) -> bool:
    """Whether the request has the row's files, and the prompt that its answer names."""
    files, prompt = set(map(file_of, own_media(request))), answer.details.get("prompt")
    if not files.issubset(sample.media):
        return False
    if not isinstance(prompt, str):
        return bool(files)
    return prompt.replace("<image>", "") == (prompt_of(request) or "").replace("<image>", "")


def _content(request: Request) -> Hashable:
    """Equal for requests that a kind makes twice, although each has clips of its own."""
    turns = tuple((turn.role, *map(_part_content, turn.parts)) for turn in request.conversation)
    return request.protocol, request.text, turns, repr(dict(request.settings))


def _part_content(part: str | Media | Clip) -> Hashable:
    return (part.file, part.frames, *part.window) if isinstance(part, Clip) else part


def _saved_turn(turn: Turn) -> SavedTurn:
    return SavedTurn(role=turn.role, parts=list(map(_saved_part, turn.parts)))


def _saved_part(part: str | Media | Clip) -> str | SavedFile:
    if isinstance(part, str):
        return part
    saved = saved_file(file_of(part))
    if isinstance(part, Clip):
        saved["frames"], saved["window"] = part.frames, part.window
    return saved
