"""POSTs to an OpenAI-compatible server, with retries. The key is in no message that leaves this module."""

import os
import random
import re
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import requests
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from vl_tasks.errors import HarnessError, InputRefused, ServerFailed, UsageError, log

_FIRST_WAIT = 0.5
_LONGEST_WAIT = 60
_LONGEST_RETRY_AFTER = 600
_CONNECT_TIMEOUT = 15
_STATUSES_OF_ONE_INPUT = (400, 413, 415, 422)


class _Transient(Exception):
    def __init__(self, reason: str, retry_after: float = 0, status: int | None = None) -> None:
        super().__init__(reason)
        self.retry_after, self.status = retry_after, status


class Client:
    def __init__(self, base_url: str, key_variable: str, timeout: float, max_retries: int) -> None:
        address = urlsplit(base_url)
        if address.scheme not in ("http", "https") or not address.hostname:
            raise UsageError("--model_args for openai: base_url must be like http://localhost:8000/v1.")
        if "@" in address.netloc or address.query:
            raise UsageError(
                f"--model_args for openai: base_url is recorded, so it may hold no password or query. "
                f"The key belongs in ${key_variable}."
            )
        self.base_url, self._key_variable = base_url.rstrip("/"), key_variable
        self._key = os.environ.get(key_variable, "").strip()
        if not re.fullmatch("[!-~]*", self._key):
            raise UsageError(f"${key_variable} holds a space or another character that no key has.")
        self._timeout, self._max_retries = timeout, max_retries
        self._per_thread = threading.local()
        self._paused_until = 0.0

    def post(self, path: str, body: Mapping[str, Any]) -> Any:
        failures = 0
        while True:
            time.sleep(max(0, self._paused_until - time.monotonic()))
            try:
                return self._attempt(self.base_url + path, body)
            except _Transient as failure:
                failures += 1
                if failures > self._max_retries or failure.retry_after > _LONGEST_RETRY_AFTER:
                    error_type = ServerFailed if failure.status == 500 else HarnessError
                    raise error_type(
                        f"{self.base_url} failed {failures} times, last with: {failure}. "
                        "The same command goes on from the answers in the cache."
                    ) from None
                log.debug("Retrying %s: %s", self.base_url, failure)
                # A rate limit is the account's, so all threads keep to it.
                self._paused_until = max(self._paused_until, time.monotonic() + failure.retry_after)
            time.sleep(min(_LONGEST_WAIT, _FIRST_WAIT * 2 ** (failures - 1)) * random.uniform(0.5, 1))

    def _attempt(self, url: str, body: Mapping[str, Any]) -> Any:
        if not hasattr(self._per_thread, "session"):
            self._per_thread.session = requests.Session()
        try:
            response = self._per_thread.session.post(
                url,
                json=body,
                auth=self._authorised,
                timeout=(min(_CONNECT_TIMEOUT, self._timeout), self._timeout),
                allow_redirects=False,
            )
            if response.status_code == 200:
                return response.json()
        except requests.Timeout:
            raise _Transient("a timeout") from None
        except requests.JSONDecodeError:
            raise _Transient("an answer that is not JSON") from None
        except requests.RequestException as error:
            raise _Transient(f"no connection ({type(error).__name__})") from None
        status, (code, message) = response.status_code, _error_in(response)
        reason = f"HTTP {status}: {self.without_key(message)[:300]}"
        if (status in (408, 409, 429) or status >= 500) and code != "insufficient_quota":
            raise _Transient(reason, _retry_after(response), status)
        hint = f" The key is read from ${self._key_variable}." if status in (401, 403) else ""
        error_type = InputRefused if status in _STATUSES_OF_ONE_INPUT else UsageError
        raise error_type(f"{url} answered {reason.rstrip('.')}.{hint}")

    def _authorised(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        """As a function, since a header would lose to an entry of ~/.netrc."""
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"
        return request

    def without_key(self, text: str) -> str:
        return text.replace(self._key, "(withheld)") if self._key else text


def _error_in(response: requests.Response) -> tuple[object, str]:
    """The code and message of the specification's error object; other servers' text is taken as it is."""
    with suppress(ValueError, TypeError, KeyError, AttributeError):
        error = response.json()["error"]
        return error.get("code"), str(error["message"])
    return None, " ".join(response.text.split())


def _retry_after(response: requests.Response) -> float:
    header = response.headers.get("Retry-After", "0")
    try:
        return float(header) if re.fullmatch(r"[0-9]+\.[0-9]+", header) else Retry().parse_retry_after(header)
    except InvalidHeader:
        return 0
