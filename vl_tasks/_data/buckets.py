"""Objects on S3 and Google Cloud Storage, through fsspec, with the credentials of the provider's own tools."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from vl_tasks._base.errors import UsageError
from vl_tasks._base.files import atomic_writer
from vl_tasks._data.hosts import Hosts
from vl_tasks._data.http import DownloadError, NotFound
from vl_tasks._data.ranges import RemoteFile
from vl_tasks._data.urls import BUCKET_EXTRAS

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem

_BYTES_AT_ONCE = 16 << 20


class AccessDenied(DownloadError, UsageError):
    """There are no credentials for a bucket, or they do not reach the object."""


class BucketObject(RemoteFile):
    """A seekable view of one object."""

    def __init__(self, url: str, hosts: Hosts) -> None:
        self._url, self._host = url, hosts.of(url)
        with self._asking() as storage:
            info = storage.info(url)
            if info["type"] != "file":
                raise FileNotFoundError(url)
        super().__init__(info["size"])

    def download(self, target: Path) -> None:
        """Writes all of it to `target`, which appears whole or not at all."""
        with atomic_writer(target) as stream, closing(self._pieces()) as pieces:
            stream.writelines(pieces)

    def _pieces(self) -> Generator[bytes, None, None]:
        with self._asking() as storage, storage.open(self._url, "rb") as source:
            while piece := source.read(_BYTES_AT_ONCE):
                yield piece

    def _fetch(self, start: int, end: int) -> bytes:
        with self._asking() as storage:
            content: bytes = storage.cat_file(self._url, start=start, end=end)
        if len(content) != end - start:
            raise DownloadError(f"Cannot download {self._url}: it changed during the download.")
        return content

    @contextmanager
    def _asking(self) -> Iterator[AbstractFileSystem]:
        import fsspec

        protocol, failed = self._url.partition("://")[0], f"Cannot download {self._url}"
        if reason := self._host.reason_to_rest:
            raise DownloadError(f"{failed}: {reason}.")
        try:
            # Not `fsspec.open`, which would take `*` in a key for a pattern, and `::` for a chain of protocols.
            yield fsspec.filesystem(protocol, use_listings_cache=False)
        except ImportError as error:
            extra = BUCKET_EXTRAS[protocol]
            raise UsageError(
                f"{self._url} needs an extra. In the clone, run: pip install '.[{extra}]'"
            ) from error
        except FileNotFoundError as error:
            raise NotFound(f"{failed}: there is no such object.") from error
        except Exception as error:  # each provider's client raises its own types, after its own retries
            reason = str(error).rstrip(".")
            if isinstance(error, PermissionError) or "credentials" in reason.lower() or "Forbidden" in reason:
                raise AccessDenied(f"{failed}: {reason}. Set credentials that may read it.") from error
            self._host.note_failure(reason, is_silent=True)
            raise DownloadError(f"{failed}: {reason}.") from error
        self._host.note_success()
