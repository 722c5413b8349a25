"""Reading rows from files, for a plugin's dataset formats."""

from vl_tasks._data.http import NotFound
from vl_tasks._data.hub import read_saved_dataset
from vl_tasks._readers.formats import load_json, read_rows
from vl_tasks._readers.indexes import cached_index
from vl_tasks._readers.tables import read_csv
from vl_tasks._readers.text import open_text

__all__ = [
    "NotFound",
    "cached_index",
    "load_json",
    "open_text",
    "read_csv",
    "read_rows",
    "read_saved_dataset",
]
