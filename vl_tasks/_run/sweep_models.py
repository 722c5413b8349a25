"""The models that a sweep's `--model` flags stand for, in their order, each with its folder."""

from __future__ import annotations

import glob
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from vl_tasks._base.errors import UsageError
from vl_tasks._base.files import hash_value

_LONGEST_FOLDER_NAME = 120
# Not any number: that in `seed-3` or `vit-b-32` is no step, and that in `step-10k` is not the step.
# Nor is the first of two whole numbers, as in `step_1_000` or `checkpoint-2-500`.
_END = r"(?![a-z\d]|\.\d)"
_STEPS = [
    re.compile(rf"(?<![a-z])(?:{words})[-_=]?(\d{{1,18}}){_END}(?![-_]\d+{_END})", re.IGNORECASE)
    for words in ("steps?|iter|iteration", "checkpoint|ckpt", "epoch")
]


@dataclass(frozen=True)
class SweptModel:
    """One model of a sweep."""

    name: str
    """As `run` takes it."""
    step: int | None
    series: str
    """What the checkpoints of one training run have in common, as a folder's name."""
    folder: str
    """It depends on the name alone, so a rerun with more checkpoints finds the earlier ones."""


def swept_models(choices: Sequence[str]) -> list[SweptModel]:
    """In the order of the flags, except that the checkpoints of a training run come together, by step."""
    by_series: dict[str, list[SweptModel]] = {}
    taken: set[str] = set()
    names = dict.fromkeys(name.rstrip("/") for choice in choices for name in _expanded(choice))
    points = {name: _step_and_series(name) for name in names}
    mixed = {series for (_, series), count in Counter(points.values()).items() if count > 1}
    for name, (step, series) in points.items():
        if series in mixed:  # a training has no step twice, so the other numbers are such as a seed
            step, series = _step_and_series(name, keep_later_numbers=True)
        folder = _as_folder_name(name)
        if folder.casefold() in taken:
            folder += f"_{hash_value(name)[:8]}"
        taken.add(folder.casefold())
        by_series.setdefault(series, []).append(SweptModel(name, step, _as_folder_name(series), folder))
    return [each for own in by_series.values() for each in sorted(own, key=lambda model: model.step or 0)]


def _expanded(choice: str) -> list[str]:
    if not re.search(r"[*?[]", choice):
        return [choice]
    if ":" not in choice:
        raise UsageError(f"--model: write the pattern as PLUGIN:{choice}.")
    for prefix, pattern in _as_prefix_and_path(choice):
        path = os.path.expanduser(pattern)  # noqa: PTH111, which would drop a leading ./
        if os.path.lexists(path):
            return [choice]
        if matches := sorted(glob.glob(path), key=_in_natural_order):  # noqa: PTH207, for absolute patterns
            # A bare name might be taken for an alias.
            return [prefix + (each if "/" in each.rstrip("/") else f"./{each}") for each in matches]
    if re.search(r"[*?]", choice):
        raise UsageError(f"--model: no file or folder matches '{choice}'.")
    return [choice]  # a served model's name may have brackets


def _as_prefix_and_path(choice: str) -> Iterator[tuple[str, str]]:
    """Each way to read it: `PLUGIN:PATH`, `PLUGIN:FORM:PATH` or `PLUGIN:ARCHITECTURE/FOLDER/FILE`."""
    plugin, _, rest = choice.partition(":")
    yield f"{plugin}:", rest
    if form := re.fullmatch(r"([\w.-]+:)(.+)", rest) or re.fullmatch(r"([\w.-]+/)(.*/.+)", rest):
        yield f"{plugin}:{form[1]}", form[2]


def _in_natural_order(text: str) -> list[str | int]:
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", text))]


def _step_and_series(name: str, keep_later_numbers: bool = False) -> tuple[int | None, str]:
    """From the last part of the path, or else from the one before, as in `checkpoint-500/merged`."""
    if not any(os.path.lexists(os.path.expanduser(path)) for _, path in _as_prefix_and_path(name)):  # noqa: PTH111
        return None, name  # a published model may be called `step3`
    for part in reversed(list(re.finditer(r"[^/\\:]+", name))[-2:]):
        if found := next(filter(None, (pattern.search(part[0]) for pattern in _STEPS)), None):
            # Any other number in that part, such as an epoch or a loss, changes with the step.
            count = 1 if keep_later_numbers else 0
            without_numbers = re.sub(r"[-_=]?\d+(\.\d+)?", "", part[0][found.start() :], count=count)
            before = re.sub(r"(?i)(epoch)[-_=]?\d+", r"\1", part[0][: found.start()])
            return int(found[1]), name[: part.start()] + before + without_numbers + name[part.end() :]
    return None, name


def _as_folder_name(name: str) -> str:
    readable = re.sub(r"[:/\\]+(\./)?", "__", name)
    safe = re.sub(r"[^\w.+=-]", "_", readable, flags=re.ASCII)
    if safe == readable and len(safe) <= _LONGEST_FOLDER_NAME and not safe.startswith(".") and safe:
        return safe
    return f"{safe[-_LONGEST_FOLDER_NAME:].lstrip('.-')}_{hash_value(name)[:8]}"
