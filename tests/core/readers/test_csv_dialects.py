"""Tables whose delimiter `csv.Sniffer` gets wrong, which is why the reader counts cells itself."""

import csv
from contextlib import suppress

import pytest

from support.files import write
from vl_tasks.data import read_csv


@pytest.mark.parametrize(
    ("text", "delimiter", "last_row"),
    [
        ("My boxes\nid;box\n1;a\n2;b\n", ";", {"id": "2", "box": "b"}),
        ("id;n;size, cm\n1;a;0,5\n2;b;1,5\n", ";", {"id": "2", "n": "b", "size, cm": "1,5"}),
        ("id\tanswers\n1\t['a', 'b', 'c']\n", "\t", {"id": "1", "answers": "['a', 'b', 'c']"}),
    ],
    ids=["a title", "decimal commas", "a list in a cell"],
)
def test_a_table_that_misleads_the_sniffer_is_read(text, delimiter, last_row):
    assert list(read_csv(write("rows.csv", text)))[-1] == last_row
    with suppress(csv.Error):
        assert csv.Sniffer().sniff(text, ",\t;|").delimiter != delimiter
