"""A long list whose items lie in a temporary file, so that memory holds only their offsets."""

from __future__ import annotations

import pickle
import tempfile
import weakref
from abc import abstractmethod
from array import array
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar, overload

T = TypeVar("T")
U = TypeVar("U")


class LazyList(Sequence[T]):
    """A list that makes each item when it is asked for."""

    @abstractmethod
    def item(self, position: int) -> T: ...

    @overload
    def __getitem__(self, index: int) -> T: ...

    @overload
    def __getitem__(self, index: slice) -> list[T]: ...

    def __getitem__(self, index: int | slice) -> T | list[T]:
        if type(index) is int and 0 <= index < len(self):
            return self.item(index)
        positions = range(len(self))[index]
        return self.item(positions) if isinstance(positions, int) else list(map(self.item, positions))

    def __iter__(self) -> Iterator[T]:
        return map(self.item, range(len(self)))


class Mapped(LazyList[U]):
    """A function of each item of another list."""

    def __init__(self, function: Callable[[T], U], items: Sequence[T]) -> None:
        self._length = len(items)
        self._item_at = lambda position: function(items[position])

    def __len__(self) -> int:
        return self._length

    def item(self, position: int) -> U:
        return self._item_at(position)


class Spool(LazyList[T]):
    """A list on disk.

    Items can be put in any order. Its file has no name, so it reads only the pickles that it wrote.
    """

    def __init__(self, length: int = 0) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._starts, self._sizes = array("q", [0]) * length, array("I", [0]) * length
        self._end = 0
        self._position = 0
        """Where the file stands. Items are mostly written and read in order, and then need no seek."""
        self._unpicklable: dict[int, T] = {}

    def __len__(self) -> int:
        return len(self._starts)

    def append(self, item: T) -> None:
        self._starts.append(0)
        self._sizes.append(0)
        self.put(len(self._starts) - 1, item)

    def put(self, position: int, item: T) -> None:
        try:
            content = pickle.dumps(item, pickle.HIGHEST_PROTOCOL)
        except (pickle.PicklingError, TypeError, AttributeError):  # a plugin's reader may yield any object
            self._unpicklable[position] = item
            return
        if self._position != self._end:
            self._file.seek(self._end)
        self._starts[position], self._sizes[position] = self._end, len(content)
        self._position = self._end = self._end + self._file.write(content)

    def item(self, position: int) -> T:
        if position in self._unpicklable:
            return self._unpicklable[position]
        start, size = self._starts[position], self._sizes[position]
        if self._position != start:
            self._file.seek(start)
        self._position = start + size
        return pickle.loads(self._file.read(size))
