"""`cache list` and `cache prune`: what the cache holds, and deleting the parts of it that the user names."""

from __future__ import annotations

import math
import shutil
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from rich.filesize import decimal

from vl_tasks._base import in_use
from vl_tasks._base.errors import HarnessError, UsageError, excerpt
from vl_tasks._base.files import default_cache_dir
from vl_tasks._base.progress import log
from vl_tasks._cli.cache_contents import PARTS, CacheContents, Item
from vl_tasks._results.table import plain, print_table

_ID_LENGTH, _SHORTEST_ID = 12, 4
_ALL_MODELS = "models"
_CHOICES = f"the ID of a model, {_ALL_MODELS}, {', '.join(PARTS)}"


def cache(
    action: str = "list",
    items: Sequence[str] = (),
    cache_dir: str | None = None,
    unused_days: str | None = None,
    dry_run: bool = False,
) -> None:
    """Lists the cache, or prunes it."""
    root = Path(default_cache_dir() if cache_dir is None else cache_dir).expanduser().absolute()
    if cache_dir is not None and not (cache_dir and root.is_dir()):
        raise UsageError(f"--cache_dir: {excerpt(cache_dir, 300)} is not a folder.")
    if action == "prune":
        _prune(root, [name for item in items for name in item.split(",")], _as_days(unused_days), dry_run)
    elif items or unused_days is not None or dry_run:
        raise UsageError(
            "`cache list` shows everything. Items, --unused_days and --dry_run are for `cache prune`."
        )
    else:
        _list(root)


def _list(root: Path) -> None:
    contents = CacheContents(root)
    busy = {mark.what for mark in in_use.marks_of_others(root) if mark.is_alive}
    models = sorted(((*each.size_and_date(), each) for each in contents.models), key=lambda row: -row[1])
    rest = [(*each.size_and_date(), each) for each in (*contents.parts, *contents.others)]
    if models:
        rows = [
            (
                item.name[:_ID_LENGTH],
                item.description,
                decimal(size),
                "now" if item.name in busy else _day(date),
            )
            for size, date, item in models
        ]
        print_table(("ID", "Outputs of the model", "Size", "Last used"), rows, numeric=["Size"])
        print()
    if rest:
        rows = [(item.name, item.description, decimal(size), _day(date)) for size, date, item in rest]
        print_table(("Part", "Content", "Size", "Last written"), rows, numeric=["Size"])
        print()
    total = sum(size for size, _, _ in (*models, *rest))
    print(f"{plain(str(root))} holds {decimal(total) if models or rest else 'nothing'}.")


def _day(date: float) -> str:
    return f"{datetime.fromtimestamp(date):%Y-%m-%d %H:%M}"


def _as_days(text: str | None) -> float | None:
    if text is None:
        return None
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise UsageError(f"--unused_days: expected a number of days, not {excerpt(text)}.")


def _prune(root: Path, names: Sequence[str], unused_days: float | None, dry_run: bool) -> None:
    """Deletes nothing unless every name is understood."""
    if not names and unused_days is None:
        raise UsageError(f"Say what to prune: {_CHOICES}, or --unused_days N. `vl-harness cache` lists them.")
    if unused_days is not None and (parts := [name for name in names if name in PARTS]):
        raise UsageError(
            f"--unused_days chooses among models. The cache does not record the use of {parts[0]}."
        )
    contents = CacheContents(root)
    chosen = {item.name: item for name in names or [_ALL_MODELS] for item in _named(name, contents)}
    freed, problems = 0, []
    for item in chosen.values():
        size, date = item.size_and_date()
        if unused_days is not None and time.time() - date < unused_days * 24 * 3600:
            continue
        label = f"{item.name[:_ID_LENGTH]} ({plain(item.description)})"
        if user := _user_of(item, root):
            problems.append(
                f"{label} is kept: process {user.pid} on {user.host} is using it. Its mark is {user.path}"
            )
            continue
        try:
            if not dry_run:
                _delete(item.paths)
        except OSError as error:
            problems.append(f"{label} cannot be deleted: {error}.")
            continue
        freed += size
        print(f"{'Would delete' if dry_run else 'Deleted'} {label}: {decimal(size)}")
    if not dry_run:
        _tidy(root, contents)
    print(f"{decimal(freed)} {'would be' if dry_run else 'were'} freed in {plain(str(root))}.")
    if problems:
        raise HarnessError("\n".join(problems))


def _named(name: str, contents: CacheContents) -> list[Item]:
    if name == _ALL_MODELS or name in PARTS:
        folder = "outputs" if name == _ALL_MODELS else name
        for other in contents.others:
            if other.name.partition("/")[0] == folder and other.paths[0] not in contents.half_deleted:
                log.warning("%s is kept: it is %s.", other.name, other.description)
        return (
            contents.models if name == _ALL_MODELS else [part for part in contents.parts if part.name == name]
        )
    found = [model for model in contents.models if len(name) >= _SHORTEST_ID and model.name.startswith(name)]
    if len(found) > 1:
        raise UsageError(f"{excerpt(name)} starts the IDs of {len(found)} models. Give more of its digits.")
    if not found:
        raise UsageError(
            f"The cache has no {excerpt(name)}. Name {_CHOICES}, as `vl-harness cache` lists them."
        )
    return found


def _user_of(item: Item, root: Path) -> in_use.Mark | None:
    what = in_use.FILES if item.name in PARTS else item.name
    return next((mark for mark in in_use.marks_of_others(root) if mark.is_alive and mark.what == what), None)


def _delete(folders: Sequence[Path]) -> None:
    """All are renamed first, so that a run which starts meanwhile finds none of them, and loses nothing."""
    renamed = []
    for folder in folders:
        with suppress(FileNotFoundError):  # another prune was quicker
            renamed.append(folder.rename(folder.with_name(f".{uuid.uuid4().hex}.deleting")))
    for folder in renamed:
        with suppress(FileNotFoundError):
            shutil.rmtree(folder)


def _tidy(root: Path, contents: CacheContents) -> None:
    """Removes what an interrupted prune, and killed runs, have left."""
    for folder in contents.half_deleted:
        shutil.rmtree(folder, ignore_errors=True)
    for mark in [] if (root / in_use.FOLDER).is_symlink() else in_use.marks_of_others(root):
        if not mark.is_alive:
            with suppress(OSError):
                mark.path.rmdir()
