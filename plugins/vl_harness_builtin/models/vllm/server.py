"""Starts `vllm serve`, shows what it is doing, and ends it."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NoReturn

import httpx2

from vl_harness_builtin.models.vllm.installation import Installation
from vl_tasks.errors import HarnessError, log

BASE_URL = "http://vllm.localhost"
"""What requests and messages call the server. No host is looked up."""
_SECONDS_BETWEEN_LINES = 15
_LINES_KEPT = 5000
_COLOURS = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_PREFIX = re.compile(r"^(\(\w+ pid=\d+\) )?([A-Z]+ [\d-]+ [\d:]+ \[\S+\] )?")
_ERROR = re.compile(r"[\w.]*(Error|Exception): |vllm( serve)?: error: |\s*Value error, ")
_TOO_LARGE = re.compile("out of memory|KV cache|cache blocks|free memory", re.IGNORECASE)
_SOCKET_PATH_TOO_LONG = re.compile("AF_UNIX path too long|ipc path .* is longer than")


class Server:
    """A running `vllm serve` that only this user can reach.

    It listens on a Unix socket in a private folder. A port would be open to all users of the machine, since vLLM's
    API key guards only some of its routes.
    """

    def __init__(self, installation: Installation, arguments: Sequence[str]) -> None:
        folder = tempfile.mkdtemp(prefix="vllm-")
        self.socket = Path(folder, "socket")
        self._lines: deque[str] = deque(maxlen=_LINES_KEPT)
        self._failure: HarnessError | None = None
        self._lock = threading.Lock()
        guard = [
            sys.executable,
            "-I",
            "-S",
            str(Path(__file__).with_name("guard.py")),
            str(os.getpid()),
            folder,
        ]
        address = ["--host", "127.0.0.1", "--uds", str(self.socket)]
        self._guard = subprocess.Popen(
            [*guard, str(installation.path), "serve", *arguments, *address],
            env={"VLLM_RPC_BASE_PATH": folder} | installation.environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            start_new_session=True,
        )
        self._reader = threading.Thread(target=self._read_output, daemon=True)
        self._reader.start()

    def _read_output(self) -> None:
        assert self._guard.stdout is not None
        with self._guard.stdout as output:
            for line in output:
                if text := _COLOURS.sub("", line).rstrip():
                    self._lines.append(text)
                    log.debug("vLLM: %s", text)

    def wait_until_ready(self) -> None:
        """Returns once it answers. There is no time limit, since it may first download the weights."""
        started = shown = time.monotonic()
        with self._client() as client:
            while _health(client) != "serving":
                if self._guard.poll() is not None:
                    self._fail()
                time.sleep(0.05)
                if time.monotonic() - shown > _SECONDS_BETWEEN_LINES:
                    shown = time.monotonic()
                    latest = _PREFIX.sub("", self._lines[-1])[:200] if self._lines else "no output yet"
                    log.info("vLLM is starting (%d s): %s", shown - started, latest)
        log.info("vLLM is ready after %d s.", time.monotonic() - started)

    def require_serving(self) -> None:
        """Raises its own errors if it has stopped serving. Its processes may take much longer to end."""
        with self._client() as client:
            if _health(client) == "down":
                self._fail()

    def _client(self) -> httpx2.Client:
        return httpx2.Client(transport=httpx2.HTTPTransport(uds=str(self.socket), verify=False))

    def _fail(self) -> NoReturn:
        with self._lock:
            self._failure = self._failure or self._why_it_ended()
        raise self._failure

    def _why_it_ended(self) -> HarnessError:
        self._reader.join(timeout=2)
        lines = list(self._lines)
        with tempfile.NamedTemporaryFile(
            "w", prefix="vllm-", suffix=".log", delete=False, encoding="utf-8"
        ) as file:
            file.write("\n".join(lines) + "\n")
        texts = [_PREFIX.sub("", line) for line in lines]
        # The first error is the cause. Later ones tell that a process has lost another.
        errors = list(dict.fromkeys(text.strip()[:600] for text in texts if _ERROR.match(text)))
        said = " | ".join(errors[:3] or texts[-3:])
        message = f"vLLM has stopped: {said.rstrip('.')}. Its log is in {file.name}."
        if any(map(_TOO_LARGE.search, errors)):
            message += (
                " If the model does not fit, set tensor_parallel_size or max_model_len in --model_args."
            )
        if any(map(_SOCKET_PATH_TOO_LONG.search, errors)):
            message += " Its sockets lie in the temporary folder, so set $TMPDIR to a shorter path."
        return HarnessError(message)

    def stop(self) -> None:
        """Ends it and its workers, and waits for that."""
        assert self._guard.stdin is not None
        self._guard.stdin.close()
        self._guard.wait()
        with suppress(ProcessLookupError, PermissionError):  # there are some only if the guard was killed
            os.killpg(self._guard.pid, signal.SIGKILL)


def _health(client: httpx2.Client) -> Literal["serving", "busy", "down"]:
    try:
        return "serving" if client.get(f"{BASE_URL}/health").is_success else "down"
    except httpx2.TimeoutException:
        return "busy"
    except httpx2.TransportError:
        return "down"
