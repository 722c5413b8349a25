"""Text in a documented encoding reads as it was written, and any other is refused."""

import base64
import gzip
import random
import tracemalloc

import pytest
from charset_normalizer import from_bytes

from support.files import write
from vl_tasks import UsageError
from vl_tasks.data import open_text

WESTERN = [
    "",
    "cat",
    "é",
    "CAFÉ",
    "€5",
    "it\u2019s 25°C",
    "l'été dernier, déjà",
    "Größe",
    "¿Qué?",
    "$%^&*!@#~",
]
OTHER = ["猫", "左の猫です", "😀👍🏽", "∑√≠ → ★♠", "кошка слева", "Ã©"]
BASE64 = base64.b64encode(random.Random(0).randbytes(3000)).decode()
FOREIGN = [
    ("Příliš žluťoučký kůň", "cp1250"),
    ("кошка", "cp1251"),
    ("Собака бежит", "koi8_r"),
    ("左の猫です", "shift_jis"),
    ("赤い車", "shift_jis"),
]


def table(cell):
    return f"image,caption\na.png,{cell}\n"


def read(content, encoding=None):
    with open_text(write("rows.csv", content), encoding) as stream:
        return stream.read()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_a_table_reads_as_it_was_written(encoding):
    for cell in [*WESTERN, BASE64] if encoding == "cp1252" else [*WESTERN, *OTHER, BASE64]:
        for text in (table(cell), table(cell) + "\n"):  # an even length could be UTF-16
            assert read(text.encode(encoding)) == read(gzip.compress(text.encode(encoding))) == text


def test_a_file_of_a_few_characters_or_none_reads_too():
    for encoding in ("utf-8", "utf-16", "cp1252"):
        assert [read(text.encode(encoding)) for text in WESTERN] == WESTERN
    assert [read(text.encode()) for text in OTHER] == OTHER


@pytest.mark.parametrize(("cell", "encoding"), FOREIGN)
def test_a_foreign_code_page_is_refused_until_it_is_named(cell, encoding):
    for text in (table(cell), table(cell) + "\n", table("cat") * 5000 + cell):
        with pytest.raises(UsageError, match="name its encoding"):
            read(text.encode(encoding))
        assert read(text.encode(encoding), encoding) == text


@pytest.mark.parametrize("name", ["utf-9", "hex"])
def test_an_unknown_encoding_is_named(name):
    with pytest.raises(UsageError, match=f"no encoding '{name}'"):
        read(b"cat", name)


def test_the_last_byte_of_a_long_file_counts():
    start = table("cat") * 100_000
    assert read(f"{start}é".encode("cp1252"))[-2:] == "\né"
    with pytest.raises(UsageError, match="not wholly UTF-8"):
        read(table("猫").encode() * 100_000 + "é".encode("cp1252"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_long_file_is_not_held_in_memory(encoding):
    path = write("rows.csv", (table("猫😀" * 200) * 25_000).encode(encoding))
    tracemalloc.start()
    with open_text(path) as stream:
        assert sum(line == f"a.png,{'猫😀' * 200}\n" for line in [next(stream), next(stream)]) == 1
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 2


@pytest.mark.parametrize(
    ("cell", "encoding"),
    [('a "big" one; €5', "utf-8"), ("кошка", "cp1251"), ("赤い車", "shift_jis"), ("CAFÉ", "cp1252")],
)
def test_the_library_alone_would_misread(cell, encoding):
    """Why its readings are checked. Once this fails, that check can go."""
    documented = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
    texts = [cell, table(cell), table(cell) + "\n", table("a cat on a mat") * 3 + cell]
    readings = {text: from_bytes(text.encode(encoding), cp_isolation=documented).best() for text in texts}
    assert any(best is not None and str(best) != text for text, best in readings.items())
