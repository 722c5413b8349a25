"""A finished run, read back from its folder, and what keeps two of them from being compared."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import cast

from vl_tasks._base.errors import UsageError, count_of, excerpt, first_few
from vl_tasks._interfaces.rows import SampleLine
from vl_tasks._readers.formats import read_jsonl
from vl_tasks._results import layout
from vl_tasks._results.protocol_facts import keys_not_compared, set_and_grader_differences
from vl_tasks._results.record import GroupRecord, ScoredRecord, TaskRecord, as_mapping
from vl_tasks._results.samples import rows_hash
from vl_tasks._types.json import Json

ROWS_DIFFER = "the rows differ"

# These say where the rows came from or what is shown of them. The rows themselves are compared by hash.
_NOT_THE_PROTOCOL = {
    *("task", "group", "description", "citation", "license", "published", "metrics", "also_report"),
    *("dataset", "columns", "local_layouts", "translations", "box_format", "box_scale", "skip_unsupported"),
}


class Run:
    """The output folder of a run: its `record`, and the `label` that tables give it."""

    def __init__(self, path: str | Path) -> None:
        path = Path(path).expanduser()
        self.folder = path.parent if path.is_file() else path
        self.file = self.folder / "results.json"
        try:
            self.record = layout.decode(self.file.read_bytes())
        except OSError as error:
            advice = ""
            if any(self.folder.glob("*/results.json")):  # as after a sweep, whose folder has other files too
                advice = f" To name all runs in {self.folder}, write {self.folder}/*/ with its last slash."
            raise UsageError(
                f"{path} is not the output folder of a run: {self.file}: {error.strerror}.{advice}"
            ) from error
        except layout.DamagedResults as error:
            raise UsageError(f"{self.file} was not written by vl-harness, or is damaged: {error}.") from None
        except layout.LaterResults:
            raise UsageError(
                f"{self.file} was written by a later release of vl-harness. Upgrade to read it."
            ) from None
        self.label = self.record.model.name
        self.kept_lines: dict[str, list[SampleLine]] = {}
        """Of the tasks that are cut down to the rows that another run has too."""

    @classmethod
    def open_all(cls, paths: Sequence[str | Path]) -> list[Run]:
        """Opens several runs. Those of models with one name get their folders in their labels."""
        runs = [cls(path) for path in paths]
        label_counts = Counter(run.label for run in runs)
        for run in runs:
            if label_counts[run.label] > 1:
                run.label += f" ({run.folder})"
        return runs

    def prompt(self, task: str) -> str | None:
        """The template in the task file that the model was asked with. Unknown for the output of `score`."""
        scored, dialect = self.record.scored.get(task), self.record.model.dialect
        return scored.prompt(dialect) if isinstance(scored, TaskRecord) and dialect else None

    def predates_column_hashes(self, task: str) -> bool:
        """Whether the first release scored this task."""
        return self.record.task(task).column_hashes is None

    def lines(self, task: str) -> list[SampleLine]:
        """A task's samples. Raises `UsageError` unless they are the ones that the record scored."""
        if task in self.kept_lines:
            return self.kept_lines[task]
        path = self.folder / "samples" / f"{task}.jsonl"
        lines = cast("list[SampleLine]", list(read_jsonl(path)))
        is_whole = all(line.keys() >= {"id", "inputs", "target"} for line in lines)
        if not is_whole or rows_hash(lines) != self.record.task(task).rows_hash:
            raise UsageError(f"{path} is not what {self.file} scored. Run the task again.")
        return lines

    def differences(self, other: Run, name: str, ignored: Collection[str] = ()) -> Iterator[str]:
        """How the data or the protocol of a task or group differs, but for the `ignored` keys. Reads no samples."""
        ours, theirs = self.record.scored[name], other.record.scored[name]
        if isinstance(ours, TaskRecord) and isinstance(theirs, TaskRecord):
            yield from _data_differences(ours, theirs)
            yield from _protocol_differences(ours, theirs, ignored)
        elif (
            isinstance(ours, GroupRecord)
            and isinstance(theirs, GroupRecord)
            and ours.members == theirs.members
        ):
            if ours.aggregate != theirs.aggregate:
                yield f"'aggregate' is {ours.aggregate} in one, and {theirs.aggregate} in the other"
            for member in ours.members:
                yield from (f"{member}: {each}" for each in self.differences(other, member, ignored))
        else:
            yield f"only one has the members {first_few(sorted(_members(ours) ^ _members(theirs)))}"


