"""Downloads with retries, resume and atomic writes, and range reads of a remote file."""

from __future__ import annotations

import io
import os
import re
import shutil
import threading
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import unquote, urlsplit

import requests

from vl_tasks._errors import HarnessError
from vl_tasks._files import hash_value
from vl_tasks._progress import log, progress

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

ATTEMPTS = 5
_FIRST_WAIT = 0.25
_LONGEST_WAIT = 60
_TIMEOUT = (15, 60)
_CHUNK = 1 << 16
_SHOW_PROGRESS_ABOVE = 8 << 20

T = TypeVar("T")
_per_thread = threading.local()


class DownloadError(HarnessError):
    pass


class NotFound(DownloadError):
    pass


class NoRanges(Exception):
    """The server sends whole files only."""


class _Transient(Exception):
    def __init__(self, reason: str, wait: float = 0) -> None:
        super().__init__(reason)
        self.wait = wait


@dataclass(frozen=True)
class Remote:
    url: str
    headers: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def at(cls, url: str) -> Remote:
        """With VL_HARNESS_MIRROR set, `https://host/path` is fetched from `MIRROR/host/path`."""
        mirror = os.environ.get("VL_HARNESS_MIRROR", "").rstrip("/")
        if mirror and not url.startswith(mirror + "/"):
            url = f"{mirror}/{url.split('://', 1)[1]}"
        return cls(url)

    @property
    def name(self) -> str:
        return file_name_in(self.url)

    def get(self, byte_range: str | None = None) -> requests.Response:
        if not hasattr(_per_thread, "session"):
            _per_thread.session = requests.Session()
        # Offsets and lengths have to count the file's own bytes, not compressed ones.
        headers = {**self.headers, "Accept-Encoding": "identity"}
        headers |= {"Range": f"bytes={byte_range}"} if byte_range else {}
        response: requests.Response = _per_thread.session.get(
            self.url, headers=headers, stream=True, timeout=_TIMEOUT
        )
        if response.ok:
            return response
        response.close()
        reason = f"HTTP {response.status_code} {response.reason}"
        if response.status_code in (408, 429) or response.status_code >= 500:
            wait = response.headers.get("Retry-After", "")
            raise _Transient(reason, int(wait) if wait.isdecimal() else 0)
        failure = NotFound if response.status_code in (404, 410) else DownloadError
        raise failure(f"Cannot download {self.url}: {reason}.")

    def retrying(self, action: Callable[[], T], progress_made: Callable[[], int] = lambda: 0) -> T:
        """Only attempts that got no further count towards giving up."""
        failures, furthest = 0, 0
        while True:
            try:
                return action()
            except (requests.RequestException, _Transient) as error:
                failures = 1 if progress_made() > furthest else failures + 1
                furthest = max(furthest, progress_made())
                if failures >= ATTEMPTS:
                    raise DownloadError(f"Cannot download {self.url}: {_reason(error)}.") from error
                log.debug("Retrying %s: %s", self.url, error)
                wait = max(_FIRST_WAIT * 2 ** (failures - 1), getattr(error, "wait", 0))
                time.sleep(min(wait, _LONGEST_WAIT))


def file_name_in(url: str) -> str:
    """Safe to use on disk, and with the suffixes that tell its format."""
    return (
        re.sub(r"[^\w.+-]", "_", unquote(urlsplit(url).path.rsplit("/", 1)[-1]))[-100:].lstrip(".") or "file"
    )


def _reason(error: Exception) -> str:
    if isinstance(error, requests.Timeout):
        return "it timed out"
    if type(error) is requests.ConnectionError:
        return "no connection"
    return str(error)


def download(remote: Remote, target: Path) -> None:
    """`target` appears whole or not at all. What an earlier attempt or process fetched is not fetched again."""
    target.parent.mkdir(parents=True, exist_ok=True)
    transfer = _Transfer(remote, target)
    remote.retrying(transfer.attempt, lambda: transfer.received)


