"""Opens a text file as people save them: gzipped or not, in UTF-8, UTF-16 or Windows-1252."""

from __future__ import annotations

import gzip
import io
import math
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, TextIO

from vl_tasks._base.errors import UsageError
from vl_tasks._base.progress import log
from vl_tasks._readers.expansion import check_expansion

if TYPE_CHECKING:
    import zipfile

    from charset_normalizer import CharsetMatch

_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_PIECE_BYTES = 1 << 13
_SAMPLE_BYTES = 1 << 20
# Another script gives four accents or symbols in a row, and a stretch of UTF-8 gives such as "Ã©" or "â€™".
_GARBLED = re.compile(r"[^\0-\x7f]{4}|([ÂÃÄÅ]|â€|ï»)[^\0-\x7fÀ-ÿ]")


@contextmanager
def open_text(path: Path | zipfile.Path, encoding: str | None = None) -> Iterator[TextIO]:
    """A file or a zip's member as a stream of text, with its own line endings. Any fault is a `UsageError`."""
    try:
        with path.open("rb") as file:
            is_gzip = file.read(2) == b"\x1f\x8b"
            file.seek(0)
            content = gzip.GzipFile(fileobj=file) if is_gzip else file
            while is_gzip and content.read(_SAMPLE_BYTES):
                check_expansion(str(path), content.tell(), file.tell())
            content.seek(0)
            chosen = encoding or _encoding_of(_sample(content), str(path))
            content.seek(0)
            with _as_text(content, chosen) as text:
                yield text
    except UnicodeError as error:
        raise _undecodable(str(path), encoding) from error
    except (OSError, EOFError, zlib.error) as error:
        raise UsageError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error


def _as_text(content: IO[bytes] | gzip.GzipFile, encoding: str) -> TextIO:
    try:
        return io.TextIOWrapper(content, encoding, newline="")
    except (LookupError, ValueError):
        raise UsageError(f"there is no encoding '{encoding}'.") from None


def _sample(content: IO[bytes] | gzip.GzipFile) -> bytes:
    """The file's start and its pieces that are not ASCII, since the library would hold a whole file several times."""
    sample = bytearray(content.read(_PIECE_BYTES))
    while piece := content.read(_PIECE_BYTES):
        if not piece.isascii():
            sample += piece
        if len(sample) > _SAMPLE_BYTES and sample[-2:].isascii():  # so that no character is cut
            break
    return bytes(sample)


def _encoding_of(sample: bytes, label: str) -> str:
    from charset_normalizer import from_bytes

    # With a threshold it refuses ordinary text that is rich in symbols or accents.
    matches = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    readings = [each for match in matches for each in (match, *match.submatch)]
    best = next((each for each in readings if not _is_misreading(each, readings)), None)
    if best is None:
        raise _undecodable(label, None)
    if best.encoding == "cp1252":
        log.warning(
            "%s is not UTF-8, and is read as Windows-1252. If it is neither, save it as UTF-8.", label
        )
    return "utf_8_sig" if best.encoding == "utf_8" else best.encoding


def _is_misreading(match: CharsetMatch, readings: list[CharsetMatch]) -> bool:
    """Whether it is one of the library's mistakes, which tests/core/readers/test_encodings.py shows.

    It takes valid UTF-8 or a foreign code page for Windows-1252, and almost any bytes for UTF-16.
    """
    if match.bom:
        return False
    text = str(match)
    if match.encoding in ("utf_16_le", "utf_16_be"):
        return max(text[:2]) > "ÿ"  # without a mark, only a start in Latin letters tells it from other bytes
    if match.encoding == "cp1252" and ("utf_8" in readings or _GARBLED.search(text)):
        return True
    return "\0" in text[:4]


def _undecodable(label: str, encoding: str | None) -> UsageError:
    return UsageError(
        f"{label} is not {encoding or 'wholly UTF-8, UTF-16 or Windows-1252'} text. Save it as UTF-8, or for a "
        "dataset name its encoding, as in `options: {encoding: shift_jis}`."
    )
