"""Joins a file of saved outputs to a task's samples."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from vl_tasks._base.errors import UsageError, count_of, excerpt, first_few
from vl_tasks._base.progress import log
from vl_tasks._data.loading import TaskData, load_samples
from vl_tasks._data.sources import DataFolders
from vl_tasks._data.unasked_columns import columns_for_model_only
from vl_tasks._interfaces.columns import as_id, from_json_text
from vl_tasks._interfaces.rows import Answer
from vl_tasks._readers.formats import format_of, read_rows
from vl_tasks._readers.tables import StrayQuote, folded, read_csv, with_folded_names
from vl_tasks._results.samples import SAMPLES_VERSION
from vl_tasks._run.file_names import joined_by_file_names, with_file_names
from vl_tasks._run.mapped_ids import advice_on_positions, by_mapped_ids, with_ids
from vl_tasks._run.parsing import predict, stated_size
from vl_tasks._run.saved_inputs import SavedInputs
from vl_tasks._spec.task import Task
from vl_tasks._types.sample import Sample

Record = Mapping[str, Any]


def join_predictions(
    task: Task, path: Path, data_folders: DataFolders, limit: float | None, skip_missing: bool
) -> tuple[TaskData, list[Answer]]:
    """The task's rows that the file answers, and the answer to each."""
    rows = with_ids(task, _read_rows(path))
    records, is_submission = _by_id(task, path, rows)
    rows = with_file_names(rows)  # frees the others, of which a detector's results have half a million
    # A partial run took the first rows, so a stream need not be read past the last one that it names.
    from_partial_run = not is_submission and all(record.get("partial") is True for record in records.values())
    is_sampled = any("sampled" in record for record in records.values())
    until_ids = records.keys() if from_partial_run and not is_sampled else None
    saved = SavedInputs(task, path, records.values())
    data = load_samples(
        task,
        data_folders,
        until_ids=until_ids,
        with_targets=not task.spec.predict_only,
        optional_variables=saved.variables,
        whole_groups=True,
        dispensable=columns_for_model_only(task),
    )
    row_ids = {str(sample.id) for sample in data.samples}
    is_the_dataset = data.table.path is not None and path.samefile(data.table.path)
    if mapped := by_mapped_ids(task, path, records, row_ids, is_the_dataset=is_the_dataset):
        records, rows = mapped, list(mapped.values())
    if is_the_dataset and data.table.dataset.filter:
        records = {identifier: record for identifier, record in records.items() if identifier in row_ids}
        rows = list(records.values())
    records = joined_by_file_names(path, rows, records, data.samples, task.kind.image_column)
    if strangers := sorted(records.keys() - row_ids):
        problem = f"{path}: {task.name} has no rows with the ids {first_few(strangers)}."
        # A submission's ids are the benchmark's own, and it may well cover more than this task.
        if not (is_submission or skip_missing) or len(strangers) == len(records):
            raise UsageError(
                f"{problem} Its ids start with {first_few([sample.id for sample in data.samples[:3]])}."
                + advice_on_positions(task, list(records))
            )
        log.warning("%s Their predictions are not scored.", problem)
    if is_submission and (absent := task.kind.absent_from_submission()) is not None:
        if unmentioned := sum(str(sample.id) not in records for sample in data.samples):
            log.warning(
                "%s does not mention %d of the %d rows; they count as empty.",
                path,
                unmentioned,
                len(data.samples),
            )
        records = {str(sample.id): {"output": absent} for sample in data.samples} | records
    if skip_missing or from_partial_run:
        _keep_answered(path, data, records, skip_missing)
    data.limit_to(limit)
    data.rests_on_partial_data = from_partial_run
    if missing := [sample.id for sample in data.samples if str(sample.id) not in records]:
        raise UsageError(
            f"{path}: no prediction for {len(missing)} of the {count_of(len(data.samples), 'row')} of {task.name} "
            f"(ids {first_few(missing)}). To score the others as a partial result, pass --skip_missing."
        )

    answers = {sample: _answer(path, records[str(sample.id)], sample, saved) for sample in data.samples}
    if any(column.is_image and column.is_target for column in task.kind.columns.values()):
        data.fetch_media(data.samples, skip_missing=skip_missing)
    elif task.kind.needs_image_size:
        unsized = {
            sample: answer
            for sample, answer in answers.items()
            if not (stated_size(task, sample) or answer.details.get("image_size"))
        }
        _fetch_for_sizes(task, data, unsized, skip_missing)
    if not data.samples:
        raise UsageError(f"None of the images that {path} refers to is at hand, and their sizes are needed.")
    return data, [answers[sample] for sample in data.samples]


def _fetch_for_sizes(
    task: Task, data: TaskData, unsized: Mapping[Sample, Answer], skip_missing: bool
) -> None:
    """Fetches the images for their sizes. A kind may do without them, if the outputs are numbers in pixels."""
    for answer in unsized.values():
        answer.details.pop("image_size", None)
    before = data.samples, data.skipped
    try:
        data.fetch_media(list(unsized), skip_missing=skip_missing)
        if data.samples or not _can_do_without_sizes(task, unsized):
            return
        data.samples, data.skipped = before  # with no image at all, the flag is meant for unanswered rows
    except UsageError as error:
        if not _can_do_without_sizes(task, unsized):
            width, height = task.kind.size_columns
            if width not in task.columns:
                raise
            advice = (
                f"Scoring needs the images' sizes, which the columns '{width}' and '{height}' can also give."
            )
            raise type(error)(f"{error}\n{advice}") from error
    log.warning(
        "%s: images are missing, so the coordinates of %s are not checked against their image's size.",
        *(task.name, count_of(len(unsized), "row")),
    )
    for answer in unsized.values():
        answer.details["image_size"] = None


