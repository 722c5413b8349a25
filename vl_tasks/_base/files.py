"""Atomic writes and content hashes. No file locks: the cache has to be safe on NFS."""

import hashlib
import io
import json
import os
import re
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from vl_tasks._base.cache import can_keep
from vl_tasks._base.errors import HarnessError
from vl_tasks._base.fast_json import encoded_quickly
from vl_tasks._base.spool import LazyList

_LOG_SUFFIXES = (".log", ".out", ".err")
_SMALL_FILE = 1 << 18
_ITEMS_AT_ONCE = 1000
_REMEMBER_HASH_ABOVE = 64 << 20
_CANONICAL = json.JSONEncoder(sort_keys=True, default=str)


def default_cache_dir() -> Path:
    """The cache folder that the environment names, or else the user's usual one."""
    if chosen := os.environ.get("VL_HARNESS_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "vl-harness"


@contextmanager
def atomic_writer(path: Path) -> Iterator[BinaryIO]:
    """A stream that replaces the file as it closes. Readers see the old file or the whole new one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("wb") as stream:
            yield stream
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def is_temporary(name: str) -> bool:
    """Whether `atomic_writer` gives its unfinished files such a name."""
    return bool(re.fullmatch(r"\.[0-9a-f]{32}\.tmp", name))


def write_atomically(path: Path, content: bytes) -> None:
    """Replaces the file's content in one step."""
    with atomic_writer(path) as stream:
        stream.write(content)


@cache
def _encoder(indent: int | None) -> json.JSONEncoder:
    return json.JSONEncoder(ensure_ascii=False, allow_nan=False, indent=indent)


def json_bytes(value: object, indent: int | None = None) -> bytes:
    """Strict JSON in UTF-8. A lone surrogate, which UTF-8 cannot hold, becomes its JSON escape."""
    return _encoder(indent).encode(value).encode("utf-8", "backslashreplace")


def hash_value(value: object) -> str:
    """A hash of JSON data, whatever the order of its keys. Any other object counts as its `str`."""
    return hashlib.sha256(_CANONICAL.encode(value).encode()).hexdigest()[:32]


def hash_items(items: Iterable[object]) -> str:
    """`hash_value` of the list of these items, which is never in memory as a whole."""
    digest = hashlib.sha256()
    for piece in _list_in_pieces(items, _CANONICAL.encode):
        digest.update(piece)
    return digest.hexdigest()[:32]


def _as_list(value: object) -> list[object]:
    """A kind may put the predictions that it was given into its submission, and a long task's lie on disk."""
    if isinstance(value, LazyList):
        return list(value)
    raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")


def write_ascii_json(path: Path, value: object) -> None:
    """Writes JSON data in one step. An iterator becomes a list, which is never in memory as a whole."""
    encode = json.JSONEncoder(default=_as_list).encode
    with atomic_writer(path) as stream:
        if isinstance(value, Iterator):
            quickly = partial(encoded_quickly, stock=lambda some: encode(some).encode())
            stream.writelines(_list_in_pieces(value, lambda some: quickly(some).decode()))
        else:
            stream.write(encode(value).encode())


def _list_in_pieces(items: Iterable[object], encode: Callable[[object], str]) -> Iterator[bytes]:
    remaining, separator = iter(items), b""
    yield b"["
    while some := list(islice(remaining, _ITEMS_AT_ONCE)):
        yield separator + encode(some)[1:-1].encode()
        separator = b", "
    yield b"]"


def hash_file(path: Path) -> str:
    """The SHA-256 of a file's content."""
    with io.FileIO(path) as stream:
        return hash_stream(stream, os.fstat(stream.fileno()).st_size)


def hash_stream(stream: io.FileIO, size: int) -> str:
    """The SHA-256 of the rest of an open file of this size."""
    # `file_digest` clears a buffer of this size in each call, which would take a small file 70% longer.
    if size < _SMALL_FILE:
        return hashlib.sha256(stream.readall()).hexdigest()
    return hashlib.file_digest(stream, "sha256").hexdigest()


def hash_files(paths: Iterable[str | Path], cache_dir: str | Path | None = None) -> str:
    """One hash of these files' names and contents, for `Model.fingerprint`.

    The hash of a large file is kept in `cache_dir` for as long as the file is untouched.
    """
    memo = Path(cache_dir or default_cache_dir()) / "hashes"
    hashed = _being_noted.get() or HashedFiles()
    return hash_value([(path.name, hashed.add(path, memo)) for path in sorted(map(Path, paths))])


class HashedFiles:
    """The files that `hash_files` read for a fingerprint. Weights load later, when training may have replaced them."""

    def __init__(self) -> None:
        self._states_and_hashes: dict[Path, tuple[str, str]] = {}

    @contextmanager
    def noting(self) -> Iterator[None]:
        """A context in which `hash_files` adds its files to these."""
        previous = _being_noted.set(self)
        try:
            yield
        finally:
            _being_noted.reset(previous)

    def add(self, path: Path, memo_dir: Path) -> str:
        """Notes a file and returns its hash."""
        state, digest = file_state(path), remembered_hash(path, memo_dir)
        if path.suffix not in _LOG_SUFFIXES:  # this run's own log may lie beside the weights
            self._states_and_hashes[path.absolute()] = state, digest
        return digest

    def require_unchanged(self) -> None:
        """Raises `HarnessError` if a noted file has other content now."""
        for path, (state, digest) in self._states_and_hashes.items():
            if path.exists() and file_state(path) != state and hash_file(path) != digest:
                raise HarnessError(
                    f"The model's file {path} changed during the run. Run the command again once nothing "
                    "writes to it."
                )


_being_noted: ContextVar[HashedFiles | None] = ContextVar("hashed_files", default=None)


def file_state(path: Path) -> str:
    """A hash that changes whenever the file does. It covers the change time, which cannot be set back."""
    stat = path.stat()
    return hash_value([str(path.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino])


def remembered_hash(path: Path, memo_dir: Path, least_size: int | None = None) -> str:
    """The file's SHA-256. That of a large file is kept in `memo_dir` while the file is untouched."""
    if path.stat().st_size < (least_size or _REMEMBER_HASH_ABOVE):
        return hash_file(path)
    memo = memo_dir / file_state(path)
    if memo.is_file() and len(known := memo.read_text()) == 64:
        return known
    digest = hash_file(path)
    if can_keep(memo):
        write_atomically(memo, digest.encode())
    return digest
