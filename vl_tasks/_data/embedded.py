"""Images and videos that a cell holds as text: base64, bare or in a `data:` URI."""

import base64
import re
from urllib.parse import unquote, unquote_to_bytes

from vl_tasks._base.errors import excerpt

_DATA_URI = re.compile(r"data:[^,]{0,200}?(?P<base64>;\s*base64\s*)?,", re.IGNORECASE)
_BASE64 = re.compile(r"[A-Za-z0-9+/_\s-]++[=\s]*+")
_URL_SAFE = str.maketrans("-_", "+/")
_SHORTEST_FILE = 32
_LONGEST_PATH = 1024
# JPEG, PNG, GIF, WebP and AVI, BMP, TIFF, PPM, JPEG 2000, AVIF and MP4, Matroska.
_FILE_START = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8|RIFF|BM....\0\0\0\0|II[*+]\0|MM\0[*+]|P[1-6f]\s+[0-9#]|\xff\x4f\xff\x51"
    rb"|....(ftyp|jP  )|\x1a\x45\xdf\xa3",
    re.DOTALL,
)


def embedded_bytes(cell: str) -> bytes | None:
    """The file that the text holds, or None if it is a name. Raises `ValueError` if it is a damaged one."""
    text = cell.strip()
    if text.startswith("b'") and text.endswith("'"):  # Python's bytes, written out without decoding them
        text = text[2:-1].replace("\\n", "")
    if prefix := _DATA_URI.match(text):
        body = text[prefix.end() :]
        content = _decoded(unquote(body)) if prefix["base64"] else unquote_to_bytes(body)
        if not content:
            raise ValueError(f"{excerpt(text)} is a data URI, but holds no valid base64")
        return content
    if len(text) < _SHORTEST_FILE or not _BASE64.fullmatch(text):
        return None
    content = _decoded(text)
    if content and _FILE_START.match(content):
        return content
    if len(text) > _LONGEST_PATH:
        raise ValueError(f"{excerpt(text)} looks like base64, but not of an image or video")
    return None


def _decoded(text: str) -> bytes | None:
    digits = "".join(text.split()).rstrip("=").translate(_URL_SAFE)
    if len(digits) % 4 == 1:  # cut off, as spreadsheets cut long cells: the decoder of images will say so
        digits = digits[:-1]
    try:
        return base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True)
    except ValueError:
        return None
