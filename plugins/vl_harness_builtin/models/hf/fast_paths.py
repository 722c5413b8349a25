"""Keeps track of the shortcuts that lean on transformers' internals, and gives up those that do not work."""

import inspect
import logging
from collections.abc import Callable, Iterable
from typing import TypeVar

import transformers

log = logging.getLogger("vl_tasks.hf")
T = TypeVar("T")

# What a renamed attribute, a changed signature or another tensor layout leads to.
_SYMPTOMS = (AttributeError, ImportError, LookupError, RuntimeError, TypeError, ValueError)


class FastPaths:
    """The shortcuts of one adapter. It asks `allows` before each, and takes the stock path if it may not."""

    def __init__(self) -> None:
        self.enabled = True
        self._given_up: set[str] = set()
        self._taken: list[str] = []
        """By the present call of `run`. One that builds on another comes after it."""

    def is_open(self, name: str) -> bool:
        """Whether a shortcut may still be taken. Unlike `allows`, any thread may ask."""
        return self.enabled and name not in self._given_up

    def allows(self, name: str, needs: Iterable[tuple[Callable[..., object], str]] = ()) -> bool:
        """Whether to take a shortcut. `needs` are functions, each with an argument that it has to name.

        A function that has only `**kwargs` for it would swallow the argument.
        """
        if not self.is_open(name):
            return False
        if name in self._taken:
            return True
        for function, argument in needs:
            if argument not in inspect.signature(function).parameters:
                self.give_up(name, f"the model takes no '{argument}'")
                return False
        self._taken.append(name)
        return True

    def give_up(self, name: str, reason: str) -> None:
        """Takes the stock path from now on, and says why."""
        self._given_up.add(name)
        _announce(name, reason)

    def run(self, compute: Callable[[], T]) -> T:
        """Computes, and after a failure again with one shortcut fewer. A failure that outlasts all is raised."""
        suspects: dict[str, str] = {}
        while True:
            self._taken = []
            try:
                result = compute()
            except _SYMPTOMS as error:
                # A smaller batch cures a lack of memory, and the engine sees to that.
                if not self._taken or "memory" in str(error):
                    self._given_up -= suspects.keys()
                    raise
                suspects[self._taken[-1]] = f"{type(error).__name__}: {error}"
                self._given_up.add(self._taken[-1])
                continue
            for name, reason in suspects.items():
                _announce(name, reason)
            return result


def _announce(name: str, reason: str) -> None:
    log.warning(
        "With transformers %s, %s does not work (%s). Taking the stock path, which is slower.",
        transformers.__version__,
        name,
        reason.splitlines()[0],
    )
