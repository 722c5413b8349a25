"""Takes single members out of zip and tar archives.

A member is written to the path that the caller chose for it. Names inside an archive are only ever
compared, so an archive cannot decide where anything is written.
"""

from __future__ import annotations

import bisect
import math
import shutil
import tarfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from gzip import BadGzipFile
from lzma import LZMAError
from pathlib import Path
from typing import IO

from vl_tasks._base.errors import UsageError, first_few
from vl_tasks._base.files import atomic_writer
from vl_tasks._base.progress import in_parallel, progress
from vl_tasks._data.http import DownloadError, Unreadable
from vl_tasks._data.ranges import RemoteFile
from vl_tasks._readers.expansion import ALWAYS_ALLOWED_BYTES, check_expansion

_LONGEST_JOINED_RANGE = 8 << 20
_WIDEST_GAP = 64 << 10
"""Fetching so many unwanted bytes takes about as long as another request."""

_TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")


def is_zip(name: str) -> bool:
    """Whether a file of that name is a zip."""
    return name.lower().endswith(".zip")


def is_archive(name: str) -> bool:
    """Whether a file of that name is a zip or a tar archive."""
    return is_zip(name) or name.lower().endswith(_TAR_SUFFIXES)


def extract(archive: Path | RemoteFile, label: str, targets: Mapping[str, Path]) -> None:
    """Writes each wanted member to its target. One that the archive lacks is passed over."""
    with _reporting(label):
        if isinstance(archive, RemoteFile) or is_zip(archive.name):
            _extract_zip(archive, label, targets)
        else:
            _extract_tar(archive, label, targets)


def member_names(archive: Path | RemoteFile, label: str) -> list[str]:
    """The archive's files, without the hidden ones."""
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
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, BadGzipFile, LZMAError) as error:
        raise Unreadable(f"{label} is not a readable archive: {error}.") from error
    except NotImplementedError as error:
        raise UsageError(f"{label} is not a readable archive: {error}.") from error


def _is_clutter(name: str) -> bool:
    return name.startswith("__MACOSX/") or name.rsplit("/", 1)[-1].startswith(".")


def _match(wanted: Iterable[str], names: Iterable[str], label: str) -> dict[str, str]:
    """The member for each wanted name: the one with that whole path, or else the only one that ends so."""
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
                f"{label}: '{name}' could be {first_few(sorted(found))}. Name the folder in 'member'."
            )
        if found:
            matches[name] = found.pop()
    return matches


def _extract_zip(archive: Path | RemoteFile, label: str, targets: Mapping[str, Path]) -> None:
    with zipfile.ZipFile(archive) as opened:
        members = _match(targets, opened.namelist(), label)
        infos = {name: opened.getinfo(member) for name, member in members.items()}
        sizes = sum(i.file_size for i in infos.values()), sum(i.compress_size for i in infos.values())
        check_expansion(label, *sizes, most=math.inf)
        for name, info in infos.items():
            check_expansion(f"{label}: '{name}'", info.file_size, info.compress_size)
            if info.flag_bits & 1:
                raise UsageError(f"{label} is encrypted. Unpack it and give the folder instead.")

        def extract_one(name: str) -> None:
            with opened.open(infos[name]) as source:
                _copy(source, targets[name])

        if isinstance(archive, RemoteFile):
            _by_ranges(archive, _joined_ranges(opened, infos), extract_one, label)
        else:
            in_parallel(extract_one, list(infos), f"Reading {label}")


@dataclass
class _Range:
    """The bytes of a zip that hold these neighbouring members, with their headers."""

    start: int
    end: int
    names: list[str]


def _joined_ranges(opened: zipfile.ZipFile, wanted: Mapping[str, zipfile.ZipInfo]) -> list[_Range]:
    boundaries = sorted([*(info.header_offset for info in opened.infolist()), opened.start_dir])
    ranges: list[_Range] = []
    for name in sorted(wanted, key=lambda name: wanted[name].header_offset):
        start = wanted[name].header_offset
        if not 0 <= start < opened.start_dir:
            raise zipfile.BadZipFile(f"'{name}' lies outside it")
        end = boundaries[bisect.bisect_right(boundaries, start)]
        if (
            ranges
            and start - ranges[-1].end <= _WIDEST_GAP
            and end - ranges[-1].start <= _LONGEST_JOINED_RANGE
        ):
            ranges[-1].end = end
            ranges[-1].names.append(name)
        else:
            ranges.append(_Range(start, end, [name]))
    return ranges


def _by_ranges(
    archive: RemoteFile, ranges: Sequence[_Range], extract_one: Callable[[str], None], label: str
) -> None:
    """Extracts the members of each range. One that cannot be had does not stop the others."""
    failures: list[DownloadError] = []

    def extract_range(part: _Range) -> None:
        try:
            if part.end - part.start < ALWAYS_ALLOWED_BYTES:
                # Here, since ZipFile holds a lock while it reads.
                archive.prefetch(part.start, part.end)
            for name in part.names:
                extract_one(name)
        except DownloadError as error:
            failures.append(error)

    in_parallel(extract_range, list(ranges), f"Reading {label}")
    if failures:
        raise failures[0]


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


def _copy(source: IO[bytes], target: Path) -> None:
    with atomic_writer(target) as stream:
        shutil.copyfileobj(source, stream, 8 << 20)
