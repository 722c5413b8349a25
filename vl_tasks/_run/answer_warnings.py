"""Warns when a task's answers show that its figures may not mean what they seem to."""

from collections.abc import Iterator, Mapping, Sequence

from vl_tasks._base.errors import by_count, count_of
from vl_tasks._base.progress import log
from vl_tasks._interfaces.rows import CUT_OFF, SampleLine
from vl_tasks._spec.task import Task
from vl_tasks._types import reasoning

_RAISE_THE_LIMIT = "Raise the token limit of the run, as in --gen_kwargs max_new_tokens=8192."


def warn_of_losses(name: str, rows: int, counts: Mapping[str, int]) -> None:
    """Warns of the rows that count as wrong without an answer that could be read."""
    if failed := counts.get("failed"):
        log.warning(
            "%s: the model failed on %d of %s, which %s as wrong.",
            name,
            failed,
            count_of(rows, "row"),
            by_count(failed, "counts", "count"),
        )
    if unparsed := counts.get("unparsed"):
        log.warning(
            "%s: %d of %s could not be parsed and %s as wrong.",
            name,
            unparsed,
            count_of(rows, "answer"),
            by_count(unparsed, "counts", "count"),
        )
    if cut_off := counts.get(CUT_OFF):
        log.warning(
            "%s: %d of %s %s cut off inside %s reasoning, and %s as wrong. %s",
            *(name, cut_off, count_of(rows, "answer")),
            *by_count(cut_off, ("was", "its", "counts"), ("were", "their", "count")),
            _RAISE_THE_LIMIT,
        )


def warn_of_answers(task: Task, lines: Sequence[SampleLine], rows: int) -> None:
    """Logs the harness's and the kind's doubts about the answers.

    `lines` are scored lines of the task's `rows`: all of them, or its first chunk.
    """
    label = task.name if len(lines) == rows else f"{task.name}, in {len(lines)} of its {rows} rows"
    kinds_own = task.kind.answer_warnings(lines, [each.name for each in task.metrics])
    for sentence in (*_unfinished_texts(lines), *_unclosed_reasoning(lines), *kinds_own):
        log.warning("%s: %s", label, sentence)


def _unfinished_texts(lines: Sequence[SampleLine]) -> Iterator[str]:
    truncated = (line for line in lines if "truncated" in line["counts"] and CUT_OFF not in line["counts"])
    if count := sum("unparsed" in line["counts"] or line["output"] == "" for line in truncated):
        texts, they = count_of(len(lines), "text"), by_count(count, "it", "they")
        yield f"{count} of {texts} reached the token limit before {they} gave an answer. {_RAISE_THE_LIMIT}"


def _unclosed_reasoning(lines: Sequence[SampleLine]) -> Iterator[str]:
    """A file of the user's own does not say which texts were cut off, and such a text may have no tag."""
    unmarked = (
        line for line in lines if "truncated" not in line["details"] and CUT_OFF not in line["counts"]
    )
    texts = [line["output"] for line in unmarked if isinstance(line["output"], str) and line["output"]]
    closed = [text for text in texts if reasoning.closes_reasoning(text)]
    if 0 < len(closed) < len(texts) and all(reasoning.template_opens_reasoning([text]) for text in closed):
        count = len(texts) - len(closed)
        close, were = by_count(
            count, ("closes its", "was read as an answer"), ("close their", "were read as answers")
        )
        yield (
            f"{count} of {len(lines)} texts never {close} reasoning, as the others do, and {were}. "
            "If they were cut off, start each with <think>, so that it counts as wrong."
        )
