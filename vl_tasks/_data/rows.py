"""A dataset's rows as the task means them: read from its source, unnested and filtered."""

from __future__ import annotations

import inspect
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from vl_tasks._base.cache import is_stand_in
from vl_tasks._base.errors import UsageError, excerpt, option_problem, unknown_name, wanted_by
from vl_tasks._base.templates import template
from vl_tasks._data import archives
from vl_tasks._data.configs import ConfigReader, rows_of_configs
from vl_tasks._data.sources import DataFolders, Location
from vl_tasks._data.urls import file_name_in
from vl_tasks._readers.formats import FORMATS, format_of
from vl_tasks._readers.tables import folded, with_folded_names
from vl_tasks._registry import Reader
from vl_tasks._spec.document import Key
from vl_tasks._spec.schema import Columns, Dataset, MediaRoot, Source
from vl_tasks._spec.task import Task

Row = Mapping[str, Any]

ABSENT = object()
"""What `look_up` gives for a column that a row lacks."""


@dataclass
class Table:
    """An open source of rows."""

    key: Key
    """Where in the task file its `dataset` and `columns` stand."""
    dataset: Dataset
    columns: Columns
    label: str
    rows: Generator[tuple[int, Row], None, None]
    """Each with its number in the source, counted from 1."""
    is_streamed: bool
    media_roots: list[tuple[str, Location]]
    """Each with the pattern of the names that it serves."""
    path: Path | None
    """The file or folder that is read, unless it is a stream."""


def open_table(
    task: Task, data_folders: DataFolders, *, whole: bool, used: Collection[str] | None = None
) -> Table:
    """The task's own dataset if there is a copy here, else a local layout that is here, else a download.

    `used` are the columns that the task reads, if they are known.
    """
    spec = task.spec
    layouts: list[tuple[Key, Dataset, Columns]] = [((), spec.dataset, spec.columns)]
    layouts += [
        (("local_layouts", i), each.dataset, each.columns) for i, each in enumerate(spec.local_layouts)
    ]

    def place_of(source: Source, *key: str | int) -> Location:
        return Location(source, task.document.origin(*key, "path").folder, data_folders)

    at_hand = (
        (key, dataset, columns)
        for key, dataset, columns in layouts
        if place_of(dataset, *key, "dataset").local_copies()
    )
    key, dataset, columns = next(at_hand, layouts[0])
    place = place_of(dataset, *key, "dataset")

    path = None
    read: ConfigReader
    formats = task.registry.seen_from(task.document.origin(*key, "dataset", "format").folder).formats
    reader = formats.get(dataset.format or "", str)
    offered = {"fetch": place.file_inside, "cache_dir": data_folders.cache_dir}
    fetches_itself = "fetch" in wanted_by(reader, offered)
    is_streamed = fetches_itself or bool(place.hub_id and not dataset.file and not place.local_copies())
    try:
        if fetches_itself:
            if not (dataset.path or dataset.local):
                raise UsageError("the key 'path' is missing.")
            read = partial(_read, formats, dataset, None, wanted_by(reader, offered))
        elif is_streamed:
            if dataset.format or dataset.options or dataset.files or dataset.member or dataset.sha256:
                raise UsageError(
                    "'format', 'options', 'files', 'member' and 'sha256' need a file. Name one in 'file'."
                )
            from vl_tasks._data.hub import hub_reader

            read = hub_reader(place, dataset, whole=whole, used=used)
        else:
            if not place.hub_id:
                _refuse_keys_of_the_hub(dataset, formats)
            unpack = not getattr(reader, "reads_archives", False)
            path = place.data_file(unpack) if dataset.path or dataset.local else None
            files = {
                name: place_of(each, *key, "dataset", "files", name) for name, each in dataset.files.items()
            }
            given: dict[str, object] = {name: each.data_file() for name, each in files.items()}
            if path and path.is_dir() and dataset.format in (None, "folder"):
                # One folder can hold several kinds of labels, so its reader may ask which the task needs.
                wanted = {"wanted_columns": task.kind.columns.keys() - columns.keys()}
                given |= wanted_by(formats.get("folder", str), wanted)
            read = partial(_read, formats, dataset, path, given)
        raw_rows = rows_of_configs(read, dataset, data_folders, whole=whole)
    except UsageError as error:
        raise type(error)(task.document.error((*key, "dataset"), str(error))) from error

    in_cache = path is not None and (data_folders.holds(path) or is_stand_in(path))
    label = str(path) if path and not in_cache else place.label or task.name
    roots = [
        (root.match, place_of(root, *key, "dataset", "media_root", index))
        for index, root in enumerate(dataset.media_root)
    ]
    roots = roots or [("*", _default_media_root(place, path, in_cache))]
    return Table(
        key, dataset, columns, label, _shaped(raw_rows, task, key, dataset, label), is_streamed, roots, path
    )


def _refuse_keys_of_the_hub(dataset: Dataset, formats: Mapping[str, Reader]) -> None:
    """Names them all at once, since they are usually left over from an included task."""
    reasons = {"revision": "'revision' applies only to a dataset on the Hub."} if dataset.revision else {}
    with suppress(UsageError):  # an unknown format is reported when the file is read
        name = dataset.format or format_of(Path(dataset.file or dataset.path or ""))
        if name in FORMATS:
            for key in ("name", "split"):
                if (
                    getattr(dataset, key) is not None
                    and key not in inspect.signature(formats[name]).parameters
                ):
                    reasons[key] = f"a {name} file has no '{key}'. To choose rows, use 'filter'."
    if reasons:
        nulls = ", ".join(f"{key}: null" for key in reasons)
        raise UsageError(
            f"{list(reasons.values())[-1]} To remove what an included task has set, add `{nulls}` to 'dataset'."
        )


