"""Readers of the general file formats. Each yields rows as plain mappings."""

from __future__ import annotations

import json
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from vl_tasks._base.errors import UsageError, excerpt, unknown_name
from vl_tasks._readers.features import class_names_in
from vl_tasks._readers.tables import first_repeat, read_csv
from vl_tasks._readers.text import open_text
from vl_tasks._readers.workbooks import read_xlsx
from vl_tasks._types.cells import Row

_BY_SUFFIX = {
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".jsonlines": "jsonl",
    ".csv": "csv",
    ".tsv": "csv",
    ".parquet": "parquet",
    ".xlsx": "xlsx",
}


def format_of(path: Path) -> str:
    """The name of a file's format, by its suffix."""
    if path.is_dir():
        return "folder"
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix not in _BY_SUFFIX:
        advice = "Set 'format'."
        if suffix in (".xls", ".ods"):
            advice = "Save it as .xlsx or CSV."
        elif suffix in (".pkl", ".pickle", ".p", ".pt"):
            advice = "Pickles can run code, so none is read."
        raise UsageError(f"cannot tell the format of {path} from its name. {advice}")
    return _BY_SUFFIX[suffix]


def _without_repeats(pairs: list[tuple[str, object]]) -> Row:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        names = [name for name, _ in pairs]
        raise ValueError(f"the key '{first_repeat(names)}' is repeated")
    return mapping


_decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)


def _parse_json(text: str, path: Path, line: int | None = None) -> Any:
    try:
        return _decoder.decode(text)
    except json.JSONDecodeError as error:
        hint = " For one record on each line, name the file .jsonl." if error.msg == "Extra data" else ""
        raise UsageError(f"{path}:{line or error.lineno}: not valid JSON: {error.msg}.{hint}") from error
    except (ValueError, RecursionError) as error:
        place = f"{path}:{line}" if line else path
        raise UsageError(f"{place}: {error}.") from error


def _flat_records(text: str) -> list[Row] | None:
    """A list of flat records, such as a detector's results, read in half the time. `None` for any other text.

    This parser overlooks a repeated key. But there is none if the records have a key for each colon of the text.
    """
    if not (text.startswith("[") and text.isascii()):
        return None
    colons, objects = text.count(":"), text.count("{")
    if not objects or colons % objects:  # spares most other files a second parsing
        return None
    try:
        records: list[Row] = from_json(text)
    except ValueError:
        return None
    return records if set(map(type, records)) == {dict} and sum(map(len, records)) == colons else None


def load_json(path: Path, encoding: str | None = None) -> Any:
    """The content of a JSON file. A fault, such as a repeated key, is a `UsageError` that names its place."""
    with open_text(path, encoding) as stream:
        text = stream.read()
    return _flat_records(text) or _parse_json(text, path)


def read_json(path: Path, field: str | None = None, encoding: str | None = None) -> Iterator[Row]:
    """A list of records, or an object that maps ids to records. `field` picks either out of an object."""
    data = load_json(path, encoding)
    for step in field.split(".") if field else ():
        if not isinstance(data, dict) or step not in data:
            raise UsageError(f"{path}: {unknown_name('field', step, data if isinstance(data, dict) else ())}")
        data = data[step]
    if isinstance(data, dict) and all(isinstance(record, dict) for record in data.values()):
        yield from ({"id": key, **record} for key, record in data.items())
    elif isinstance(data, list):
        yield from data
    else:
        lists = (
            [key for key, value in data.items() if isinstance(value, list)] if isinstance(data, dict) else []
        )
        hint = f" If they are under '{lists[0]}', set `options: {{field: {lists[0]}}}`." if lists else ""
        raise UsageError(f"{path}: expected a list of records, or records by id.{hint}")


def read_jsonl(path: Path, encoding: str | None = None) -> Generator[Row, None, None]:
    """The records of a file that has one on each line."""
    with open_text(path, encoding) as stream:
        for number, line in enumerate(stream, 1):
            if line.strip():
                row = _parse_json(line, path, number)
                if not isinstance(row, dict):
                    raise UsageError(f"{path}:{number}: expected a JSON object, not {excerpt(row)}.")
                yield row


def read_parquet(path: Path) -> Iterator[Row]:
    """The rows of a Parquet file, with the class names that `datasets` stored in it."""
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            described = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
            shared = class_names_in(described.get("info", {}).get("features", {}))
            for batch in file.iter_batches(batch_size=64):
                yield from (shared | row for row in batch.to_pylist())
    except (pyarrow.ArrowException, OSError) as error:
        raise UsageError(f"{path}: not a readable Parquet file: {error}") from error


FORMATS: dict[str, Callable[..., Iterator[Row]]] = {
    "json": read_json,
    "jsonl": read_jsonl,
    "csv": read_csv,
    "xlsx": read_xlsx,
    "parquet": read_parquet,
}


def read_rows(path: Path) -> Iterator[Row]:
    """The rows of a JSON, JSON Lines, CSV, Excel or Parquet file, told apart by its suffix."""
    if path.is_dir():
        raise UsageError(f"{path} is a folder, not a file of rows.")
    return FORMATS[format_of(path)](path)
