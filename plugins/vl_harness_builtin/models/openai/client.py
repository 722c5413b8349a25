"""Asks a server through the `openai` SDK, which retries and keeps the time limit.

Each hook here corrects something that the SDK does otherwise; `test_served_client.py` shows each fault.
"""

import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx2
import openai

from vl_harness_builtin.models.openai.endpoint import Endpoint
from vl_tasks.errors import HarnessError, InputRefused, ServerFailed, UsageError, count_of, log

_CONNECT_TIMEOUT = 15
_STATUSES_OF_ONE_INPUT = (400, 413, 415, 422)
_UNLIMITED = httpx2.Limits(max_connections=None)
_RETRY_COUNT = "x-stainless-retry-count"
_OWN_HEADERS = {
    "accept", "accept-encoding", "connection", "content-length", "content-type", "host", "user-agent",
    "x-data-parallel-rank", _RETRY_COUNT,
}  # fmt: skip


class _BrokenOff(httpx2.TransportError):
    """The server sent status 200 with the text so far, as vLLM does when it is told to stop. The SDK retries this."""


class _BrokenOffByError(_BrokenOff):
    """As with status 500, the input may be the cause."""


class Client:
    """One server's connections, which all threads share. The key is in no error that it raises."""

    def __init__(
        self, endpoint: Endpoint, timeout: float, max_retries: int, socket: Path | None = None
    ) -> None:
        """With a `socket`, requests go to that Unix socket, whatever host the endpoint names."""
        transport = httpx2.HTTPTransport(uds=str(socket), limits=_UNLIMITED) if socket else None
        self._endpoint = endpoint
        self._paused_until = 0.0
        self._sdk = openai.OpenAI(
            base_url=endpoint.base_url,
            api_key="set by _before_request",
            timeout=openai.Timeout(timeout, connect=min(_CONNECT_TIMEOUT, timeout)),
            max_retries=max_retries,
            on_retry=self._note_retry,
            http_client=openai.DefaultHttpxClient(
                # The SDK would follow a redirect, and take the images to a host that the user did not name.
                follow_redirects=False,
                transport=transport,
                event_hooks={"request": [self._before_request], "response": [_check_response]},
            ),
        )

    def ask(
        self, path: str, body: Mapping[str, object] | None = None, headers: Mapping[str, str] | None = None
    ) -> Any:
        """The server's JSON answer to a POST, or without a body to a GET.

        The SDK's typed calls cannot leave out a field or send another server's.
        """
        try:
            if body is None:
                return self._sdk.get(path, cast_to=httpx2.Response).json()
            return self._sdk.post(
                path, body=body, cast_to=httpx2.Response, options={"headers": headers or {}}
            ).json()
        except openai.APIStatusError as error:
            raise self._error_for(path, error) from None
        except openai.APIConnectionError as error:
            error_type = ServerFailed if isinstance(error.__cause__, _BrokenOffByError) else HarnessError
            raise error_type(self._after_retries(error, _connection_fault(error))) from None

    def _before_request(self, request: httpx2.Request) -> None:
        # The SDK sends any host the keys, headers and account ids that the environment holds for OpenAI.
        for name in set(request.headers) - _OWN_HEADERS:
            del request.headers[name]
        if self._endpoint.key:
            request.headers["Authorization"] = f"Bearer {self._endpoint.key}"
        # The SDK holds back only the request that was told to wait, but a rate limit is the account's.
        time.sleep(max(0, self._paused_until - time.monotonic()))

    def _note_retry(self, retry: openai.RetryEvent) -> None:
        log.debug("Retrying %s: %s", self._endpoint.base_url, retry.status_code or retry.reason)
        if retry.server_delay:
            self._paused_until = max(self._paused_until, time.monotonic() + retry.planned_delay)

    def _error_for(self, path: str, error: openai.APIStatusError) -> HarnessError:
        endpoint, status = self._endpoint, error.status_code
        reason = f"HTTP {status}: {endpoint.without_key(_message_of(error))[:300]}"
        was_retried = status in (408, 409, 429) or status >= 500
        if was_retried and not _is_out_of_quota(error.response):
            error_type = ServerFailed if status == 500 else HarnessError
            return error_type(self._after_retries(error, reason))
        message = f"{endpoint.base_url}{path} answered {reason.rstrip('.')}."
        if status in (401, 403):
            message += f" The key is read from ${endpoint.key_variable}."
        return InputRefused(message) if status in _STATUSES_OF_ONE_INPUT else UsageError(message)

    def _after_retries(self, error: openai.APIError, reason: str) -> str:
        attempts = int(error.request.headers[_RETRY_COUNT]) + 1
        return (
            f"{self._endpoint.base_url} failed {count_of(attempts, 'time')}, last with: {reason}. "
            "The same command goes on from the answers in the cache."
        )


def _check_response(response: httpx2.Response) -> None:
    """The SDK retries a quota that is used up, and takes a gateway's page or half an answer for an answer."""
    response.read()
    if response.is_success:
        try:
            answer = response.json()
        except ValueError:
            raise httpx2.DecodingError("not JSON") from None
        reason = _finish_reason(answer)
        if reason == "abort":
            raise _BrokenOff(reason)
        if reason == "error":
            raise _BrokenOffByError(reason)
    elif _is_out_of_quota(response):
        response.headers["x-should-retry"] = "false"


def _finish_reason(answer: Any) -> Any:
    with suppress(TypeError, LookupError):
        return answer["choices"][0]["finish_reason"]
    return None


def _is_out_of_quota(response: httpx2.Response) -> bool:
    with suppress(ValueError, TypeError, KeyError):
        return bool(response.json()["error"]["code"] == "insufficient_quota")
    return False


def _message_of(error: openai.APIStatusError) -> str:
    """The message of the API's error object. Another server's text is taken as it is."""
    if isinstance(error.body, dict) and "message" in error.body:
        return str(error.body["message"])
    return " ".join(error.response.text.split())


def _connection_fault(error: openai.APIConnectionError) -> str:
    if isinstance(error, openai.APITimeoutError):
        return "a timeout"
    if isinstance(error.__cause__, httpx2.DecodingError):
        return "an answer that is not JSON"
    if isinstance(error.__cause__, _BrokenOff):
        return "an answer that it broke off"
    return f"no connection ({type(error.__cause__).__name__})"
