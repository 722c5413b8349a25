"""One task of a run, as a job for the engine: its chunks of rows, one after another."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from vl_tasks._base.errors import HarnessError
from vl_tasks._base.progress import log
from vl_tasks._data.loading import TaskData
from vl_tasks._data.spooled_samples import selected
from vl_tasks._engine.blinding import blinded
from vl_tasks._interfaces.rows import Answer
from vl_tasks._results.results import TaskResult
from vl_tasks._run.conversations import Conversations
from vl_tasks._run.failed_rows import TaskInference
from vl_tasks._run.prompt_labels import PromptLabel
from vl_tasks._run.scoring import Scorer
from vl_tasks._run.transcript import Transcript
from vl_tasks._run.verdicts import Verdicts
from vl_tasks._types.requests import Job
from vl_tasks._types.sample import Sample


class TaskRun:
    """One task's inference and scoring.

    Each chunk is scored before the next is asked, so only one is in memory. Most tasks are a single chunk.
    """

    def __init__(
        self,
        conversations: Conversations,
        data: TaskData,
        scorer: Scorer | None,
        transcript: Transcript | None,
        *,
        is_blind: bool,
        count_failures: bool,
        verdicts: Verdicts | None,
        prompt_label: PromptLabel | None,
    ) -> None:
        """Only the first process has a `scorer`, and a `transcript` only if the run is saved."""
        self.task, self.data, self.facts = conversations.task, data, conversations.setup.facts
        self.chunks = data.chunks()
        self._conversations, self._scorer = conversations, scorer
        self._transcript = transcript
        self._is_blind, self._count_failures = is_blind, count_failures
        self._verdicts, self._prompt_label = verdicts, prompt_label
        self._current: Sequence[Sample] = ()
        self.facts.update(prompt_label.facts if prompt_label else {})

    def job(self) -> Job[list[Answer] | HarnessError]:
        """Returns the answers of the last chunk, for `result`, or the error that a failing row ends the task with."""
        *earlier, last = self.chunks
        for number, rows in enumerate(earlier, 1):
            answers = yield from self._infer(rows)
            if isinstance(answers, HarnessError):
                return answers
            self._add(rows, answers)
            del answers
            log.info("%s: part %d of %d is done", self.task.name, number, len(self.chunks))
        return (yield from self._infer(last))

    def previews(self) -> Iterator[Job[list[Answer]]]:
        """The inference of each chunk after the first, so that its requests can be checked ahead."""
        for rows in self.chunks[1:]:
            yield self._conversations.infer(self._samples(rows))

    def result(self, last_answers: Sequence[Answer]) -> TaskResult | None:
        self._add(self.chunks[-1], last_answers)
        if self._scorer is None:
            return None
        result = self._scorer.result()
        result.requests = self._transcript.side_file() if self._transcript else None
        if self._verdicts:
            result, facts = self._verdicts.finish(result)
            self.facts.update(facts)
        return result

    def _add(self, rows: Sequence[int], answers: Sequence[Answer]) -> None:
        """Every process takes its share of the grading."""
        if self._prompt_label:
            self._prompt_label.mark(answers)
        if self._verdicts:
            self._verdicts.add(self._current, answers)
        if self._scorer:
            self._scorer.add(rows, self._current, answers)
        self._current = ()

    def _infer(self, rows: Sequence[int]) -> Job[list[Answer] | HarnessError]:
        self._current = self._samples(rows)
        job = TaskInference(self._conversations, self._current, self._count_failures).job()
        if self._transcript:
            job = self._transcript.recording(job, rows, self._current)
        return blinded(job) if self._is_blind else job

    def _samples(self, rows: Sequence[int]) -> list[Sample]:
        return list(selected(self.data.samples, rows))