def _members(scored: ScoredRecord) -> set[str]:
    return set(scored.members) if isinstance(scored, GroupRecord) else set()


def _are_known_to_differ(first: str | None, second: str | None) -> bool:
    return first is not None and second is not None and first != second


def _data_differences(ours: TaskRecord, theirs: TaskRecord) -> Iterator[str]:
    if ours.rows_hash != theirs.rows_hash:
        yield ROWS_DIFFER
        return
    if _are_known_to_differ(ours.media_hash, theirs.media_hash):
        yield "the image or video files have the same names but other contents"
    if ours.column_hashes and theirs.column_hashes:
        for column, digest in ours.column_hashes.items():
            if _are_known_to_differ(digest, theirs.column_hashes.get(column)):
                yield f"the column '{column}' differs"


def _protocol_differences(ours: TaskRecord, theirs: TaskRecord, ignored: Collection[str]) -> Iterator[str]:
    yield from set_and_grader_differences(ours, theirs, ignored)
    ignored = keys_not_compared(ours, theirs, ignored)
    if "fewshot" not in ignored and _are_known_to_differ(ours.examples_hash, theirs.examples_hash):
        yield "the few-shot examples differ"
    first, second = _protocol(ours), _protocol(theirs)
    for key in sorted(first.keys() | second.keys()):
        is_ignored = key in ignored or key.partition(".")[0] in ignored
        if not is_ignored and first.get(key) != second.get(key):
            yield f"'{key}' is {_setting(first, key)} in one, and {_setting(second, key)} in the other"


def _protocol(task: TaskRecord) -> dict[str, Json]:
    """The keys of the task file that decide what is asked and how it is read."""
    keys = {key: value for key, value in task.config.items() if key not in _NOT_THE_PROTOCOL}
    if not task.example_count:  # no examples are no examples, wherever they would have come from
        keys.pop("fewshot", None)
    if task.slices is not None:  # otherwise a key of that name is the option of a plugin's kind
        keys.pop("group_by", None)
    generation = as_mapping(keys.pop("generation", None))
    return {f"generation.{key}": value for key, value in generation.items()} | keys


def _setting(protocol: Mapping[str, Json], key: str) -> str:
    return excerpt(protocol[key]) if key in protocol else "the default"


def how_prompts_differ(first: Run, other: Run, task: str) -> str | None:
    """The first row whose prompt differs, if a run predates `column_hashes`.

    One template gives other prompts only if a column has changed.
    """
    lacks_hashes = first.predates_column_hashes(task) or other.predates_column_hashes(task)
    if not lacks_hashes or not first.prompt(task) or first.prompt(task) != other.prompt(task):
        return None
    for line, other_line in zip(first.lines(task), other.lines(task), strict=True):
        ours, theirs = line.get("details", {}).get("prompt"), other_line.get("details", {}).get("prompt")
        if ours and theirs and ours != theirs:
            return _row_difference(line, "prompt", ours, theirs)
    return None


def how_rows_differ(first: Sequence[SampleLine], second: Sequence[SampleLine]) -> str:
    """The first difference between the lines of two tasks whose rows are known to differ."""
    ours = {str(line["id"]): line for line in first}
    theirs = {str(line["id"]): line for line in second}
    lone = [each for each in ours if each not in theirs] + [each for each in theirs if each not in ours]
    if lone:
        rows = count_of(len(ours), "row")
        return f"one has {rows} and the other {len(theirs)}; only one has the ids {first_few(lone)}"
    for identifier, line in ours.items():
        other = theirs[identifier]
        if line["inputs"] != other["inputs"]:
            return _row_difference(line, "inputs", line["inputs"], other["inputs"])
        if line["target"] != other["target"]:
            return _row_difference(line, "target", line["target"], other["target"])
    return "the rows are in another order, or their ids are numbers in one and text in the other"


def _row_difference(line: SampleLine, what: str, ours: object, theirs: object) -> str:
    return (
        f"id {line['id']} has the {what} {excerpt(ours, 200)} in one, and {excerpt(theirs, 200)} in the other"
    )
