"""Rows of a Hub dataset, or of a local copy of one, through `datasets`.

Rows from the Hub are saved as a snapshot (JSON Lines, with embedded files as blobs), so that later runs
need neither the network nor the seconds that importing `datasets` takes.
"""

from __future__ import annotations

import json
import re
import uuid
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from vl_tasks._data.formats import class_names_in
from vl_tasks._data.http import DownloadError, download
from vl_tasks._data.sources import Place, Storage, hub_remote
from vl_tasks._errors import HarnessError, UsageError, unknown
from vl_tasks._files import atomic_writer, json_bytes, write_atomically
from vl_tasks._progress import log, progress
from vl_tasks._spec.schema import Dataset

Row = dict[str, Any]

_BLOB = "__vl_blob__"


def _datasets() -> Any:
    import datasets

    # It reports every load to a counter on the internet, even that of a local file.
    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False
    return datasets


def local_rows(folder: Path, name: str | None, split: str | None) -> Iterator[Row]:
    datasets = _datasets()
    with _explained(str(folder), ""):
        if (folder / "state.json").is_file() or (folder / "dataset_dict.json").is_file():
            data = datasets.load_from_disk(str(folder))
            if isinstance(data, datasets.DatasetDict):
                data = data[_choose_split(split, list(data))]
            yield from _undecoded(data.to_iterable_dataset())
        else:
            builder = datasets.load_dataset_builder(str(folder.absolute()), name)
            yield from _undecoded(
                builder.as_streaming_dataset(_choose_split(split, builder.config.data_files))
            )


def hub_rows(place: Place, dataset: Dataset, *, whole: bool) -> Generator[Row, None, None]:
    """Unless `whole`, the rows are streamed, and only as many are fetched as the caller takes."""
    storage = place.storage
    commit = _commit(place, dataset)
    folder = storage.cached("snapshots", [dataset.path, commit, dataset.name, dataset.split])
    complete, start = folder / "all.jsonl", folder / "start.jsonl"
    served = 0
    shared: Row = {}

    def thawed(line: bytes) -> Row:
        """A line leaves out a list of classes that the line before it had."""
        row = _thaw(line, storage)
        shared.update({"classes": row["classes"]} if "classes" in row else {})
        return shared | row

    if complete.is_file() or (start.is_file() and not (whole and storage.may_fetch)):
        is_complete = complete.is_file()
        with (complete if is_complete else start).open("rb") as lines:
            for line in lines:
                served += 1
                yield thawed(line)
        if is_complete or not storage.may_fetch:
            return
    if not storage.may_fetch:
        raise place.absent()

    downloads: list[Path] = []
    stopped_early, written = False, folder / f"{uuid.uuid4().hex}.jsonl"
    with _explained(place.label, place.advice()), atomic_writer(written) as snapshot:
        for index, row in enumerate(_stream(place, dataset, commit, downloads if whole else None)):
            if index and "classes" in shared and row.get("classes") == shared["classes"]:
                del row["classes"]
            line = json_bytes(_freeze(row, storage)) + b"\n"
            snapshot.write(line)
            restored = thawed(line)
            try:
                if index >= served:
                    yield restored
            except GeneratorExit:
                stopped_early = True
                break
    written.replace(start if stopped_early else complete)
    for path in downloads if not stopped_early else ():
        path.unlink(missing_ok=True)


def _commit(place: Place, dataset: Dataset) -> str:
    """An unpinned dataset follows its branch when the Hub can be asked, and else stays as last seen."""
    if re.fullmatch("[0-9a-f]{40}", dataset.revision or ""):
        return str(dataset.revision)
    last_seen = place.storage.cached("revisions", [dataset.path, dataset.revision])
    if place.storage.may_fetch:
        from huggingface_hub import HfApi

        try:
            with _explained(place.label, place.advice()):
                commit = HfApi().dataset_info(str(dataset.path), revision=dataset.revision, timeout=30).sha
            write_atomically(last_seen, str(commit).encode())
        except DownloadError:
            if not last_seen.is_file():
                raise
            log.warning("The Hub cannot be reached; using the copy of %s from an earlier run.", dataset.path)
    if not last_seen.is_file():
        raise place.absent()
    return last_seen.read_text()


