"""Finds the files that a task names: beside its YAML, under `--data_dir`, in the cache, or by download."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

from vl_tasks._base.cache import place_of_file
from vl_tasks._base.errors import UsageError, did_you_mean
from vl_tasks._base.files import file_state, remembered_hash
from vl_tasks._base.progress import log
from vl_tasks._data import archives
from vl_tasks._data.data_folders import DataFolders as DataFolders
from vl_tasks._data.downloads import Download, NotTheFile
from vl_tasks._data.http import HUB, DownloadError, Unreadable
from vl_tasks._data.ranges import NoRanges
from vl_tasks._data.urls import file_name_in, url_under
from vl_tasks._data.urls import is_url as is_url
from vl_tasks._spec.schema import Source

T = TypeVar("T")

_HUB_ID = re.compile(r"\w[\w.-]*/[\w.-]+")
_NUMBERS = re.compile(r"\{([0-9]{1,4})\.\.([0-9]{1,4})\}")
_DATA_SUFFIX = re.compile(r"\.(jsonl?|ndjson|[ct]sv|parquet|xlsx|txt|gz|zip|tar|tgz|bz2|xz)$", re.IGNORECASE)


class NotDownloaded(UsageError):
    """The data is not on this machine, and cannot or may not be fetched."""


class RestNotDownloaded(Exception):
    """Ends a stream of rows that is known to be only a part of its dataset."""


def is_file(path: Path) -> bool:
    """Whether it is a file. Unlike `Path.is_file`, this takes a name that is too long for one."""
    return os.path.isfile(path)  # noqa: PTH113


def _exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110


def _expanded(path: str) -> str:
    """The path with its `~` written out. Unlike `Path.expanduser`, this leaves `~draft.csv` as it is."""
    return os.path.expanduser(path)  # noqa: PTH111


class Location:
    """One `Source` of a task, with the folder of the YAML file that states it."""

    def __init__(self, source: Source, folder: Path, data_folders: DataFolders) -> None:
        self.source, self.folder, self.data_folders = source, folder, data_folders

    @cached_property
    def hub_id(self) -> str | None:
        """The Hub repository that the source names, unless a local folder has that name."""
        path = self.source.path or ""
        looks_like_id = _HUB_ID.fullmatch(path) and not _DATA_SUFFIX.search(path)
        return path if looks_like_id and not _exists(self.folder / path) else None

    @cached_property
    def url(self) -> str | None:
        """Where the source's file or folder is fetched from, if it has one address."""
        path, file = self.source.path or "", self.source.file
        if self.hub_id and file:
            revision = quote(self.source.revision or "main", safe="")
            return f"{HUB}/datasets/{path}/resolve/{revision}/{quote(file)}"
        if is_url(path):
            return url_under(path, file) if file else path
        return None

    @property
    def label(self) -> str:
        """Its name in messages."""
        return self.url or self.source.path or self.source.local or ""

    @cached_property
    def _names_in_data_dir(self) -> list[str]:
        source = self.source
        names = [source.local] if source.local else []
        if self.hub_id:
            names.append(f"{self.hub_id}/{source.file or ''}")
        elif self.url:
            names.append(self.url.split("://", 1)[1].split("?")[0])
        elif source.path:
            names.append(f"{source.path}/{source.file or ''}")
        return names

    @cached_property
    def _local_candidates(self) -> list[Path]:
        source, candidates = self.source, []
        if source.path and not self.url:
            candidates.append(self.folder / _expanded(source.path) / (source.file or ""))
        if self.data_folders.data_dir:
            candidates += [self.data_folders.data_dir / name for name in self._names_in_data_dir]
        return candidates

    def local_copies(self) -> list[Path]:
        """What is on this machine outside the cache. A gzipped copy of a file will do."""
        paths = [Path(f"{path}{suffix}") for path in self._local_candidates for suffix in ("", ".gz")]
        if self.data_folders.data_dir and "*" in (pattern := self.source.local or ""):
            paths += sorted(self.data_folders.data_dir.glob(pattern))
        return [path for path in paths if _exists(path)]

    def advice(self) -> str:
        """Where to put the data so that it is found."""
        if not (self.url or self.hub_id or self.source.manual or self.source.local):
            return ""
        start = "To use a local copy, put it"
        if self.source.manual:
            start = f"It has to be fetched by hand: {self.source.manual} Put it"
        target = (self.data_folders.data_dir or Path("DIR")) / self._names_in_data_dir[0]
        flag = "" if self.data_folders.data_dir else " and pass --data_dir DIR"
        return f" {start} at {target}{flag}."

    def absent(self) -> UsageError:
        """The error for a source that is not at hand."""
        if advice := self.advice():
            return NotDownloaded(f"{self.label} is not on this machine.{advice}")
        path = self._local_candidates[0]
        beside = [sibling.name for sibling in path.parent.glob("*")] if _exists(path.parent) else []
        return UsageError(f"no such file or folder: {path}.{did_you_mean(path.name, beside)}")

    @cached_property
    def volumes(self) -> list[Location]:
        """The archives that a name such as `part_{01..20}.zip` stands for. Any other source is its only volume."""
        key = "file" if self.source.file else "path"
        name = self.source.file or self.source.path or ""
        if not (archives.is_archive(name) and (numbers := _NUMBERS.search(name))):
            return [self]
        first, last = numbers.groups()
        if int(first) > int(last) or self.source.sha256:
            raise UsageError(f"{name}: a series of archives counts upwards, and has no single 'sha256'.")
        names = [name.replace(numbers[0], str(n).zfill(len(first))) for n in range(int(first), int(last) + 1)]
        sources = [self.source.model_copy(update={key: each}) for each in names]
        return [Location(source, self.folder, self.data_folders) for source in sources]

    @cached_property
    def is_archive(self) -> bool:
        if self.volumes != [self]:
            return any(volume.is_archive for volume in self.volumes)
        return bool(self._local_archive or archives.is_archive(file_name_in(self.url or "")))

    def data_file(self, unpack: bool = True) -> Path:
        """The file or folder that the source names, out of its archive if it is in one."""
        try:
            return self._data_file(unpack)
        except DownloadError as error:
            raise type(error)(f"{error}{self.advice()}") from error

    def _data_file(self, unpack: bool) -> Path:
        copies, member = self.local_copies(), self.source.member
        if copies and member and copies[0].is_dir():
            copies = [copies[0] / member]
        if copies and not (unpack and archives.is_archive(copies[0].name)):
            return self._verified(copies[0])
        if not copies and not (unpack and self.is_archive):
            path = self._read_whole(lambda path: path)
            self.data_folders.row_urls[self._download.url] = bool(self.hub_id)
            return path
        if member is None:

            def list_names(path: Path) -> list[str]:
                return archives.member_names(path, self.label)

            names = list_names(copies[0]) if copies else self._read_whole(list_names)
            tables = [name for name in names if _DATA_SUFFIX.search(name)]
            if len(tables) != 1:
                raise UsageError(
                    f"{self.label} is an archive: name its data file in 'member'.{did_you_mean('', tables)}"
                )
            member = tables[0]
        if found := self.members([member]):
            return found[member]
        if not (copies or self.data_folders.may_fetch):
            raise self.absent()
        raise UsageError(f"{self.label} has no member '{member}'.")

    def file_inside(self, name: str) -> Path:
        """A file of this folder or repository, as it is."""
        local = self.source.local and f"{self.source.local}/{name}"
        source = self.source.model_copy(update={"file": name, "local": local, "sha256": None})
        return Location(source, self.folder, self.data_folders).data_file(unpack=False)

    @property
    def member_prefix(self) -> str:
        """The folder in the archive that names are relative to."""
        return f"{self.source.member.strip('/')}/" if self.source.member else ""

    def loose_files(self, names: Iterable[str]) -> Iterator[Path | None]:
        """For each name its file, if that lies in a local folder."""
        roots = filter(Path.is_dir, self.local_copies())
        folders = dict.fromkeys(folder for root in roots for folder in (root / self.member_prefix, root))
        for name in names:
            yield next(filter(is_file, (folder / name for folder in folders)), None)

    @cached_property
    def _local_archive(self) -> Path | None:
        return next((p for p in self.local_copies() if p.is_file() and archives.is_archive(p.name)), None)

    @property
    def is_fetched(self) -> bool:
        """Whether a file that is in no local folder has to come from a host."""
        return any(volume.url is not None and volume._local_archive is None for volume in self.volumes)

    def members(self, names: Iterable[str]) -> dict[str, Path]:
        """Those of the archive's named members that are, or can be brought, at hand."""
        paths = self.member_paths(names)
        missing = {name: path for name, path in paths.items() if not path.is_file()}
        if local := self._local_archive:
            if missing:
                archives.extract(self._verified(local), str(local), missing)
        else:
            if missing and (self.data_folders.may_fetch or self._download.path.exists()):
                self._extract_remote(missing)
            self._download.record_commits()
        return {name: path for name, path in paths.items() if path.is_file()}

    def member_paths(self, names: Iterable[str]) -> dict[str, Path]:
        """Where these members are kept once they are out of the archive."""
        files, sha256 = {name: file_name_in(quote(name)) for name in names}, self.source.sha256
        if self._local_archive is None:
            return {name: self._download.member_path(name, file, sha256) for name, file in files.items()}
        identity = [file_state(self._local_archive), sha256]
        cached = self.data_folders.cached
        return {
            name: place_of_file(cached("members", [identity, name]) / file) for name, file in files.items()
        }

    def _extract_remote(self, targets: dict[str, Path]) -> None:
        # A checksum covers the whole archive, so it rules range reads out.
        by_ranges = archives.is_zip(file_name_in(self.label)) and not self.source.sha256
        if by_ranges and not self._download.path.exists():
            try:
                return self._extract_by_ranges(targets)
            except NoRanges:
                log.info("%s cannot be read in parts, so all of it is fetched.", self.url)
        return self._read_whole(lambda path: archives.extract(path, self.label, targets))

    def _extract_by_ranges(self, targets: dict[str, Path], *, is_last_try: bool = False) -> None:
        archive = self._download.open_remotely()
        try:
            archives.extract(archive, self.label, targets)
        except Unreadable as error:
            if is_last_try:
                raise NotTheFile(str(error)) from error
            rest = {name: path for name, path in targets.items() if not path.is_file()}
            self._extract_by_ranges(rest, is_last_try=True)

    @cached_property
    def _download(self) -> Download:
        if self.url is None:
            raise self.absent()
        return Download(self.url, self.data_folders, via_hub=bool(self.hub_id))

    def _read_whole(self, reader: Callable[[Path], T]) -> T:
        if not self._download.path.is_file():
            if not self.data_folders.may_fetch:
                raise self.absent()
            log.info("Fetching %s", self.url)
        result = self._download.read(lambda path: reader(self._verified(path)))
        self._download.record_commits()
        return result

    def _verified(self, path: Path) -> Path:
        expected = self.source.sha256
        if expected and (actual := remembered_hash(path, self.data_folders.cache_dir / "hashes")) != expected:
            raise Unreadable(f"{path} has the SHA-256 {actual}, but the task expects {expected}.")
        return path
