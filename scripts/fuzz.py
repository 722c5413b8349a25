"""Coverage-guided fuzzing of the output parsers or the table reader. It needs `pip install atheris`.

python scripts/fuzz.py parsers|tables -max_total_time=300
"""

import logging
import math
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["vl_tasks"]):
    from vl_tasks import Frame, UsageError, _builtin, _masks
    from vl_tasks._data import columns
    from vl_tasks._data.formats import FORMATS
    from vl_tasks._data.tables import with_folded_names
    from vl_tasks._kinds.correlation import _ratings

    PARSERS = _builtin.vl_parsers()

# A byte beyond ASCII stands for one of these, so that random bytes soon spell the grammars.
_PIECES = (
    *(
        "<loc_0>",
        "<loc_999>",
        "<loc_",
        "<loc0512>",
        "<seg001>",
        "<patch_index_0044>",
        "<poly>",
        "</poly>",
        "<sep>",
    ),
    *(
        "</s>",
        "<ref>",
        "<phrase>",
        '"label": "',
        '{"answer": ',
        '"bbox_2d": ',
        "[1, 2, 3, 4]",
        "(1,2),",
        "0.5",
        "1e999",
    ),
    *(
        "NaN",
        "9" * 5000,
        "[" * 2000,
        "answer is ",
        "yes",
        "\ud800",
        "٣",
        "²",
        "\u2028",
        "\\u0000",
        "null",
        "'a'",
        "\\N{",
    ),
)
_CONVERSIONS: list[Callable[[object], object]] = [
    *(columns.as_texts, columns.as_number, columns.as_whole_number, columns.as_four_numbers, columns.as_id),
    *(columns.as_records, _ratings, lambda cell: _masks.from_any(columns.from_json_text(cell), (20, 10))),
]


def _spelt(data: bytes) -> str:
    return "".join(chr(byte) if byte < 128 else _PIECES[byte % len(_PIECES)] for byte in data)


def parsers(data: bytes) -> None:
    text, frame = _spelt(data), Frame(64, 48, input_size=(56, 28))
    for name, parse in PARSERS.items():
        choices = [{"pattern": r"(\d+)|x"}] if name == "regex" else [{}]
        choices += [{"shapes": "polygons"}] if name in ("florence2", "default") else []
        for options in choices + [{"shapes": "quads"}] * (name == "florence2"):
            parsed = parse(text, frame, **options)
            assert parsed.text is None or isinstance(parsed.text, str)
            for region in parsed.regions:
                assert all(
                    map(math.isfinite, [*(region.box or ()), *(x for each in region.polygons for x in each)])
                )
                _masks.from_polygons(region.polygons, (64, 48))


def tables(data: bytes) -> None:
    _FILE.write_bytes(data[1:] if data[:1] < b"\x80" else _spelt(data[1:]).encode(errors="replace"))
    for name in ("csv", "jsonl", "json"):
        with suppress(UsageError):
            for row in FORMATS[name](_FILE):
                for cell in list(with_folded_names(row).values())[:3] if isinstance(row, dict) else ():
                    for convert in _CONVERSIONS:
                        with suppress(ValueError):
                            convert(cell)


if __name__ == "__main__":
    logging.disable()
    with tempfile.TemporaryDirectory() as scratch:
        _FILE = Path(scratch, "input")
        atheris.Setup([sys.argv[0], *sys.argv[2:]], {"parsers": parsers, "tables": tables}[sys.argv[1]])
        atheris.Fuzz()
