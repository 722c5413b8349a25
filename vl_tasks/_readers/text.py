"""Opens a text file as people save them: gzipped or not, in UTF-8, UTF-16 or Windows-1252."""

from __future__ import annotations

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from vl_tasks._base.errors import UsageError
from vl_tasks._base.progress import log
from vl_tasks._readers.expansion import check_expansion

_CHUNK = 1 << 20
# In Western text, bytes beyond ASCII stand alone or nearly so, and do not happen to form UTF-8.
_NOT_WESTERN = re.compile(
    rb"[\x80-\xff]{4}|[\x81\x8d\x8f\x90\x9d]|[\xc2-\xc5][\x80-\xbf]|\xe2\x80[\x80-\xbf]"
)


@contextmanager
def open_text(path: Path, encoding: str | None = None) -> Iterator[TextIO]:
    try:
        with path.open("rb") as file:
            raw: Any = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            chosen = _encoding_of(path, _chunks(path, raw, file), encoding)
            raw.seek(0)
            with io.TextIOWrapper(raw, chosen, newline="") as text:
                yield text
    except UnicodeError as error:
        raise _undecodable(path, encoding) from error
    except (OSError, EOFError, zlib.error) as error:
        raise UsageError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error


def _chunks(path: Path, raw: Any, file: Any) -> Iterator[bytes]:
    while chunk := raw.read(_CHUNK):
        if raw is not file:
            check_expansion(str(path), raw.tell(), file.tell())
        yield chunk


def _encoding_of(path: Path, chunks: Iterator[bytes], stated: str | None) -> str:
    """Reads the whole file, since its first odd byte may be its last."""
    decoder, is_utf8, is_western, known = codecs.getincrementaldecoder("utf-8")(), True, True, stated
    for number, chunk in enumerate(chunks):
        known = known or (_by_first_bytes(chunk) if number == 0 else None)
        if known is None and not (chunk.isascii() and not decoder.getstate()[0]):
            is_western = is_western and not _NOT_WESTERN.search(chunk)
            try:
                decoder.decode(chunk)
            except UnicodeError:
                is_utf8 = False
    if known:
        try:
            "".encode(known)
        except (LookupError, ValueError):
            raise UsageError(f"there is no encoding '{known}'.") from None
        return known
    if is_utf8 and not decoder.getstate()[0]:
        return "utf-8"
    if not is_western:
        raise _undecodable(path, None)
    log.warning("%s is not UTF-8, and is read as Windows-1252. If it is neither, save it as UTF-8.", path)
    return "cp1252"


def _by_first_bytes(start: bytes) -> str | None:
    marks = {
        codecs.BOM_UTF8: "utf-8-sig",
        **dict.fromkeys((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
        **dict.fromkeys((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
    }
    unmarked = "utf-16-le" if start[1:4:2] == b"\0\0" else "utf-16-be" if start[0:3:2] == b"\0\0" else None
    return next((name for mark, name in marks.items() if start.startswith(mark)), unmarked)


def _undecodable(path: Path, encoding: str | None) -> UsageError:
    return UsageError(
        f"{path} is not {encoding or 'wholly UTF-8, UTF-16 or Windows-1252'} text. Save it as UTF-8, or for a "
        "dataset name its encoding, as in `options: {encoding: shift_jis}`."
    )