class _Transfer:
    """Each writer has its own part file, named after the version of the remote file that it is a start of."""

    def __init__(self, remote: Remote, target: Path) -> None:
        self.remote, self.target = remote, target
        self.writer, self.received = uuid.uuid4().hex, 0

    def attempt(self) -> None:
        response = self.remote.get()
        try:
            self._check_content(response)
            plain = response.headers.get("Content-Encoding", "identity") == "identity"
            size = int(response.headers.get("Content-Length", 0)) if plain else 0
            validator = _validator(response)
            version = hash_value([validator, size])[:12]
            part = self.target.with_name(f".{version}.{self.writer}.part")
            start = self._adopt_longest(part, version) if validator and size else 0
            if 0 < start < size:
                response.close()
                response = self.remote.get(f"{start}-")
                if _validator(response) != validator:
                    raise _Transient("the file changed during the download")
            self._receive(response, part, start if response.status_code == 206 else 0, size)
        finally:
            response.close()
        try:
            part.replace(self.target)
        except FileNotFoundError:
            # Another process finished first and cleared our part file away.
            if not self.target.exists():
                raise
        for leftover in self.target.parent.glob(".*.part"):
            leftover.unlink(missing_ok=True)

    def _check_content(self, response: requests.Response) -> None:
        # A sign-in or quota page comes with status 200, and must not be cached as the data.
        is_page = response.headers.get("Content-Type", "").startswith("text/html")
        if is_page and not self.target.name.endswith((".html", ".htm")):
            raise DownloadError(f"Cannot download {self.remote.url}: the server sent a web page instead.")

    def _adopt_longest(self, part: Path, version: str) -> int:
        """Copies rather than renames, since the other writer may be alive."""
        try:
            parts = part.parent.glob(f".{version}.*.part")
            longest = max(parts, key=lambda path: path.stat().st_size, default=part)
            if longest != part:
                shutil.copyfile(longest, part)
                if time.time() - longest.stat().st_mtime > 10 * _TIMEOUT[1]:
                    longest.unlink()
            return part.stat().st_size
        except FileNotFoundError:
            return 0

    def _receive(self, response: requests.Response, part: Path, start: int, size: int) -> None:
        large = size > _SHOW_PROGRESS_ABOVE and threading.current_thread() is threading.main_thread()
        bar = progress(self.remote.name, size, in_bytes=True) if large else nullcontext(lambda _: None)
        with bar as advance, part.open("ab" if start else "wb") as stream:
            advance(start)
            self.received = start
            for chunk in response.iter_content(_CHUNK):
                self.received += stream.write(chunk)
                advance(len(chunk))
        if size and self.received != size:
            raise _Transient(f"got {self.received} of {size} bytes")


def _validator(response: requests.Response) -> str | None:
    return response.headers.get("ETag") or response.headers.get("Last-Modified")


class RemoteFile(io.RawIOBase):
    """A seekable view of a remote file. Each thread reads from the last range that it fetched."""

    def __init__(self, remote: Remote) -> None:
        self.remote, self._position = remote, 0
        self._window = threading.local()
        self.size = self._fetch(0, 1)[1]

    def _fetch(self, start: int, end: int) -> tuple[bytes, int]:
        def attempt() -> tuple[bytes, int]:
            with self.remote.get(f"{start}-{end - 1}") as response:
                served = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range", ""))
                if response.status_code != 206 or not served or int(served[1]) != start:
                    raise NoRanges
                if len(response.content) != end - start:
                    raise _Transient(f"got {len(response.content)} of {end - start} bytes")
                return response.content, int(served[2])

        return self.remote.retrying(attempt)

    def prefetch(self, start: int, end: int) -> None:
        self._window.content = start, self._fetch(start, min(end, self.size))[0]

    def readinto(self, buffer: WriteableBuffer) -> int:
        view = memoryview(buffer)
        start, end = self._position, min(self._position + len(view), self.size)
        if start >= end:
            return 0
        offset, content = getattr(self._window, "content", (0, b""))
        if not (offset <= start and end <= offset + len(content)):
            self.prefetch(start, end)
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
