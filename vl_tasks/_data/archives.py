"""Takes single members out of zip and tar archives.

A member is written to the path that the caller chose for it. Names inside an archive are only ever
compared, so an archive cannot decide where anything is written.
"""

from __future__ import annotations

import bisect
import math
import tarfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from vl_tasks._data.http import RemoteFile
from vl_tasks._errors import UsageError, some
from vl_tasks._files import atomic_writer
from vl_tasks._progress import in_parallel, progress

MAX_MEMBER_BYTES = 64 << 30
MAX_EXPANSION = 500
_ALWAYS_ALLOWED_BYTES = 64 << 20

_TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")


def is_zip(name: str) -> bool:
    return name.lower().endswith(".zip")


def is_archive(name: str) -> bool:
    return is_zip(name) or name.lower().endswith(_TAR_SUFFIXES)


def extract(archive: Path | RemoteFile, label: str, targets: Mapping[str, Path]) -> None:
    """Writes each wanted member to its target. One that the archive lacks is passed over."""
    with _reporting(label):
        if isinstance(archive, RemoteFile) or is_zip(archive.name):
            _extract_zip(archive, label, targets)
        else:
            _extract_tar(archive, label, targets)


def member_names(archive: Path | RemoteFile, label: str) -> list[str]:
    with _reporting(label):
        if isinstance(archive, RemoteFile) or is_zip(archive.name):
            with zipfile.ZipFile(archive) as opened:
                names = [info.filename for info in opened.infolist() if not info.is_dir()]
        else:
            with tarfile.open(archive) as tar:
                names = [info.name for info in _tar_files(tar, archive, label)]
    return [name for name in names if not _is_clutter(name)]


@contextmanager
def _reporting(label: str) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, NotImplementedError) as error:
        raise UsageError(f"{label} is not a readable archive: {error}.") from error


def _is_clutter(name: str) -> bool:
    return name.startswith("__MACOSX/") or name.rsplit("/", 1)[-1].startswith(".")


def _match(wanted: Iterable[str], names: Iterable[str], label: str) -> dict[str, str]:
    """A wanted name is a member's whole path or, failing that, the end of exactly one member's path."""
    by_base_name = defaultdict(list)
    for name in names:
        if not _is_clutter(name):
            by_base_name[name.rsplit("/", 1)[-1]].append(name)
    matches = {}
    for name in wanted:
        candidates = by_base_name.get(name.rsplit("/", 1)[-1], [])
        found = {c for c in candidates if c.removeprefix("./") == name}
        found = found or {c for c in candidates if c.endswith("/" + name)}
        if len(found) > 1:
            raise UsageError(
                f"{label}: '{name}' could be {some(sorted(found))}. Name the folder in 'member'."
            )
        if found:
            matches[name] = found.pop()
    return matches


def _extract_zip(archive: Path | RemoteFile, label: str, targets: Mapping[str, Path]) -> None:
    with zipfile.ZipFile(archive) as opened:
        members = _match(targets, opened.namelist(), label)
        boundaries = sorted([*(info.header_offset for info in opened.infolist()), opened.start_dir])
        wanted = [opened.getinfo(member) for member in members.values()]
        sizes = sum(info.file_size for info in wanted), sum(info.compress_size for info in wanted)
        check_expansion(label, *sizes, most=math.inf)

        def extract_one(name: str) -> None:
            info = opened.getinfo(members[name])
            check_expansion(f"{label}: '{name}'", info.file_size, info.compress_size)
            if info.flag_bits & 1:
                raise UsageError(f"{label} is encrypted. Unpack it and give the folder instead.")
            if isinstance(archive, RemoteFile) and info.compress_size < _ALWAYS_ALLOWED_BYTES:
                # One request for header and content, made outside the lock that ZipFile holds to read.
                end = boundaries[bisect.bisect_right(boundaries, info.header_offset)]
                archive.prefetch(info.header_offset, end)
            with opened.open(info) as source:
                _copy(source, targets[name])

        in_parallel(extract_one, list(members), f"Reading {label}")


def _tar_files(opened: tarfile.TarFile, archive: Path, label: str) -> Iterator[tarfile.TarInfo]:
    """Checked on the way, since even listing a compressed tar unpacks it."""
    total, packed_size = 0, archive.stat().st_size
    for info in opened:
        total += info.size
        check_expansion(f"{label}: '{info.name}'", info.size, packed_size)
        check_expansion(label, total, packed_size, most=math.inf)
        if info.isfile():
            yield info


def _extract_tar(archive: Path, label: str, targets: Mapping[str, Path]) -> None:
    with tarfile.open(archive) as opened:
        files = {info.name: info for info in _tar_files(opened, archive, label)}
        members = _match(targets, files, label)
        with progress(f"Reading {label}", len(members)) as advance:
            # In stored order, since a compressed tar can only be read forwards.
            for name in sorted(members, key=lambda name: files[members[name]].offset):
                info = files[members[name]]
                if source := opened.extractfile(info):
                    _copy(source, targets[name])
                advance(1)


def check_expansion(label: str, size: int, packed_size: int, most: float = MAX_MEMBER_BYTES) -> None:
    if size > most or size > max(_ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * packed_size):
        raise UsageError(
            f"{label} would unpack to {size:,} bytes, over the limit of {MAX_MEMBER_BYTES >> 30} GiB "
            f"or {MAX_EXPANSION} times its packed size. If that is right, unpack it yourself."
        )


def _copy(source: IO[bytes], target: Path) -> None:
    with atomic_writer(target) as stream:
        while chunk := source.read(8 << 20):
            stream.write(chunk)
