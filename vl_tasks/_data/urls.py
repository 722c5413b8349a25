"""The URLs that a task may name: on the web, or in a bucket."""

import re
from urllib.parse import quote, unquote, urlsplit

BUCKET_EXTRAS = {"s3": "s3", "gs": "gcs"}
"""The extra to install for each protocol. fsspec's other protocols are closed to task files."""

_IN_BUCKET = tuple(f"{protocol}://" for protocol in BUCKET_EXTRAS)
_ANYWHERE = ("http://", "https://", *_IN_BUCKET)


def is_url(text: str) -> bool:
    """Whether the text names a remote file or folder."""
    return text.startswith(_ANYWHERE)


def is_in_bucket(url: str) -> bool:
    """Whether the URL names an object by its key, in which `%`, `?` and `#` mean nothing."""
    return url.startswith(_IN_BUCKET)


def url_under(folder: str, name: str) -> str:
    """The URL of a file in a remote folder."""
    return f"{folder.rstrip('/')}/{name if is_in_bucket(folder) else quote(name)}"


def host_of(url: str) -> str:
    """The URL's host with its port, or its bucket. A user name and password are left out."""
    return urlsplit(url).netloc.rpartition("@")[2]


def file_name_in(url: str) -> str:
    """The URL's last part, safe to use on disk, and with the suffixes that tell its format."""
    path = url if is_in_bucket(url) else urlsplit(url).path
    name = path.rpartition("/")[2]
    if not is_in_bucket(url):
        name = unquote(name)
    return re.sub(r"[^\w.+-]", "_", name)[-100:].lstrip(".") or "file"
