"""The errors that the command line reports without a traceback, and help for wording them."""

import errno
import inspect
import re
import traceback
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache
from typing import TypeVar

T = TypeVar("T")

# Control characters other than the tab and line feed, and those that reorder or break a line.
_OBEYED_BY_TERMINALS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\udc80-\udc9f]")


class HarnessError(Exception):
    """The run failed for a reason that the message explains. Exit status 1."""


class UsageError(HarnessError):
    """A flag, task file, data file or model choice is wrong. Exit status 2."""


class InputRefused(UsageError):
    """A model's server refuses one input. Unlike other usage errors, it says nothing about the other rows."""


class ServerFailed(HarnessError):
    """A model's server keeps failing on a request with an error of its own, which the input may have caused."""


def escaped(text: str) -> str:
    """The text, with what a terminal would obey written as in Python, such as `\\x1b`."""
    return _OBEYED_BY_TERMINALS.sub(lambda match: ascii(match[0])[1:-1], text)


def did_you_mean(name: object, choices: Iterable[object]) -> str:
    """A sentence to append to a message: the closest choice, or else the choices if they are few."""
    import difflib

    by_folded = {str(choice).casefold(): str(choice) for choice in choices}
    close = difflib.get_close_matches(str(name).casefold(), by_folded, n=1)
    if close:
        return f" Did you mean '{by_folded[close[0]]}'?"
    if not by_folded:
        return ""
    names = sorted(by_folded.values())
    return f" Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else '.'}"


def unknown_name(what: str, name: object, choices: Iterable[object]) -> str:
    """A message such as "unknown option 'sise'. Did you mean 'size'?"."""
    return f"unknown {what} '{name}'.{did_you_mean(name, choices)}"


def excerpt(value: object, length: int = 80) -> str:
    """The start of a value's `repr`, to quote in a message."""
    text = repr(value)
    return text if len(text) <= length else text[: length - 3] + "..."


def first_few(items: Collection[object], count: int = 5) -> str:
    """A list for a message, such as "a, b and 3 more"."""
    shown = ", ".join(str(item) for item in list(items)[:count])
    return shown if len(items) <= count else f"{shown} and {len(items) - count} more"


def by_count(count: int, singular: T, plural: T) -> T:
    """The wording that agrees with a count, such as "is" or "are"."""
    return singular if count == 1 else plural


def count_of(count: int, singular: str, plural: str | None = None) -> str:
    """A count with its noun, such as "1 row" or "2 rows". The default plural adds an s."""
    return f"{count} {by_count(count, singular, plural or singular + 's')}"


def option_problem(function: Callable[..., object], given: Collection[str], skip: int = 0) -> str | None:
    """Why `function` cannot be called with these keywords after `skip` positional arguments, if so."""
    parameters = list(inspect.signature(function).parameters.values())[skip:]
    named = {p.name: p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}
    if not any(p.kind is p.VAR_KEYWORD for p in parameters):
        for name in given:
            if name not in named:
                return unknown_name("option", name, named)
    for name, parameter in named.items():
        if parameter.default is parameter.empty and name not in given:
            return f"the option '{name}' is required."
    return None


def describe(error: BaseException) -> str:
    """One message for any failure, with its notes. An unforeseen one also says where it was raised."""
    return " ".join([_message(error), *getattr(error, "__notes__", ())])


def _message(error: BaseException) -> str:
    if isinstance(error, HarnessError):
        return str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return (
            f"Cannot write {error.filename or 'a file'}: {error.strerror}. Make room for the cache and the output "
            "folder. The same command then goes on from what is in the cache."
        )
    frames = traceback.extract_tb(error.__traceback__)
    place = f" (raised at {frames[-1].filename}:{frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}. For the whole stack, pass --verbosity DEBUG."


def wanted_by(function: Callable[..., object], offered: Mapping[str, object]) -> dict[str, object]:
    """Those of the offered keywords that the function names as parameters."""
    return {name: value for name, value in offered.items() if name in _parameter_names(function)}


@cache
def _parameter_names(function: Callable[..., object]) -> frozenset[str]:
    try:
        return frozenset(inspect.signature(function).parameters)
    except ValueError:  # a built-in such as `int`
        return frozenset()
