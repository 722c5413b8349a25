"""The quick encoder writes the bytes of Python's own."""

import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from vl_tasks._base.fast_json import encoded_quickly
from vl_tasks._base.files import json_bytes

TEXTS = st.text('e-+0.1 ,:"\\\n\x00\x7f\xe9')
PLAIN = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXTS
DATA = st.recursive(PLAIN, lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=5)


@given(st.lists(DATA, max_size=3))
@example([sign * 1.25 * 10.0**power for power in range(-30, 30) for sign in (1, -1)])
@example([1e15, 1e16, 1e-4, 1e-5, 10.00001, 2**70, {"a": 1e-7, "b 1e-7,\n": " 0.00001"}])
@example([chr(code) for code in range(127)])
@example([{None: 1}])
@example([{2: (3,)}])
@example(["\ud800"])
def test_the_bytes_are_those_of_the_stock_encoder(value):
    for stock in (json_bytes, lambda data: json.dumps(data).encode()):
        assert encoded_quickly(value, stock) == stock(value)


def test_what_the_stock_encoder_refuses_is_refused():
    with pytest.raises(ValueError, match="not JSON compliant"):
        encoded_quickly([float("nan")], json_bytes)
