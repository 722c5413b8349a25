"""A URL's file in the cache. A reply that turns out not to be the file is fetched again once, and not kept."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from vl_tasks._base.cache import can_keep, place_of_file, place_to_write
from vl_tasks._base.errors import UsageError
from vl_tasks._base.files import write_atomically
from vl_tasks._data.buckets import BucketObject
from vl_tasks._data.data_folders import DataFolders
from vl_tasks._data.http import COMMIT, HUB, DownloadError, Remote, Unreadable
from vl_tasks._data.ranges import HttpFile, RemoteFile
from vl_tasks._data.transfer import download
from vl_tasks._data.urls import file_name_in, is_in_bucket

T = TypeVar("T")

_HUB_FILE = re.compile(
    rf"{re.escape(HUB)}/datasets/(?P<repository>[^/]+/[^/]+)/resolve/(?P<revision>[^/]+)/.*"
)


class NotTheFile(DownloadError, UsageError):
    """What a host sends for a URL cannot be read."""


class Download:
    """The file of one URL, which may or may not be in the cache yet."""

    def __init__(
        self, url: str, data_folders: DataFolders, *, via_hub: bool = False, is_media: bool = False
    ) -> None:
        self.url, self.data_folders, self._via_hub, self._is_media = url, data_folders, via_hub, is_media
        self._on_hub = _HUB_FILE.fullmatch(url)
        self._former_url = self._url_before_pin()
        self._uses_former = False
        self._home = self._in_cache(lambda url: data_folders.cached("downloads", url) / file_name_in(url))

    def _url_before_pin(self) -> str | None:
        if not (self._on_hub and self._on_hub["revision"] in self.data_folders.late_pins):
            return None
        former = self.url.replace(self._on_hub["revision"], "main", 1)
        # With a note, it is known to be of a commit that may be another.
        return None if self.data_folders.cached("commits", former).is_file() else former

    def _in_cache(self, path_for: Callable[[str], Path]) -> Path:
        path = path_for(self.url)
        if self._former_url and not path.is_file() and path_for(self._former_url).is_file():
            self._uses_former = True
            return path_for(self._former_url)
        return path

    @property
    def path(self) -> Path:
        """Where the file is, or will be."""
        return self.data_folders.replaced.get(self._home) or place_of_file(self._home)

    def member_path(self, name: str, file_name: str, sha256: str | None) -> Path:
        """Where a member of this archive is kept."""
        cached = self.data_folders.cached
        return place_of_file(self._in_cache(lambda url: cached("members", [[url, sha256], name]) / file_name))

    def _remote(self) -> Remote:
        if self._via_hub and self._on_hub:
            return Remote.on_hub(self.url, self._on_hub["repository"], self.data_folders.hosts)
        return Remote.at(self.url, self.data_folders.hosts)

    def open_remotely(self) -> RemoteFile:
        """A view of the file that fetches only the parts that are read. Raises `NoRanges` if the host cannot."""
        if is_in_bucket(self.url):
            return BucketObject(self.url, self.data_folders.hosts)
        file = HttpFile(self._remote())
        self._note_commit(file.commit)
        return file

    def fetch(self) -> None:
        """Downloads the file, in place of any that the cache holds."""
        target = place_to_write(self._home)
        if is_in_bucket(self.url):
            BucketObject(self.url, self.data_folders.hosts).download(target)
        else:
            self._note_commit(download(self._remote(), target, shows_a_cut=self._is_media))
        if target != self._home:
            self.data_folders.replaced[self._home] = target

    def read(self, reader: Callable[[Path], T]) -> T:
        """What `reader` makes of the file, which is fetched unless it is there. It may raise `Unreadable`."""
        try:
            if not self.path.is_file():
                self.fetch()
            return reader(self.path)
        except Unreadable as error:
            problem, path = error, self.path
        self.discard()
        if self.data_folders.may_fetch:
            try:
                self.fetch()
                return reader(self.path)
            except Unreadable as error:
                problem, path = error, self.path
                self.discard()
        raise NotTheFile(f"Cannot use {self.url}: {str(problem).replace(str(path), path.name)}") from problem

    def discard(self) -> None:
        """Removes the file from the cache."""
        with suppress(OSError):  # a read-only cache has to keep it
            self._mark.unlink(missing_ok=True)
            self.path.unlink(missing_ok=True)

    @property
    def _mark(self) -> Path:
        return self.path.with_name(".checked")

    @property
    def is_checked(self) -> bool:
        """Whether some run has read the file without fault."""
        return self._mark.is_file() and self.path.is_file()

    def mark_as_checked(self) -> None:
        """Notes that the file was read without fault."""
        with suppress(OSError):  # in a read-only cache, it is checked in each run
            self._mark.touch()

    def _note_commit(self, commit: str | None) -> None:
        """Adds to the note, since the members of a zip may have been fetched at different times."""
        if commit and self._on_hub and commit not in (known := self._noted_commits()):
            note = self.data_folders.cached("commits", self.url)
            self.data_folders.commits.setdefault(self._on_hub["repository"], set()).add(commit)
            if can_keep(note):
                write_atomically(note, " ".join([*known, commit]).encode())

    def record_commits(self) -> None:
        """Tells the task's record which commits the file came from, as far as that is known."""
        if self._on_hub:
            commits = self.data_folders.commits.setdefault(self._on_hub["repository"], set())
            commits.update(self._noted_commits())
            if COMMIT.fullmatch(self._on_hub["revision"]) and not self._uses_former:
                commits.add(self._on_hub["revision"])

    def _noted_commits(self) -> list[str]:
        note = self.data_folders.cached("commits", self.url)
        return note.read_text().split() if note.is_file() else []
