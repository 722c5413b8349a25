"""Marks by which a process says what it is using in the cache, so that `cache prune` leaves that alone.

A mark is an empty folder in `in_use/`, whose name says everything. It is no lock, and nothing waits for one. Its
process renews it every minute, which tells another machine that the process still lives.
"""

from __future__ import annotations

import atexit
import os
import platform
import re
import threading
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

FOLDER = "in_use"
FILES = "files"
"""Stands for all that is not one model's outputs."""

_RENEWAL_SECONDS = 60
_EXPIRY_SECONDS = 10 * _RENEWAL_SECONDS
_NAME = re.compile(r"(?P<what>\w+)\+(?P<host>[\w.-]*)\+(?P<space>\d+)\+(?P<pid>\d{1,9})\+[0-9a-f]+")

_own: dict[Path, int] = {}
"""Each with the process that made it, since a fork inherits them."""
_marks_of_files: dict[Path, Path] = {}
_renewer: threading.Thread | None = None


@dataclass(frozen=True)
class Mark:
    """What one process has marked."""

    path: Path
    what: str
    host: str
    pid: int
    is_alive: bool


def mark(cache_dir: Path, what: str) -> Path:
    """Marks a fingerprint, or `FILES`, until `unmark` or the end of the process. A read-only cache gets no mark."""
    global _renewer
    path = cache_dir / FOLDER / f"{what}+{_host()}+{_pid_space()}+{os.getpid()}+{uuid.uuid4().hex[:8]}"
    _own[path] = os.getpid()
    _renew(path)
    if not (_renewer and _renewer.is_alive()):
        _renewer = threading.Thread(target=_keep_renewing, daemon=True)
        _renewer.start()
    return path


def mark_files(cache_dir: Path) -> None:
    """Marks `FILES` until the process ends, since it may read a run's images at any later time."""
    path = _marks_of_files.get(cache_dir)
    if path and _own.get(path) == os.getpid():
        _renew(path)  # someone may have cleared the cache since
    else:
        _marks_of_files[cache_dir] = mark(cache_dir, FILES)


def unmark(path: Path) -> None:
    """Removes a mark of this process."""
    if _own.pop(path, None) == os.getpid():
        with suppress(OSError):
            path.rmdir()


@atexit.register
def unmark_all() -> None:
    """Removes every mark of this process."""
    for path in list(_own):
        unmark(path)


def marks_of_others(cache_dir: Path) -> list[Mark]:
    """The marks of all other processes, also those that a kill has left behind."""
    marks, here = [], (_host(), str(_pid_space()))
    for path in sorted((cache_dir / FOLDER).glob("*")):
        if (name := _NAME.fullmatch(path.name)) and _own.get(path) != os.getpid():
            with suppress(FileNotFoundError):
                pid, is_alive = int(name["pid"]), time.time() - path.lstat().st_mtime < _EXPIRY_SECONDS
                if os.name == "posix" and (name["host"], name["space"]) == here:
                    is_alive = _exists(pid)
                marks.append(Mark(path, name["what"], name["host"], pid, is_alive))
    return marks


def _renew(path: Path) -> None:
    with suppress(OSError):
        path.mkdir(parents=True, exist_ok=True)
        os.utime(path)


def _keep_renewing() -> None:
    while not threading.Event().wait(_RENEWAL_SECONDS):
        for path, pid in _own.copy().items():
            if pid == os.getpid():
                with suppress(OSError):
                    path.mkdir(exist_ok=True)  # a prune removes the mark of a process that was long suspended
                    os.utime(path)


def _host() -> str:
    return re.sub(r"[^\w.-]", "-", platform.node(), flags=re.ASCII)[:100]


def _pid_space() -> int:
    """Containers may share a host's name, and still not see each other's processes."""
    with suppress(OSError):
        return Path("/proc/self/ns/pid").stat().st_ino
    return 0


def _exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    return True
