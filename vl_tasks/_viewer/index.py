"""What filters ask of a task's samples, as columns. Arrow reads them several times faster than `json` would."""

from __future__ import annotations

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, cast

import numpy
import pyarrow
import pyarrow.compute
import pyarrow.json

from vl_tasks._base.errors import UsageError, by_count
from vl_tasks._interfaces.rows import SampleLine
from vl_tasks._results.record import TaskRecord
from vl_tasks._types.statistics import Floats, Indices
from vl_tasks._viewer.line_file import THREADS, LineFile, Mask
from vl_tasks._viewer.search import TextSearch

_KEYS = {"id", "inputs", "output", "prediction", "target", "scores", "counts", "details"}


class SampleIndex:
    """The ids, scores, counts and slices of all rows. Everything else is read from the file when it is shown."""

    def __init__(self, path: Path, task: TaskRecord) -> None:
        self._task, self._file = task, LineFile(path)
        if len(self._file) != task.rows:
            raise UsageError(
                f"{path} has {len(self._file):,} {by_count(len(self._file), 'row', 'rows')}, "
                f"but the run scored {task.rows:,}. Run the task again."
            )
        self._sections = {
            "scores": dict.fromkeys(task.metrics, pyarrow.float64()),
            "counts": {event: pyarrow.int64() for event, count in task.counts.items() if count},
            "slices": dict.fromkeys(task.slices or (), pyarrow.list_(pyarrow.string())),
        }
        self._table = self._read_columns()
        self.scores = cache(self._scores)
        self._search_for = lru_cache(maxsize=8)(partial(TextSearch, self._file))

    def __len__(self) -> int:
        return len(self._file)

    def line(self, row: int) -> SampleLine:
        line = self._file.value(row)
        if not isinstance(line, dict) or not line.keys() >= _KEYS:
            raise UsageError(f"{self._file.path}: row {row + 1} is not a sample that vl-harness wrote.")
        return cast("SampleLine", line)

    def raw_line(self, row: int) -> bytes:
        return self._file.text(row)

    def row_of(self, identifier: str) -> int | None:
        rows = numpy.flatnonzero(_is_equal(self._table["id"], identifier))
        return int(rows[0]) if len(rows) else None

    def rows_in(self, other: SampleIndex) -> Indices:
        """For each row, that of the same id, inputs and target in the other run, or -1."""
        if self._task.rows_hash == other._task.rows_hash:
            return numpy.arange(len(self))
        found = pyarrow.compute.index_in(self._table["id"], other._table["id"].combine_chunks())
        rows = found.fill_null(-1).to_numpy().astype(numpy.intp)
        for row in numpy.flatnonzero(rows >= 0).tolist():  # ids are often mere positions
            if _question_of(self.line(row)) != _question_of(other.line(rows[row])):
                rows[row] = -1
        return rows

    def _scores(self, metric: str) -> Floats:
        """NaN where a row has none."""
        if metric not in self._sections["scores"]:
            return numpy.full(len(self), numpy.nan)
        return self._column("scores", metric).to_numpy(zero_copy_only=False)

    def with_event(self, event: str) -> Mask:
        if event not in self._sections["counts"]:
            return numpy.zeros(len(self), bool)
        return self._column("counts", event).fill_null(0).to_numpy() != 0

    def in_slice(self, column: str, value: str) -> Mask:
        lists, found = self._column("slices", column), numpy.zeros(len(self), bool)
        owners = pyarrow.compute.list_parent_indices(lists).to_numpy()
        found[owners[_is_equal(lists.flatten(), value)]] = True
        return found

    def containing(self, text: str, among: Mask) -> Mask:
        """Those of these rows that have this id or hold this text."""
        return self._search_for(text).among(among) | (among & _is_equal(self._table["id"], text))

    def _column(self, section: str, name: str) -> pyarrow.Array:
        position = list(self._sections[section]).index(name)
        return pyarrow.compute.struct_field(self._table[section], [position]).combine_chunks()

    def _read_columns(self) -> pyarrow.Table:
        id_type = pyarrow.int64() if isinstance(self.line(0)["id"], int) else pyarrow.string()
        structs = [(name, pyarrow.struct(fields)) for name, fields in self._sections.items() if fields]
        written, wanted = (pyarrow.schema([("id", each), *structs]) for each in (id_type, pyarrow.string()))
        options = pyarrow.json.ParseOptions(explicit_schema=written, unexpected_field_behavior="ignore")

        def read(rows: range) -> pyarrow.Table:
            content, _ = self._file.read(rows)
            whole = pyarrow.json.ReadOptions(use_threads=False, block_size=len(content) + 1)
            try:
                return pyarrow.json.read_json(pyarrow.BufferReader(content), whole, options).cast(wanted)
            except pyarrow.ArrowInvalid:  # it takes neither ids of two types nor half of a surrogate pair
                return pyarrow.Table.from_pylist([_columns_of(self.line(row)) for row in rows], wanted)

        with ThreadPoolExecutor(THREADS) as threads:
            return pyarrow.concat_tables(threads.map(read, self._file.parts))


def _question_of(line: SampleLine) -> object:
    return line["inputs"], line["target"]


def _columns_of(line: SampleLine) -> Mapping[str, Any]:
    slices = {column: list(map(encodable, values)) for column, values in line.get("slices", {}).items()}
    return {"id": encodable(line["id"]), "scores": line["scores"], "counts": line["counts"], "slices": slices}


def encodable(value: object) -> str:
    """As text that UTF-8 can hold, which is how pages and addresses have it."""
    return str(value).encode(errors="replace").decode()


def _is_equal(texts: pyarrow.Array, text: str) -> Mask:
    return pyarrow.compute.equal(texts, text).fill_null(False).to_numpy(zero_copy_only=False)
