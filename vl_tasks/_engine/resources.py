"""Ends what the models of a command have started, such as servers: the evaluated one's, a grader's and a judge's."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

_AT_THE_END: ContextVar[ExitStack] = ContextVar("at_the_end")


@contextmanager
def releasing_models() -> Iterator[None]:
    """Releases the models that engines load inside it, however it ends. It is also a decorator."""
    with ExitStack() as stack:
        stack.callback(_AT_THE_END.reset, _AT_THE_END.set(stack))
        yield


def release_at_the_end(release: Callable[[], None]) -> None:
    """Outside `releasing_models`, as inside another harness, a model lives as long as the process."""
    if (stack := _AT_THE_END.get(None)) is not None:
        stack.callback(release)
