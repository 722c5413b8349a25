"""The values of flags, checked, and in one form whether they came as text or from Python."""

from __future__ import annotations

import json
import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from vl_tasks._base.cache import open_cache
from vl_tasks._base.errors import UsageError
from vl_tasks._base.files import default_cache_dir
from vl_tasks._base.progress import log
from vl_tasks._data.sources import DataFolders
from vl_tasks._registry import Registry
from vl_tasks._run.translations import by_language
from vl_tasks._spec.catalog import Catalog, Selection
from vl_tasks._spec.document import plain_scalar
from vl_tasks._spec.task import Task, build_tasks
from vl_tasks._types.json import Json

PathLike = str | os.PathLike[str]
Names = PathLike | Sequence[PathLike]
Arguments = str | Mapping[str, Any] | None

_NEXT_PAIR = re.compile(r",\s*(?=[\w.-]+=)")


def as_names(names: Names | None) -> list[str]:
    """The names in a text with commas, or in a list."""
    if isinstance(names, str):
        return [name.strip() for name in names.split(",") if name.strip()]
    return [os.fspath(name) for name in ([names] if isinstance(names, os.PathLike) else names or ())]


def as_arguments(arguments: Arguments, flag: str) -> dict[str, Any]:
    """The pairs of `a=1,b=text` or of a JSON object. A value may hold commas, or be a list such as `[a,b]`."""
    if not isinstance(arguments, str):
        return dict(arguments or {})
    text = arguments.strip().removesuffix(",")
    if text.startswith("{"):
        try:
            return json.loads(text)
        except ValueError as error:
            raise UsageError(f"{flag}: not valid JSON: {error}.") from error
    parsed: dict[str, Json] = {}
    for pair in _NEXT_PAIR.split(text) if text else ():
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not (key and equals):
            raise UsageError(f"{flag}: expected KEY=VALUE, not '{pair}'.")
        if key in parsed:
            raise UsageError(f"{flag}: '{key}' is given twice.")
        parsed[key] = _value(value)
    return parsed


def _value(text: str) -> Json:
    if text.startswith(("[", '"', '{"')):
        try:
            return json.loads(text)
        except ValueError:
            if re.fullmatch(r"\[[^][]*\]", text):
                return [plain_scalar(item.strip()) for item in text[1:-1].split(",")]
    return plain_scalar(text)


def merged_arguments(texts: Sequence[str], flag: str) -> dict[str, Json]:
    """The pairs of a `K=V` flag that was given any number of times."""
    merged: dict[str, Json] = {}
    for text in texts:
        for key, value in as_arguments(text, flag).items():
            if merged.get(key, value) != value:  # the values are not shown, since one may be a secret
                log.warning("%s: '%s' is given more than once. The last value is used.", flag, key)
            merged[key] = value
    return merged


def as_limit(limit: float | str | None) -> float | None:
    """A count of rows, or a fraction below 1."""
    number = plain_scalar(limit) if isinstance(limit, str) else limit
    if number is None or (isinstance(number, int | float) and 0 < number < 1):
        return number
    if isinstance(number, float) and number == 1:
        raise UsageError("--limit: 1.0 could be one row or all of them. Write 1, or leave it out.")
    if isinstance(number, int | float) and number >= 1 and number % 1 == 0:
        return int(number)
    raise UsageError(f"--limit: expected a number of rows, or a fraction between 0 and 1, not '{limit}'.")


def as_sample(sample: int | str | None) -> int | None:
    """A count of random rows."""
    return None if sample is None else as_count(sample, "--sample", " of rows")


def as_precision(precision: float | str | None) -> float | None:
    """How far an interval may reach from its value, in the table's units."""
    if precision is None:
        return None
    try:
        number = float(str(precision))
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise UsageError(
            f"--precision: expected a number of points above 0, such as 1.0, not '{precision}'. "
            "A model's number format is set in --model_args."
        )
    return number


def at_most_one(**flags: object) -> None:
    """Raises `UsageError` if several of these flags have a value."""
    if len(given := [f"--{name}" for name, value in flags.items() if value]) > 1:
        raise UsageError(f"{' and '.join(given)} cannot be used together. Leave one out.")


def rows_needed(limit: float | None) -> int | None:
    """How many rows a stream has to give. A fraction needs them all, to count them."""
    return int(limit) if limit and limit >= 1 else None


def as_count(value: int | str, flag: str, other_choice: str = "") -> int:
    """A whole number from 1 up. `other_choice` is what else the flag takes, for the message."""
    if not str(value).isdecimal() or int(value) < 1:
        raise UsageError(f"{flag}: expected a positive whole number{other_choice}, not '{value}'.")
    return int(value)


def as_batch_size(value: int | str) -> int | None:
    """A batch size, or `None` for an automatic one."""
    return None if value == "auto" else as_count(value, "--batch_size", " or 'auto'")


def as_seed(seed: int | str) -> int:
    """A whole number from 0 up."""
    if not str(seed).isdecimal():
        raise UsageError(f"--seed: expected one whole number from 0 up, not '{seed}'.")
    return int(seed)


def as_step(step: int | str | None) -> int | None:
    """A training step: a whole number from 0 up."""
    if step is not None and not str(step).isdecimal():
        raise UsageError(f"--step: expected a whole number from 0 up, not '{step}'.")
    return None if step is None else int(step)


def open_data_folders(
    cache_dir: PathLike | None, data_dir: PathLike | None, *, may_fetch: bool
) -> DataFolders:
    """The cache folder and the data folder, checked."""
    data = Path(data_dir).expanduser().absolute() if data_dir else None
    if data and not data.is_dir():
        raise UsageError(f"--data_dir: {data_dir} is not a folder.")
    cache = Path(cache_dir or default_cache_dir()).expanduser().absolute()
    if cache.exists() and not cache.is_dir():
        raise UsageError(f"--cache_dir: {cache} is not a folder.")
    open_cache(cache)
    return DataFolders(cache, data, may_fetch)


def open_catalog(registry: Registry, include_path: Names | None) -> Catalog:
    """The tasks of all plugins, and those under `--include_path`."""
    more = [Path(path).expanduser() for path in as_names(include_path)]
    return Catalog(registry.built_in_folders, [*registry.task_folders, *more])


def choose_tasks(
    registry: Registry,
    names: Iterable[str],
    include_path: Names | None,
    task_args: Mapping[str, Json] | None = None,
    gen_kwargs: Mapping[str, Json] | None = None,
    trust_remote_code: bool = False,
) -> tuple[Selection, list[Task]]:
    """The groups that these names select, and their tasks, checked and with the flags applied."""
    catalog = open_catalog(registry, include_path)
    selection = catalog.select(list(names))
    catalog.warn_of_broken_files()
    tasks = build_tasks(list(selection.tasks.values()), registry, task_args, gen_kwargs, trust_remote_code)
    return selection, by_language(selection, tasks)