def _read(
    formats: Mapping[str, Reader],
    dataset: Dataset,
    path: Path | None,
    files: Mapping[str, object],
    config: str | None,
) -> Iterable[Any]:
    """What the format's reader yields. `_shaped` checks that those are records."""
    name = dataset.format or format_of(path or Path())
    if name not in formats:
        raise UsageError(f"no installed plugin reads the format '{name}'.")
    reader = formats[name]
    options = {**dataset.options, **files}
    for key, value in (("name", config), ("split", dataset.split)):
        if value is not None:
            if key not in inspect.signature(reader).parameters:
                raise UsageError(f"a {name} file has no '{key}'. To choose rows, use 'filter'.")
            options[key] = value
    if problem := option_problem(reader, options, skip=1):
        raise UsageError(f"format {name}: {problem}")
    if reader in FORMATS.values():
        _check_general_format(reader, path, options)
    return reader(path, **options)


def _check_general_format(reader: Reader, path: Path | None, options: Mapping[str, object]) -> None:
    """Checks the path and the options' types. Not for a plugin's reader, which need not mean its annotations."""
    if path is None:
        raise UsageError("the key 'path' is missing.")
    for name, value in options.items():
        try:
            TypeAdapter(get_type_hints(reader)[name]).validate_python(value, strict=True)
        except ValidationError as error:
            reason = error.errors()[0]["msg"].lower()
            raise UsageError(f"the option '{name}' is {excerpt(value)}: {reason}.") from error


def _default_media_root(place: Location, path: Path | None, in_cache: bool) -> Location:
    """The folder of the data file, wherever that is."""
    source = place.source
    if in_cache and archives.is_archive(file_name_in(place.url or source.file or source.path or "")):
        root = source.model_copy(update={"member": (source.member or "").rpartition("/")[0] or None})
    elif in_cache and place.hub_id:
        root = Source(path=source.path, revision=source.revision, file=f"{Path(source.file or '').parent}/")
    elif in_cache and place.url:
        root = Source(path=place.url.rpartition("/")[0])
    elif path is None:
        root = MediaRoot(path=str(place.folder.absolute()))
    else:
        folder = path if path.is_dir() else path.parent
        root = MediaRoot(path=str(folder.absolute()))
    return Location(root, place.folder, place.data_folders)


def _shaped(
    rows: Iterable[Row], task: Task, key: Key, dataset: Dataset, label: str
) -> Generator[tuple[int, Row], None, None]:
    condition = template(dataset.filter, is_condition=True) if dataset.filter else None
    iterator = iter(rows)
    try:
        for number, record in enumerate(iterator, 1):
            if not isinstance(record, Mapping):
                raise UsageError(f"{label}: row {number} is {excerpt(record)}, not a record with columns.")
            try:
                for row in _unnested(with_folded_names(record), dataset.unnest):
                    if condition is None or condition.render(row):
                        yield number, row
            except ValueError as error:
                raise UsageError(f"{label}: row {number}: {error}") from error
    except UsageError as error:
        raise type(error)(task.document.error((*key, "dataset"), str(error))) from error
    finally:
        if isinstance(iterator, Generator):
            iterator.close()


def _unnested(row: Row, paths: Sequence[str]) -> Iterator[Row]:
    """One row for each item of the list at each path, with the item in the list's place."""
    if not paths:
        yield row
        return
    items = look_up(row, paths[0])
    if items is ABSENT:
        raise ValueError(f"unnest: {missing_column(row, paths[0])}")
    if not isinstance(items, list):
        raise ValueError(f"unnest: '{paths[0]}' is {excerpt(items)}, not a list.")
    for item in items:
        yield from _unnested(_replaced(row, paths[0], item), paths[1:])


def _replaced(row: Row, path: str, value: object) -> Row:
    if path in row:
        return {**row, path: value}
    head, _, rest = path.partition(".")
    return {**row, head: _replaced(row[head], rest, value)}


def look_up(row: Any, path: str) -> Any:
    """The value of a column, or of a dotted path into one, where `*` is each item of a list; else `ABSENT`."""
    if path in row:
        return row[path]
    if folded(path) in row:
        return row[folded(path)]
    steps = path.split(".")
    for index, step in enumerate(steps):
        if step == "*" and isinstance(row, list) and (rest := ".".join(steps[index + 1 :])):
            items = [look_up(item, rest) if isinstance(item, Mapping) else ABSENT for item in row]
            return ABSENT if any(item is ABSENT for item in items) else items
        if isinstance(row, Mapping) and step in row:
            row = row[step]
        elif isinstance(row, list) and step.isdecimal() and int(step) < len(row):
            row = row[int(step)]
        else:
            return ABSENT
    return row


def missing_column(row: Row, path: str) -> str:
    """The message for a column that the row lacks."""
    return unknown_name("column", path, _paths_in(row, path.count(".")))


def _paths_in(row: Row, depth: int) -> Iterator[str]:
    for name, value in row.items():
        yield name
        if depth and isinstance(value, Mapping):
            yield from (f"{name}.{inner}" for inner in _paths_in(value, depth - 1))
