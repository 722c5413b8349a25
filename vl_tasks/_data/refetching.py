"""Replaces an error text that came with status 200, which shows only when it is read as rows."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from vl_tasks._base.errors import UsageError
from vl_tasks._data.data_folders import DataFolders
from vl_tasks._data.downloads import Download, NotTheFile
from vl_tasks._data.http import DownloadError, Unreadable
from vl_tasks._data.sources import NotDownloaded

T = TypeVar("T")

_LONGEST_ERROR_TEXT = 64 << 10


def fetching_bad_files_again(load: Callable[[], T], data_folders: DataFolders) -> T:
    """What `load` gives. A download that it fails on is fetched once more, and is not kept if that fails too."""
    fetched_again: set[str] = set()
    while True:
        data_folders.row_urls.clear()
        try:
            data = load()
        except (NotDownloaded, DownloadError):
            raise
        except UsageError as error:
            suspects = _suspects(_row_files(data_folders), error) if data_folders.may_fetch else []
            if untried := [each for each in suspects if each.url not in fetched_again]:
                fetched_again.update(each.url for each in untried)
                if all(map(_fetch_again, untried)):
                    continue
                raise
            named = next((each for each in suspects if str(each.path) in str(error)), None)
            message = str(error).replace(str(named.path), named.url) if named else None
            for each in suspects:
                each.discard()
            if message:
                raise NotTheFile(message) from error
            raise
        for download in _row_files(data_folders):
            download.mark_as_checked()
        return data


def _row_files(data_folders: DataFolders) -> list[Download]:
    return [Download(url, data_folders, via_hub=via_hub) for url, via_hub in data_folders.row_urls.items()]


def _suspects(downloads: Sequence[Download], error: UsageError) -> list[Download]:
    """The downloads that the error names, or else the short ones: an error text may parse, and lack the columns."""
    unchecked = [each for each in downloads if not each.is_checked and each.path.is_file()]
    named = [each for each in unchecked if str(each.path) in str(error)]
    return named or [each for each in unchecked if each.path.stat().st_size <= _LONGEST_ERROR_TEXT]


def _fetch_again(download: Download) -> bool:
    """Whether it came anew. If the host cannot be reached, the file stays: the fault may be the task file's."""
    try:
        download.fetch()
    except (DownloadError, Unreadable):
        return False
    return True
