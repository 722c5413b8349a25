"""`--save_embeddings`: the vectors that a task's scores rest on, as a Parquet file."""

from __future__ import annotations

import shutil
import tempfile
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy
import pyarrow
import pyarrow.parquet

from vl_tasks._base.files import atomic_writer
from vl_tasks._base.progress import log
from vl_tasks._engine.adapters import adapted, relayed
from vl_tasks._engine.failures import Outcome
from vl_tasks._engine.keys import file_of, key_of
from vl_tasks._interfaces.model import Model
from vl_tasks._spec.task import Task
from vl_tasks._types.answers import Embedding
from vl_tasks._types.media import Media
from vl_tasks._types.requests import Job, Request
from vl_tasks._types.sample import Sample

T = TypeVar("T")
Cell = tuple[int | str | None, str | None]
"""The id of a row, and a column."""
Line = tuple[Cell, Request, Embedding]

EMBEDDINGS_VERSION = 1
_LINES_AT_ONCE = 4096
_NO_ROW: Cell = None, None


class _Cells:
    """Finds the cells of a task's rows that a request embeds."""

    def __init__(self, task: Task, samples: Sequence[Sample]) -> None:
        self._of_file: dict[Hashable, list[Cell]] = defaultdict(list)
        self._of_text: dict[str, list[Cell]] = defaultdict(list)
        self.has_numbers_as_ids = True
        own = [name for name, column in task.columns.items() if not column.is_shared]
        for sample in samples:
            self.has_numbers_as_ids &= isinstance(sample.id, int) and abs(sample.id) < 2**63
            for column in own:
                value = sample.values.get(column)
                for item in value if isinstance(value, list | tuple) else [value]:
                    if isinstance(item, Media):
                        self._of_file[_place(item)].append((sample.id, column))
                    elif isinstance(item, str):
                        self._of_text[item].append((sample.id, column))

    def of(self, request: Request) -> list[Cell]:
        """An image with a text belongs only to the rows that have both. So does an input with a row's instruction."""
        if request.media:
            cells = self._of_file.get(_place(file_of(request.media)), [])
            if request.text is not None:
                cells = self._in_rows_with(request.text, cells)
        else:
            cells = self._of_text.get(request.text or "", [])
        if request.prompt and request.prompt in self._of_text:
            cells = self._in_rows_with(request.prompt, cells)
        return list(dict.fromkeys(cells)) or [_NO_ROW]

    def _in_rows_with(self, text: str, cells: Sequence[Cell]) -> list[Cell]:
        ids = {identifier for identifier, _ in self._of_text.get(text, ())}
        return [cell for cell in cells if cell[0] in ids]


class EmbeddingFile:
    """Collects one task's vectors in a temporary file, as they pass from the engine to its kind."""

    def __init__(self, task: Task, samples: Sequence[Sample], model: Model) -> None:
        self._task, self._samples, self._model = task, samples, model
        self._seen: set[Hashable] = set()
        self._writer: pyarrow.parquet.ParquetWriter | None = None

    @cached_property
    def _cells(self) -> _Cells:
        return _Cells(self._task, self._samples)

    def recording(self, job: Job[T]) -> Job[T]:
        """The same job. The model gets the same requests as without this."""

        def ask(requests: Sequence[Request]) -> Job[Sequence[object]]:
            if any(request.protocol == "score" for request in requests):  # which may be cosines of vectors
                return relayed(adapted(_one_round(requests), self._model), self._record)
            return self._record(requests)

        return relayed(job, ask)

    def save(self, path: Path) -> None:
        if self._writer is None:
            log.warning("%s asks for no embeddings, so none are saved.", self._task.name)
            return
        self._writer.close()
        with self._scratch, atomic_writer(path) as stream:
            self._scratch.seek(0)
            shutil.copyfileobj(self._scratch, stream)

    def _record(self, requests: Sequence[Request]) -> Job[list[Outcome]]:
        outcomes = yield requests
        lines = self._new_lines(requests, outcomes)
        while batch := list(islice(lines, _LINES_AT_ONCE)):
            table = self._table(batch)
            if self._writer is None:
                self._scratch = tempfile.TemporaryFile()  # noqa: SIM115, since `save` closes it
                self._writer = pyarrow.parquet.ParquetWriter(self._scratch, table.schema)
            self._writer.write_table(table)
        return outcomes

    def _new_lines(self, requests: Sequence[Request], outcomes: Sequence[Outcome]) -> Iterator[Line]:
        for request, outcome in zip(requests, outcomes, strict=True):
            if not isinstance(outcome, Embedding):
                continue
            identity = key_of(request), request.media and _place(file_of(request.media))  # files may be equal
            if identity not in self._seen:
                self._seen.add(identity)
                yield from ((cell, request, outcome) for cell in self._cells.of(request))

    def _table(self, lines: Sequence[Line]) -> pyarrow.Table:
        cells, requests, embeddings = zip(*lines, strict=True)
        ids, columns = zip(*cells, strict=True)
        vectors = numpy.stack([each.vector for each in embeddings], dtype=numpy.float32)
        content = {
            "id": pyarrow.array(ids, pyarrow.int64()) if self._cells.has_numbers_as_ids else _texts(ids),
            "column": _texts(columns),
            "media": _texts([_file_name(request) for request in requests]),
            "text": _texts([request.text for request in requests]),
            "instruction": _texts([request.prompt for request in requests]),
            "vector": pyarrow.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1]),
        }
        return pyarrow.table(content, metadata={"format_version": str(EMBEDDINGS_VERSION)})


def _one_round(requests: Sequence[Request]) -> Job[list[object]]:
    return (yield requests)


def _place(media: Media) -> Hashable:
    """A name is not enough, since a training row's file may have that of a scored row's."""
    return media.unique_name, media.path_text, media.span


def _file_name(request: Request) -> str | None:
    return file_of(request.media).unique_name if request.media else None


def _texts(values: Sequence[object]) -> pyarrow.Array:
    """A lone surrogate, which JSON allows and Parquet does not, becomes a question mark."""
    encoded = [None if value is None else str(value).encode(errors="replace") for value in values]
    return pyarrow.array(encoded, pyarrow.string())
