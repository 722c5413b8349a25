"""Rows of a Hub dataset, or of a local copy of one, through `datasets`.

Rows from the Hub are saved as a snapshot, so that later runs need neither the network nor the seconds that
importing `datasets` takes.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING
from urllib.parse import quote

from vl_tasks._base.cache import can_keep
from vl_tasks._base.errors import HarnessError, UsageError, unknown_name
from vl_tasks._base.files import write_atomically
from vl_tasks._base.progress import log, progress
from vl_tasks._data.configs import ConfigReader
from vl_tasks._data.downloads import Download
from vl_tasks._data.hosts import ATTEMPTS
from vl_tasks._data.http import COMMIT, HUB, DownloadError, Gated, NotFound, Remote, Transient, Unreadable
from vl_tasks._data.snapshots import Snapshots
from vl_tasks._data.sources import Location, RestNotDownloaded
from vl_tasks._readers.features import class_names_in
from vl_tasks._spec.schema import Dataset
from vl_tasks._types.cells import Row

if TYPE_CHECKING:
    from datasets import IterableDataset

_SHARD = re.compile(r"-[0-9]{5}-of-(?P<count>[0-9]{5})\b")


def _datasets() -> ModuleType:
    import datasets

    # It reports every load to a counter on the internet, even that of a local file.
    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False
    return datasets


def read_saved_dataset(folder: Path, name: str | None, split: str | None) -> Iterator[Row]:
    """The rows of a folder that `datasets` can read: the output of `save_to_disk`, or a Hub dataset's clone."""
    for each in _splits_in(split):
        yield from _saved_split(folder, name, each)


def _splits_in(split: str | None) -> list[str | None]:
    """`val+test` stands for the rows of one split and then those of the other, as in `datasets`."""
    return [each.strip() for each in split.split("+")] if split else [split]


def _saved_split(folder: Path, name: str | None, split: str | None) -> Iterator[Row]:
    datasets = _datasets()
    with _explained(str(folder), ""):
        if (folder / "state.json").is_file() or (folder / "dataset_dict.json").is_file():
            data = datasets.load_from_disk(str(folder))
            if isinstance(data, datasets.DatasetDict):
                data = data[_choose_split(split, list(data))]
            yield from _undecoded(data.to_iterable_dataset())
        else:
            builder = datasets.load_dataset_builder(str(folder.absolute()), name)
            split = _choose_split(split, builder.config.data_files)
            yield from _undecoded(builder.as_streaming_dataset(split))
            _check_shards(folder, builder.config.data_files[split])


def _check_shards(folder: Path, files: Iterable[str]) -> None:
    """A download that broke off leaves a folder that looks like a smaller dataset."""
    counts = [int(match["count"]) for file in files if (match := _SHARD.search(Path(file).name))]
    if counts and len(counts) < max(counts):
        log.warning("%s holds only %d of the split's %d files.", folder, len(counts), max(counts))
        raise RestNotDownloaded


def hub_reader(
    place: Location, dataset: Dataset, *, whole: bool, used: Collection[str] | None = None
) -> ConfigReader:
    """Reads the configs of a Hub dataset, all at one commit.

    Unless `whole`, rows are streamed, and only as many are fetched as the caller takes. `used` names the columns
    that the caller reads, if not all.
    """
    commit = cache(lambda: _commit(place, dataset))
    if used is not None and dataset.join:
        used = {*used, dataset.join.column, dataset.join.key}

    def read(name: str | None) -> Iterator[Row]:
        for split in _splits_in(dataset.split):
            part = dataset.model_copy(update={"name": name, "split": split})
            yield from _hub_rows(place, part, commit(), whole, used)

    return read


def _hub_rows(
    place: Location, dataset: Dataset, commit: str, whole: bool, used: Collection[str] | None
) -> Iterator[Row]:
    data_folders = place.data_folders
    data_folders.commits.setdefault(str(dataset.path), set()).add(commit)
    snapshots = Snapshots(data_folders, [dataset.path, commit, dataset.name, dataset.split], used)
    if complete := snapshots.find("all"):
        yield from snapshots.read(complete)
        return
    served = 0
    if not (whole and data_folders.may_fetch) and (start := snapshots.find("start")):
        for row in snapshots.read(start):
            served += 1
            yield row
    if not data_folders.may_fetch:
        raise RestNotDownloaded if served else place.absent()

    if COMMIT.fullmatch(dataset.revision or ""):
        _ask_for_commit(place, dataset)  # `datasets` would retry a dead host anew for each task
    downloads: list[Download] = []
    stream = _stream(place, dataset, commit, downloads if whole else None)
    with _explained(place.label, place.advice()), closing(snapshots.saving(stream)) as rows:
        for index, row in enumerate(rows):
            if index >= served:
                yield row
    for download in downloads:
        download.discard()


