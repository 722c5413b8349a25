"""Downloads of whole files, which resume and are written atomically."""

from __future__ import annotations

import shutil
import threading
import time
import uuid
from contextlib import nullcontext
from pathlib import Path

import requests

from vl_tasks._base.files import hash_value
from vl_tasks._base.progress import progress
from vl_tasks._data.http import TIMEOUT, Remote, Transient, Unreadable, commit_of, validator_of

_CHUNK = 1 << 16
_SHOW_PROGRESS_ABOVE = 8 << 20


def download(remote: Remote, target: Path, *, shows_a_cut: bool = False) -> str | None:
    """Fetches a file to `target`, which appears whole or not at all. It resumes any earlier attempt.

    `shows_a_cut` says that the caller would notice a missing end. Returns the commit, if the Hub names one.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    transfer = _Transfer(remote, target, shows_a_cut)
    remote.retrying(transfer.attempt, lambda: transfer.received)
    return transfer.commit


class _Transfer:
    """One writer's download. Its part file is its own, and is named after the version of the remote file."""

    def __init__(self, remote: Remote, target: Path, shows_a_cut: bool) -> None:
        self.remote, self.target, self.shows_a_cut = remote, target, shows_a_cut
        self.commit: str | None = None
        self._unconfirmed_sizes: list[int] = []
        self.writer, self.received = uuid.uuid4().hex, 0

    def attempt(self) -> None:
        response = self.remote.get()
        try:
            self._check_content(response)
            self.commit = commit_of(response)
            plain = response.headers.get("Content-Encoding", "identity") == "identity"
            size = int(response.headers.get("Content-Length", 0)) if plain else 0
            validator = validator_of(response)
            version = hash_value([validator, size])[:12]
            part = self.target.with_name(f".{version}.{self.writer}.part")
            start = self._adopt_longest(part, version) if validator and size else 0
            if 0 < start < size:
                response.close()
                response = self.remote.get(f"{start}-")
                if validator_of(response) != validator:
                    raise Transient("the file changed during the download")
            self._receive(response, part, start if response.status_code == 206 else 0, size)
        finally:
            response.close()
        if not (self.shows_a_cut or _states_its_end(response)):
            self._confirm_size(part)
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
            raise Unreadable("the server sent a web page instead.")

    def _confirm_size(self, part: Path) -> None:
        """A table that is cut at the end of a line still parses, so only a second reply can tell."""
        earlier = list(self._unconfirmed_sizes)
        self._unconfirmed_sizes.append(self.received)
        if self.received != max(earlier, default=None):
            part.unlink(missing_ok=True)
            raise Transient("its replies state no length, and differ in length")

    def _adopt_longest(self, part: Path, version: str) -> int:
        """Takes over the longest part file and returns its size. It is copied, since its writer may be alive."""
        try:
            parts = part.parent.glob(f".{version}.*.part")
            longest = max(parts, key=lambda path: path.stat().st_size, default=part)
            if longest != part:
                shutil.copyfile(longest, part)
                if time.time() - longest.stat().st_mtime > 10 * TIMEOUT[1]:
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
            raise Transient(f"got {self.received} of {size} bytes")


def _states_its_end(response: requests.Response) -> bool:
    is_chunked = "chunked" in response.headers.get("Transfer-Encoding", "").lower()
    return is_chunked or "Content-Length" in response.headers
