"""Reads the files that the streamed rows of a Hub dataset point to."""

from __future__ import annotations

import re
import zipfile
from contextlib import suppress
from urllib.parse import quote

from vl_tasks._data.hosts import Hosts
from vl_tasks._data.http import HUB, Remote
from vl_tasks._data.ranges import HttpFile, NoRanges
from vl_tasks._readers.expansion import check_expansion

_IN_ZIP = re.compile(
    r"zip://(?P<member>.+?)::(?P<zip>hf://datasets/(?P<repository>[^@]+)@(?P<commit>[0-9a-f]{40})/(?P<file>.+))"
)
_READ_AHEAD = 1 << 20


class LinkedFiles:
    """A reader of such files. It keeps each zip open, which `datasets` would ask for anew for each member."""

    def __init__(self, hosts: Hosts) -> None:
        self._hosts = hosts
        self._zips: dict[str, zipfile.ZipFile] = {}

    def read(self, address: str) -> bytes:
        """The content of the file at an address that `datasets` gave."""
        from datasets.utils.file_utils import xopen

        if link := _IN_ZIP.fullmatch(address):
            with suppress(NoRanges):
                return self._member(link)
        with xopen(address, "rb") as stream:
            return bytes(stream.read())

    def _member(self, link: re.Match[str]) -> bytes:
        if link["zip"] not in self._zips:
            url = f"{HUB}/datasets/{link['repository']}/resolve/{link['commit']}/{quote(link['file'])}"
            remote = Remote.on_hub(url, link["repository"], self._hosts)
            self._zips[link["zip"]] = zipfile.ZipFile(HttpFile(remote, read_ahead=_READ_AHEAD))
        archive = self._zips[link["zip"]]
        if (info := archive.NameToInfo.get(link["member"])) is None:
            raise FileNotFoundError(f"{link['file']} has no member '{link['member']}'.")
        check_expansion(f"{link['file']}: '{info.filename}'", info.file_size, info.compress_size)
        return archive.read(info)
