"""Reads parts of a remote file by range requests."""

from __future__ import annotations

import io
import re
import threading
from abc import abstractmethod
from contextlib import suppress
from typing import TYPE_CHECKING

import requests

from vl_tasks._data.http import DownloadError, Remote, Transient, commit_of, validator_of

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer


class NoRanges(Exception):
    """The server sends whole files only."""


class RemoteFile(io.RawIOBase):
    """A seekable view of a remote file. Each thread reads from the last range that it fetched."""

    def __init__(self, size: int, read_ahead: int = 0) -> None:
        self.size, self._position, self._read_ahead = size, 0, read_ahead
        self._window = threading.local()

    @abstractmethod
    def _fetch(self, start: int, end: int) -> bytes:
        """The bytes from `start` up to `end`."""

    def prefetch(self, start: int, end: int) -> None:
        """Fetches a range that this thread is about to read."""
        self._window.content = start, self._fetch(start, min(end, self.size))

    def readinto(self, buffer: WriteableBuffer) -> int:
        view = memoryview(buffer)
        start, end = self._position, min(self._position + len(view), self.size)
        if start >= end:
            return 0
        offset, content = getattr(self._window, "content", (0, b""))
        if not (offset <= start and end <= offset + len(content)):
            self.prefetch(start, max(end, start + self._read_ahead))
            offset, content = self._window.content
        view[: end - start] = content[start - offset : end - offset]
        self._position = end
        return end - start

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self.size}[whence]
        if position < 0:
            raise OSError("seek before the start of the file")
        self._position = position
        return position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True


class HttpFile(RemoteFile):
    """A file on a server that takes range requests. Raises `NoRanges` for any other."""

    def __init__(self, remote: Remote, read_ahead: int = 0) -> None:
        self.remote, self._renewing = remote, threading.Lock()
        first = remote.retrying(self._first_byte)
        self._latest = first
        """The last reply that came by way of the file's own URL."""
        self._validator, self.commit = validator_of(first), commit_of(first)
        super().__init__(int(first.headers["Content-Range"].rpartition("/")[2]), read_ahead)

    def _first_byte(self) -> requests.Response:
        # Asked twice, since an error text with status 200 looks like a server without ranges.
        for _ in range(2):
            with self.remote.get("0-0") as response:
                if _size_if_served_from(0, response):
                    return response
        raise NoRanges

    def _get(self, byte_range: str) -> requests.Response:
        """The Hub limits requests for a file's own URL, but not for the signed address that it redirects to."""
        while True:
            latest = self._latest
            if not latest.history:
                return self.remote.get(byte_range)
            with suppress(DownloadError):  # the address has expired
                return self.remote.get(byte_range, redirected_to=latest.url)
            with self._renewing:
                if self._latest is latest:
                    self._latest = self.remote.get(byte_range)
                    return self._latest

    def _fetch(self, start: int, end: int) -> bytes:
        def attempt() -> bytes:
            with self._get(f"{start}-{end - 1}") as response:
                if not (size := _size_if_served_from(start, response)):
                    raise Transient("the reply is not the part that was asked for")
                # Elsewhere than on the Hub, the machines behind one name may tag one file differently.
                if size != self.size or (self.remote.page and validator_of(response) != self._validator):
                    raise Transient("the file changed during the download")
                if len(response.content) != end - start:
                    raise Transient(f"got {len(response.content)} of {end - start} bytes")
                return response.content

        return self.remote.retrying(attempt)


def _size_if_served_from(start: int, response: requests.Response) -> int | None:
    """The size of the whole file, if the reply is the range that begins at `start`."""
    served = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range", ""))
    return int(served[2]) if response.status_code == 206 and served and int(served[1]) == start else None
