"""Requests for a remote file: what each reply means, and when to ask again."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

import requests
from urllib3 import Retry
from urllib3.exceptions import InvalidHeader, LocationParseError, MaxRetryError

from vl_tasks._base.errors import HarnessError, UsageError
from vl_tasks._base.progress import log
from vl_tasks._data.hosts import ATTEMPTS, Host, Hosts
from vl_tasks._data.urls import file_name_in

HUB = "https://huggingface.co"
COMMIT = re.compile("[0-9a-f]{40}")
TIMEOUT = (15, 60)
_FIRST_WAIT = 0.25
_LONGEST_WAIT = 600
_SPENT_QUOTA = re.compile(r"\br\s*=\s*0\s*;\s*t\s*=\s*([0-9]{1,9})")

T = TypeVar("T")
_per_thread = threading.local()


class DownloadError(HarnessError):
    """A host did not give a file. A run goes on with the tasks that do not need it."""


class NotFound(DownloadError):
    """The host has no such file."""


class Gated(DownloadError, UsageError):
    """The Hub gives the repository only to those who have accepted its terms."""

    @classmethod
    def at(cls, page: str) -> Gated:
        return cls(f"{page} is gated. Accept its terms on that page, then run `hf auth login`.")


class Unreadable(UsageError):
    """A file's content is not what it should be. If it was downloaded, it is worth fetching again."""


class Transient(Exception):
    """A failure that may pass. `wait` is the number of seconds that the server asked for."""

    def __init__(self, reason: str, wait: float = 0) -> None:
        super().__init__(reason)
        self.wait = wait


@dataclass(frozen=True)
class Remote:
    """A file's URL, with the headers that its requests carry."""

    url: str
    host: Host
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    page: str | None = None
    """Of the repository, for a file on the Hub."""

    @classmethod
    def at(cls, url: str, hosts: Hosts) -> Remote:
        """A file on the web. With VL_HARNESS_MIRROR set, `https://host/path` is fetched from `MIRROR/host/path`."""
        host, mirror = hosts.of(url), os.environ.get("VL_HARNESS_MIRROR", "").rstrip("/")
        if mirror and not url.startswith(mirror + "/"):
            url = f"{mirror}/{url.split('://', 1)[1]}"
        return cls(url, host)

    @classmethod
    def on_hub(cls, url: str, repository: str, hosts: Hosts) -> Remote:
        """A file on the Hub, at HF_ENDPOINT if that is set. The user's token goes there and nowhere else."""
        from huggingface_hub import constants
        from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

        if constants.HF_HUB_OFFLINE:
            raise DownloadError(f"Cannot download {url}: HF_HUB_OFFLINE is set.")
        address = constants.ENDPOINT + url.removeprefix(HUB)
        return cls(address, hosts.of(url), build_hf_headers(), f"{HUB}/datasets/{repository}")

    @property
    def name(self) -> str:
        return file_name_in(self.url)

    def get(self, byte_range: str | None = None, *, redirected_to: str | None = None) -> requests.Response:
        """A good reply, not yet read. `redirected_to` is where an earlier one ended; another host gets no token."""
        if not hasattr(_per_thread, "session"):
            _per_thread.session = requests.Session()
        session: requests.Session = _per_thread.session
        url = redirected_to or self.url
        headers = {} if session.should_strip_auth(self.url, url) else dict(self.headers)
        # Offsets and lengths have to count the file's own bytes, not compressed ones.
        headers["Accept-Encoding"] = "identity"
        if byte_range:
            headers["Range"] = f"bytes={byte_range}"
        response = session.get(url, headers=headers, stream=True, timeout=TIMEOUT)
        if response.ok:
            return response
        response.close()
        raise self._failure(response)

    def _failure(self, response: requests.Response) -> Exception:
        status, code = response.status_code, response.headers.get("X-Error-Code")
        reason = f"HTTP {status} {response.reason}"
        if status in (408, 429) or status >= 500:
            return Transient(reason, _stated_wait(response))
        message = f"Cannot download {self.url}: {reason}."
        if code == "GatedRepo":
            page = self.page or self.url.split("/resolve/")[0]
            self.host.gated.add(page)
            return Gated.at(page)
        # The Hub answers 401 where a repository does not exist, so as not to reveal private ones.
        if self.page and (status == 401 or code == "RepoNotFound"):
            return NotFound(f"{message} If {self.page} is private, run `hf auth login`.")
        return NotFound(message) if status in (404, 410) else DownloadError(message)

    def retrying(
        self, action: Callable[[], T], progress_made: Callable[[], int] = lambda: 0, attempts: int = ATTEMPTS
    ) -> T:
        """What `action` gives, tried again after failures that may pass. Those that got further do not count.

        `Retry` cannot be mounted on the session: it misses a body that breaks off, and makes only one thread
        wait when the host asks all to. tests/core/data has both cases.
        """
        host, furthest = self.host, 0
        retry = first_try = Retry(total=None, backoff_factor=_FIRST_WAIT)
        while True:
            successes = host.successes
            self._wait_for_turn()
            try:
                result = action()
            except (LocationParseError, requests.exceptions.InvalidURL) as error:
                raise NotFound(f"Cannot download {self.url}: it is no valid URL.") from error
            except (requests.RequestException, Transient) as error:
                stated_wait = error.wait if isinstance(error, Transient) else 0
                has_advanced = progress_made() > furthest
                lost_its_turn = stated_wait and host.successes > successes
                if has_advanced or lost_its_turn:
                    retry = first_try
                retry = retry.increment(error=error)
                furthest = max(furthest, progress_made())
                allowed = ATTEMPTS if has_advanced or stated_wait else min(attempts, host.attempts)
                if stated_wait > _LONGEST_WAIT:
                    host.rest(f"{error}, and it asks for a wait of {stated_wait:,.0f} seconds")
                elif len(retry.history) >= allowed:
                    host.note_failure(_reason(error), is_silent=bool(stated_wait) or _is_silent(error))
                    raise DownloadError(f"Cannot download {self.url}: {_reason(error)}.") from error
                elif stated_wait:
                    host.pause(stated_wait)
                else:
                    log.debug("Retrying %s: %s", self.url, error)
                    retry.sleep()
            else:
                host.note_success()
                return result

    def _wait_for_turn(self) -> None:
        if self.page in self.host.gated:
            raise Gated.at(str(self.page))
        if reason := self.host.reason_to_rest:
            raise DownloadError(f"Cannot download {self.url}: {reason}.")
        self.host.wait()


def _stated_wait(response: requests.Response) -> float:
    if spent := _SPENT_QUOTA.search(response.headers.get("RateLimit", "")):
        return int(spent[1]) + 1  # the seconds may have been rounded down
    with suppress(InvalidHeader):
        return Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    return 0


def _is_silent(error: Exception) -> bool:
    """Whether no connection was made or no reply came, as against a reply that broke off."""
    return isinstance(error, requests.Timeout) or any(isinstance(each, MaxRetryError) for each in error.args)


def commit_of(response: requests.Response) -> str | None:
    """The commit that the Hub names, in this reply or in one that redirected to it."""
    named = (each.headers.get("X-Repo-Commit", "") for each in (*response.history, response))
    return next((commit for commit in named if COMMIT.fullmatch(commit)), None)


def validator_of(response: requests.Response) -> str | None:
    """The header that changes when the file does."""
    return response.headers.get("ETag") or response.headers.get("Last-Modified")


def _reason(error: Exception) -> str:
    if isinstance(error, requests.Timeout):
        return "it timed out"
    if type(error) is requests.ConnectionError:
        return "no connection"
    return str(error)
