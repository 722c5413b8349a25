"""A cache folder that is read-only, in whole or in part. It is read, and what is new lasts only for the run."""

import errno
import tempfile
import threading
from itertools import chain
from pathlib import Path

from vl_tasks._base import in_use
from vl_tasks._base.progress import log

_READ_ONLY = (errno.EACCES, errno.EPERM, errno.EROFS)

_lock = threading.Lock()
_is_writable: dict[Path, bool] = {}
_opened: Path | None = None
_scratch: tempfile.TemporaryDirectory[str] | None = None


def open_cache(folder: Path) -> None:
    """Finds out whether the cache folder can be written, and marks its files as in use.

    Called as a run starts, since permissions may have changed since the last one.
    """
    global _opened
    _opened = folder
    _is_writable.clear()
    can_keep(folder)
    in_use.mark_files(folder)


def opened_cache() -> Path | None:
    """The cache folder of the latest run, if this process has begun one."""
    return _opened


def can_keep(path: Path) -> bool:
    """Whether this file or folder of the cache can be written. The first "no" of a run comes with a notice."""
    nearest = next(folder for folder in chain([path], path.absolute().parents) if folder.is_dir())
    with _lock:
        if nearest not in _is_writable:
            accepts_files = _accepts_files(nearest)
            if not accepts_files and all(_is_writable.values()):
                log.warning("%s is read-only. The cache is read, but nothing new is kept there.", nearest)
            _is_writable[nearest] = accepts_files
        return _is_writable[nearest]


def _accepts_files(folder: Path) -> bool:
    """By trying, since a file server may refuse what the permission bits allow."""
    try:
        tempfile.NamedTemporaryFile(dir=folder, prefix=".", suffix=".tmp").close()
    except OSError as error:
        return error.errno not in _READ_ONLY
    return True


def place_to_write(path: Path) -> Path:
    """This path of the cache, or else its stand-in in a folder that is deleted when the process ends."""
    if can_keep(path):
        return path
    return use_scratch_folder().joinpath(*path.parts[1:])


def place_of_file(path: Path) -> Path:
    """Where this file of the cache is, or else where to write it."""
    return path if path.is_file() else place_to_write(path)


def is_stand_in(path: Path) -> bool:
    """Whether this path lies in the temporary folder that replaces a read-only cache."""
    return _scratch is not None and Path(_scratch.name) in path.parents


def use_scratch_folder(inside: Path | None = None) -> Path:
    """The folder of the stand-ins, which the first call makes."""
    global _scratch
    with _lock:
        _scratch = _scratch or tempfile.TemporaryDirectory(prefix="vl-harness-", dir=inside)
    return Path(_scratch.name)
