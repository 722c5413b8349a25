"""A list of flat records takes a quicker parser, which gives what Python's own does."""

import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from support.files import write
from vl_tasks import UsageError
from vl_tasks.data import load_json

NUMBERS = st.from_regex(r"-?(0|[1-9][0-9]{0,24})(\.[0-9]{1,24})?([eE][-+]?[0-9]{1,3})?", fullmatch=True)
TEXTS = st.text('a:{"\\\x00\xe9').map(json.dumps)


@given(st.lists(NUMBERS | TEXTS, min_size=1, max_size=4))
@example(["-0", "-0.0", "1e999", "NaN", "-Infinity", "5e-324", "9007199254740993.0", "true", "null"])
@example(['"\\ud800"'])
@example(['{"b": 1}'])
def test_the_values_are_those_of_pythons_parser(tmp_path_factory, values):
    text = "[" + ", ".join(f'{{"a": {value}}}' for value in values) + "]"
    path = tmp_path_factory.getbasetemp() / "flat.json"
    path.write_text(text)
    assert repr(load_json(path)) == repr(json.loads(text))


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ('[{"a": 1, "b": 2}, {"a": 1, "a": 2}]', "the key 'a' is repeated"),
        ('[{"a": 1, "\\u0061": 2}]', "the key 'a' is repeated"),
        ('[{"a": {"b": 1, "b": 2}, "c": 3}]', "the key 'b' is repeated"),
        ('[{"a": 1, "a": 2}, [0]]', "the key 'a' is repeated"),
        ('[{"a": 1},\n]', "r.json:[12]: not valid JSON"),
    ],
)
def test_a_fault_is_named(text, phrase):
    with pytest.raises(UsageError, match=phrase):
        load_json(write("r.json", text))
