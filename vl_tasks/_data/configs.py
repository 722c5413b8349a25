"""The rows of a dataset that has several configs: one config after another, or joined with another's."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable
from contextlib import closing

from vl_tasks._base.errors import UsageError, excerpt, unknown_name
from vl_tasks._data.data_folders import DataFolders
from vl_tasks._spec.schema import Dataset, Join
from vl_tasks._types.cells import Row

ConfigReader = Callable[[str | None], Iterable[Row]]
"""Gives the rows of the config of that name."""


def rows_of_configs(
    read: ConfigReader, dataset: Dataset, data_folders: DataFolders, *, whole: bool
) -> Iterable[Row]:
    """The rows of the configs that the dataset names. Unless `whole`, a config is read only as far as needed.

    A source without a `name`, such as a user's own file, has no configs: its rows are not joined.
    """
    rows = _in_turn(read, dataset.name) if isinstance(dataset.name, tuple) else read(dataset.name)
    if dataset.join is None or dataset.name is None:
        return rows
    return _joined(rows, _Partners(read, dataset.join, data_folders), dataset.join, whole)


def _in_turn(read: ConfigReader, names: Iterable[str | None]) -> Generator[Row, None, None]:
    for name in names:
        yield from read(name)


def _joined(rows: Iterable[Row], partners: _Partners, join: Join, whole: bool) -> Generator[Row, None, None]:
    with closing(partners), closing(_as_generator(rows)) as own:
        if whole:
            partners.read_all()
        for number, row in enumerate(own, 1):
            key = _key_in(row, join.column, f"row {number}")
            if (partner := partners.find(key)) is None:
                raise UsageError(
                    f"join: row {number} has the {join.column} {excerpt(key)}, "
                    f"which is the {join.key} of no row of '{join.name}'."
                )
            yield partner | row


def _as_generator(rows: Iterable[Row]) -> Generator[Row, None, None]:
    yield from rows


def _key_in(row: Row, column: str, where: str) -> str:
    if column not in row:
        raise UsageError(f"join: {where}: {unknown_name('column', column, row)}")
    return str(row[column])


class _Partners:
    """The rows of the joined config by their key, as far as it has been read. Their files are kept on disk."""

    def __init__(self, read: ConfigReader, join: Join, data_folders: DataFolders) -> None:
        self._rows, self._join, self._data_folders = _in_turn(read, [join.name]), join, data_folders
        self._by_key: dict[str, Row] = {}

    def find(self, key: str) -> Row | None:
        while key not in self._by_key and (row := next(self._rows, None)) is not None:
            self._add(row)
        return self._by_key.get(key)

    def read_all(self) -> None:
        for row in self._rows:
            self._add(row)

    def close(self) -> None:
        self._rows.close()

    def _add(self, row: Row) -> None:
        key = _key_in(row, self._join.key, f"'{self._join.name}'")
        if key in self._by_key:
            raise UsageError(
                f"join: two rows of '{self._join.name}' have the {self._join.key} {excerpt(key)}."
            )
        self._by_key[key] = {name: self._on_disk(cell) for name, cell in row.items()}

    def _on_disk(self, cell: object) -> object:
        if isinstance(cell, dict) and isinstance(cell.get("bytes"), bytes):
            return cell | {"bytes": self._data_folders.keep_blob(cell["bytes"])}
        return cell