def _can_do_without_sizes(task: Task, unsized: Mapping[Sample, Answer]) -> bool:
    """Whether the outputs are in pixels: lists of numbers, or texts that their parser reads without a size."""
    if not task.kind.scores_without_image_size:
        return False
    if any(isinstance(answer.output, list) for answer in unsized.values()):
        return True
    try:
        for sample, answer in unsized.items():
            predict(task, None, sample, Answer(answer.output, answer.details | {"image_size": None}))
    except (ValueError, UsageError):
        return False
    return True


def _keep_answered(path: Path, data: TaskData, answered: Collection[str], as_skipped: bool) -> None:
    count = sum(str(sample.id) in answered for sample in data.samples)
    data.keep(data.usable(lambda sample: str(sample.id) in answered), as_skipped=as_skipped)
    if len(data.samples) < count:
        problem = (
            f"{path}: {count - len(data.samples)} of its {count_of(count, 'answer')} cannot be scored, "
            "since they count only together with rows that it does not answer."
        )
        if not data.samples:
            raise UsageError(problem)
        log.warning("%s", problem)


def _read_rows(path: Path) -> list[Record]:
    try:
        rows: list[Record] = list(read_rows(path))
    except StrayQuote as doubt:
        # An answer may well hold a table. If rows were swallowed instead, their ids are found missing.
        log.warning("%s", doubt)
        rows = list(read_csv(path, quotes=True))
    for number, row in enumerate(rows, 1):
        if type(row) is not dict and not isinstance(row, Mapping):
            raise UsageError(f"{path}: row {number} is {excerpt(row)}, not a record with 'id' and 'output'.")
    names = map(str, set().union(*rows))
    return rows if all(folded(name) == name for name in names) else list(map(with_folded_names, rows))


def _by_id(task: Task, path: Path, rows: list[Record]) -> tuple[dict[str, Record], bool]:
    """The records by id, and whether the file is in the benchmark's own result format."""
    pairs = None
    if (rows or format_of(path) == "json") and not any("output" in row for row in rows):
        try:
            pairs = task.kind.read_submission(rows)
        except ValueError as error:
            raise UsageError(f"{path}: {error}.") from error
    if pairs is not None:
        rows = [{"id": identifier, "output": output} for identifier, output in pairs]
    records: dict[str, Record] = {}
    is_table = format_of(path) in ("csv", "xlsx")
    for number, record in enumerate(rows, 1):
        for key in ("id", "output"):
            if key not in record:
                raise UsageError(
                    f"{path}: row {number} has no column '{key}', only {first_few([*record], 10)}."
                )
        if str(record.get("format_version", SAMPLES_VERSION)) not in map(str, range(SAMPLES_VERSION + 1)):
            raise UsageError(f"{path} was written by a later release of vl-harness. Upgrade to read it.")
        try:
            identifier = str(as_id(record["id"]))
        except ValueError as error:
            raise UsageError(f"{path}: row {number}: id: {error}.") from error
        if identifier in records:
            raise UsageError(f"{path}: row {number}: the id '{identifier}' is repeated.")
        output = record["output"]
        records[identifier] = {
            **record,
            "output": task.kind.read_saved_output(output, is_table_cell=is_table),
        }
    if not records and pairs is None:
        raise UsageError(f"{path} holds no predictions.")
    return records, pairs is not None


def _answer(path: Path, record: Record, sample: Sample, saved: SavedInputs) -> Answer:
    inputs, details = (from_json_text(record.get(key)) or {} for key in ("inputs", "details"))
    if not (isinstance(inputs, Mapping) and isinstance(details, Mapping)):
        raise UsageError(f"{path}: id {sample.id}: 'inputs' and 'details' must be JSON objects.")
    if problem := _problem_with(details):
        raise UsageError(f"{path}: id {sample.id}: in 'details', {problem}.")
    saved.check(sample, inputs, details)
    return Answer(record["output"], dict(details))


def _problem_with(details: Mapping[str, object]) -> str | None:
    """Of the details that scoring takes apart. Sizes are checked where they are used."""
    if not isinstance(details.get("parser_options") or {}, Mapping):
        return "'parser_options' must be a JSON object"
    logprobs = details.get("token_logprobs") or []
    if not (isinstance(logprobs, list | tuple) and all(map(_is_token_logprob, logprobs))):
        return "'token_logprobs' must be a list of [position, log-probability] pairs"
    return None


def _is_token_logprob(pair: object) -> bool:
    if not (isinstance(pair, list | tuple) and len(pair) == 2):
        return False
    is_number = (isinstance(each, float) or (isinstance(each, int) and abs(each) < 2**63) for each in pair)
    # Rounding can take a certain token a little above 0.
    return all(is_number) and pair[1] < 1