def _stream(place: Place, dataset: Dataset, commit: str, downloads: list[Path] | None) -> Iterator[Row]:
    datasets = _datasets()
    log.info("Fetching %s %s", dataset.path, dataset.split or "")
    builder = datasets.load_dataset_builder(dataset.path, dataset.name, revision=commit)
    split = _choose_split(dataset.split, builder.config.data_files)
    if downloads is None or builder.name != "parquet":
        stream = builder.as_streaming_dataset(split)
    else:
        # `download_and_prepare` would fetch every split, and streaming cannot resume.
        for address in builder.config.data_files[split]:
            file = address.split(f"@{commit}/", 1)[1]
            url = f"https://huggingface.co/datasets/{dataset.path}/resolve/{commit}/{quote(file)}"
            downloads.append(place.storage.download_path(url))
            if not downloads[-1].is_file():
                download(hub_remote(url), downloads[-1])
        files = [str(path) for path in downloads]
        stream = datasets.load_dataset(
            "parquet", data_files=files, features=builder.info.features, split="train", streaming=True
        )
    with progress(f"Reading {dataset.path}", None) as advance:
        for row in _undecoded(stream):
            yield row
            advance(1)


def _undecoded(stream: Any) -> Iterator[Row]:
    """Images stay bytes: their hash is the cache key, and our loader is the only one that decodes."""
    stream = stream if stream.features else stream._resolve_features()
    shared = class_names_in(stream.features.to_dict())
    return (shared | row for row in stream.decode(False))


def _choose_split(wanted: str | None, splits: Any) -> str:
    names = [str(name) for name in splits]
    if wanted is None and len(names) > 1:
        raise UsageError(f"the dataset has several splits; set 'split' to one of: {', '.join(names)}.")
    if wanted is not None and wanted not in names:
        raise UsageError(unknown("split", wanted, names))
    return wanted or names[0]


@contextmanager
def _explained(label: str, advice: str) -> Iterator[None]:
    from huggingface_hub.errors import RepositoryNotFoundError, RevisionNotFoundError

    try:
        yield
    except HarnessError:
        raise
    except (RepositoryNotFoundError, RevisionNotFoundError, FileNotFoundError) as error:
        raise UsageError(
            f"'{label}' is neither a file here nor a dataset that can be read: {str(error).splitlines()[0]} "
            f"If it is gated or private, run `hf auth login`.{advice}"
        ) from error
    except (ValueError, RuntimeError) as error:
        raise UsageError(f"cannot read the dataset {label}: {error}") from error
    except Exception as error:  # network failures come as many types, from three libraries
        raise DownloadError(f"Cannot fetch the dataset {label}: {error}.{advice}") from error


def _freeze(value: Any, storage: Storage) -> Any:
    if isinstance(value, bytes):
        return {_BLOB: storage.keep_blob(value).name}
    if isinstance(value, dict):
        if value.keys() == {"bytes", "path"} and value["bytes"] is None and "://" in (value["path"] or ""):
            from datasets.utils.file_utils import xopen

            with xopen(value["path"], "rb") as stream:
                value = {"bytes": stream.read(), "path": value["path"].split("::")[0].rsplit("/", 1)[-1]}
        return {key: _freeze(item, storage) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_freeze(item, storage) for item in value]
    if isinstance(value, float):
        return value if value - value == 0 else None  # JSON has no NaN or infinity
    return value if value is None or isinstance(value, str | int) else str(value)


def _thaw(line: bytes, storage: Storage) -> Row:
    def restore(value: Row) -> Any:
        return storage.blob_path(value[_BLOB]) if _BLOB in value else value

    return json.loads(line, object_hook=restore)