def _commit(place: Location, dataset: Dataset) -> str:
    """The commit to read. An unpinned dataset follows its branch, or stays as last seen if the Hub is away."""
    if COMMIT.fullmatch(dataset.revision or ""):
        return str(dataset.revision)
    note = place.data_folders.cached("revisions", [dataset.path, dataset.revision])
    last_seen = note.read_text() if note.is_file() else None
    if place.data_folders.may_fetch:
        try:
            commit = _ask_for_commit(place, dataset, attempts=2 if last_seen else ATTEMPTS)
        except DownloadError:
            if last_seen is None:
                raise
            log.warning("The Hub cannot be reached; using the copy of %s from an earlier run.", dataset.path)
        else:
            if commit != last_seen and can_keep(note):
                write_atomically(note, commit.encode())
            return commit
    if last_seen is None:
        raise place.absent()
    return last_seen


def _ask_for_commit(place: Location, dataset: Dataset, attempts: int = ATTEMPTS) -> str:
    url = f"{HUB}/api/datasets/{dataset.path}/revision/{quote(dataset.revision or 'main', safe='')}"

    def ask() -> str:
        with remote.get() as response:
            reply = response.json()
        if not (isinstance(reply, dict) and COMMIT.fullmatch(commit := str(reply.get("sha")))):
            raise Transient("the reply names no commit")
        return commit

    try:
        remote = Remote.on_hub(url, str(dataset.path), place.data_folders.hosts)
        return remote.retrying(ask, attempts=attempts)
    except NotFound as error:
        raise _no_dataset(place.label, str(error), place.advice()) from error
    except DownloadError as error:
        raise type(error)(f"{error}{place.advice()}") from error


def _stream(
    place: Location, dataset: Dataset, commit: str, downloads: list[Download] | None
) -> Iterator[Row]:
    datasets = _datasets()
    log.info(
        "Fetching %s", " ".join(str(each) for each in (dataset.path, dataset.name, dataset.split) if each)
    )
    builder = datasets.load_dataset_builder(dataset.path, dataset.name, revision=commit)
    split = _choose_split(dataset.split, builder.config.data_files)
    if downloads is None or builder.name != "parquet":
        stream = builder.as_streaming_dataset(split)
    else:
        # `download_and_prepare` would fetch every split, and streaming cannot resume.
        for address in builder.config.data_files[split]:
            file = address.split(f"@{commit}/", 1)[1]
            url = f"{HUB}/datasets/{dataset.path}/resolve/{commit}/{quote(file)}"
            downloads.append(Download(url, place.data_folders, via_hub=True))
            downloads[-1].read(_check_parquet)
        files = [str(download.path) for download in downloads]
        stream = datasets.load_dataset(
            "parquet", data_files=files, features=builder.info.features, split="train", streaming=True
        )
    with progress(f"Reading {dataset.path}", None) as advance:
        for row in _undecoded(stream):
            yield row
            advance(1)


def _check_parquet(path: Path) -> None:
    import pyarrow
    import pyarrow.parquet

    try:
        pyarrow.parquet.read_metadata(path)
    except (pyarrow.ArrowException, OSError) as error:
        raise Unreadable(f"it is not a Parquet file: {error}") from error


def _undecoded(stream: IterableDataset) -> Iterator[Row]:
    """The rows, with images as bytes: their hash is the cache key, and only our loader decodes."""
    stream = stream if stream.features else stream._resolve_features()
    shared = class_names_in(stream.features.to_dict())
    return (shared | row for row in stream.decode(False))


def _choose_split(wanted: str | None, splits: Iterable[object]) -> str:
    names = [str(name) for name in splits]
    if wanted is None and len(names) > 1:
        raise UsageError(f"the dataset has several splits; set 'split' to one of: {', '.join(names)}.")
    if wanted is not None and wanted not in names:
        raise UsageError(unknown_name("split", wanted, names))
    return wanted or names[0]


@contextmanager
def _explained(label: str, advice: str) -> Iterator[None]:
    from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError, RevisionNotFoundError

    try:
        yield
    except DownloadError as error:
        raise type(error)(f"{error}{advice}") from error
    except (HarnessError, RestNotDownloaded):
        raise
    except Exception as error:  # network failures come as many types, from three libraries
        # `datasets` keeps only the words of the Hub's error, not its type.
        if isinstance(error, GatedRepoError) or "is a gated dataset" in str(error):
            raise Gated(f"{Gated.at(f'{HUB}/datasets/{label}')}{advice}") from error
        if isinstance(error, RepositoryNotFoundError | RevisionNotFoundError | FileNotFoundError):
            raise _no_dataset(label, str(error).partition("\n")[0], advice) from error
        if isinstance(error, ValueError | RuntimeError):
            raise UsageError(f"cannot read the dataset {label}: {error}") from error
        raise DownloadError(f"Cannot fetch the dataset {label}: {error}.{advice}") from error


def _no_dataset(label: str, reason: str, advice: str) -> UsageError:
    return UsageError(f"'{label}' is neither a file here nor a dataset that can be read: {reason}{advice}")
