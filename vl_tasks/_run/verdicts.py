"""Gets a grader's verdicts on a task's answers into their details, and says what the scores then rest on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from vl_tasks._base.errors import UsageError, first_few
from vl_tasks._base.progress import log
from vl_tasks._engine.engine import Usage
from vl_tasks._engine.failures import Failure
from vl_tasks._interfaces.rows import CUT_OFF, Answer
from vl_tasks._results.record import as_mapping
from vl_tasks._results.results import TaskResult
from vl_tasks._run.grading import Grader
from vl_tasks._run.lines import prediction_of
from vl_tasks._run.parsing import GRADER, GRADER_FAILED, GRADER_UNREAD, UNGRADED, mark_cut_off
from vl_tasks._spec.task import Task
from vl_tasks._types import reasoning
from vl_tasks._types.answers import Generation
from vl_tasks._types.json import Json
from vl_tasks._types.sample import Sample


class Verdicts:
    """The grading of one task whose protocol has a grader, a chunk of rows at a time.

    Each answer that the protocol asks about gets the detail `grader`: the prompt and the reply, or nothing inside
    if there is no grader. Without a grader, a saved reply to the same prompt is kept.
    """

    def __init__(self, task: Task, grader: Grader | None, dialect: str | None) -> None:
        self._task, self._grader, self._dialect = task, grader, dialect
        self._usage = Usage()
        self._saved_graders: list[dict[str, Json]] = []
        self._opens_reasoning = False

    def add(self, samples: Sequence[Sample], answers: Sequence[Answer]) -> None:
        self._opens_reasoning = mark_cut_off(answers, self._opens_reasoning)
        asked: list[tuple[Answer, str]] = []
        for sample, answer in zip(samples, answers, strict=True):
            saved = as_mapping(answer.details.pop(GRADER, None))
            prompt = self._prompt(sample, answer)
            if prompt is None:
                continue
            if self._grader:
                asked.append((answer, prompt))
            else:
                answer.details[GRADER] = self._kept(saved) if saved.get("prompt") == prompt else {}
        if self._grader and asked:
            self._ask(self._grader, asked)

    def _prompt(self, sample: Sample, answer: Answer) -> str | None:
        """A row that the model failed on, or that ends inside its reasoning, has no answer to grade."""
        by_rule = prediction_of(self._task, sample, answer, self._dialect)
        if not isinstance(answer.output, str) or by_rule.counts.get(CUT_OFF):
            return None
        response = reasoning.without_reasoning(answer.output)
        try:
            return self._task.kind.grader_prompt_for(sample, response, by_rule)
        except ValueError as error:
            raise UsageError(f"{sample.where}: {error}.") from error
        except KeyError:
            if self._task.spec.predict_only:  # this grader judges against a target, which the row lacks
                return None
            raise

    def _kept(self, saved: Mapping[str, Json]) -> dict[str, Json]:
        grader = {"name": saved.get("name"), "fingerprint": saved.get("fingerprint")}
        if grader not in self._saved_graders:
            self._saved_graders.append(grader)
        if len(self._saved_graders) > 1:
            names = first_few([each["name"] for each in self._saved_graders])
            raise UsageError(
                f"{self._task.name}: the saved verdicts are those of several graders ({names}). "
                "Grade all rows by one, with --grader."
            )
        return dict(saved)

    def _ask(self, grader: Grader, asked: Sequence[tuple[Answer, str]]) -> None:
        replies, usage = grader.ask(self._task.name, [prompt for _, prompt in asked])
        self._usage.computed += usage.computed
        self._usage.reused += usage.reused
        identity = {"name": grader.chosen.name, "fingerprint": grader.chosen.fingerprint}
        for (answer, prompt), reply in zip(asked, replies, strict=True):
            answer.details[GRADER] = {**identity, "prompt": prompt, **_as_saved(reply)}
        if failure := next((reply for reply in replies if isinstance(reply, Failure)), None):
            log.warning("%s: the grader fails on a row: %s.", self._task.name, failure.reason)

    def finish(self, result: TaskResult) -> tuple[TaskResult, dict[str, Json]]:
        """The result, without published figures unless it is by the official protocol, and the record's facts."""
        facts: dict[str, Json] = {GRADER: None}
        if self._grader:
            facts[GRADER] = {**self._grader.record, **vars(self._usage)}
        elif self._saved_graders:
            facts[GRADER] = self._saved_graders[0]
        if (reason := _why_not_official(result.counts)) is None:
            return result, facts
        what = "figure" if result.estimates else "reading of the answers"
        log.warning("%s: this is not the official %s: %s", self._task.name, what, reason)
        return replace(result, published=()), facts | {"not_official": reason}


def _as_saved(reply: Generation | Failure) -> dict[str, Json]:
    """Only an error's type is saved: its message may quote a key."""
    if isinstance(reply, Failure):
        return {"error": reply.error_type}
    return {"reply": reply.tagged_text} | ({"truncated": True} if reply.truncated else {})


def _why_not_official(counts: Mapping[str, int]) -> str | None:
    if ungraded := counts.get(UNGRADED):
        return (
            f"its protocol gives {ungraded} of the answers to a language model, and they were read by rule "
            "instead. Name a grader with --grader PLUGIN:NAME."
        )
    if lost := counts.get(GRADER_FAILED, 0) + counts.get(GRADER_UNREAD, 0):
        return f"the grader failed or gave an unreadable reply on {lost} of the answers, which were read by rule."
    return None
