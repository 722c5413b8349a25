"""Finds the files that a task names: beside its YAML, under `--data_dir`, in the cache, or by download."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from vl_tasks._data import archives
from vl_tasks._data.http import DownloadError, NoRanges, NotFound, Remote, RemoteFile, download, file_name_in
from vl_tasks._errors import UsageError, suggest
from vl_tasks._files import file_state, hash_value, remembered_hash, write_atomically
from vl_tasks._progress import in_parallel, log
from vl_tasks._spec.schema import Source

_HUB_ID = re.compile(r"\w[\w.-]*/[\w.-]+")
_DATA_SUFFIX = re.compile(r"\.(jsonl?|ndjson|[ct]sv|parquet|txt|gz|zip|tar|tgz|bz2|xz)$", re.IGNORECASE)


class NotAtHand(UsageError):
    """The data is not on this machine, and cannot or may not be fetched."""


def is_url(text: str) -> bool:
    return text.startswith(("http://", "https://"))


@dataclass(frozen=True)
class Storage:
    cache_dir: Path
    data_dir: Path | None = None
    may_fetch: bool = True

    def cached(self, section: str, identity: object) -> Path:
        digest = hash_value(identity)
        return self.cache_dir / "data" / "v1" / section / digest[:2] / digest

    def download_path(self, url: str) -> Path:
        return self.cached("downloads", url) / file_name_in(url)

    def blob_path(self, digest: str) -> Path:
        return self.cache_dir / "data" / "v1" / "blobs" / digest[:2] / digest

    def keep_blob(self, content: bytes) -> Path:
        """Embedded images go to disk, once each, so that memory never holds a dataset's pixels."""
        path = self.blob_path(hashlib.sha256(content).hexdigest()[:32])
        if not (path.is_file() and path.stat().st_size == len(content)):
            write_atomically(path, content)
        return path


class Place:
    """One `Source` of a task, with the folder of the YAML file that states it."""

    def __init__(self, source: Source, folder: Path, storage: Storage) -> None:
        self.source, self.folder, self.storage = source, folder, storage

    @cached_property
    def hub_id(self) -> str | None:
        path = self.source.path or ""
        looks_like_id = _HUB_ID.fullmatch(path) and not _DATA_SUFFIX.search(path)
        return path if looks_like_id and not (self.folder / path).exists() else None

    @cached_property
    def url(self) -> str | None:
        path, file = self.source.path or "", self.source.file
        if self.hub_id and file:
            revision = quote(self.source.revision or "main", safe="")
            return f"https://huggingface.co/datasets/{path}/resolve/{revision}/{quote(file)}"
        if is_url(path):
            return f"{path.rstrip('/')}/{quote(file)}" if file else path
        return None

    @property
    def label(self) -> str:
        return self.url or self.source.path or self.source.local or ""

    @cached_property
    def _names_in_data_dir(self) -> list[str]:
        source, names = self.source, [self.source.local] if self.source.local else []
        if self.hub_id:
            names.append(f"{self.hub_id}/{source.file or ''}")
        elif self.url:
            names.append(self.url.split("://", 1)[1].split("?")[0])
        elif source.path:
            names.append(f"{source.path}/{source.file or ''}")
        return names

    @cached_property
    def _local_candidates(self) -> list[Path]:
        source, candidates = self.source, []
        if source.path and not self.url:
            candidates.append(self.folder / Path(source.path).expanduser() / (source.file or ""))
        if self.storage.data_dir:
            candidates += [self.storage.data_dir / name for name in self._names_in_data_dir]
        return candidates

    def local_copies(self) -> list[Path]:
        """What is on this machine outside the cache. A gzipped copy of a file will do."""
        paths = [Path(f"{path}{suffix}") for path in self._local_candidates for suffix in ("", ".gz")]
        if self.storage.data_dir and "*" in (pattern := self.source.local or ""):
            paths += sorted(self.storage.data_dir.glob(pattern))
        return [path for path in paths if path.exists()]

    def advice(self) -> str:
        """Where to put the data so that it is found."""
        if not (self.url or self.hub_id or self.source.manual or self.source.local):
            return ""
        origin = f"It has to be fetched by hand: {self.source.manual} Put it" if self.source.manual else ""
        target = (self.storage.data_dir or Path("DIR")) / self._names_in_data_dir[0]
        flag = "" if self.storage.data_dir else " and pass --data_dir DIR"
        return f" {origin or 'To use a local copy, put it'} at {target}{flag}."

    def absent(self) -> UsageError:
        if advice := self.advice():
            return NotAtHand(f"{self.label} is not on this machine.{advice}")
        path = self._local_candidates[0]
        beside = [sibling.name for sibling in path.parent.glob("*")]
        return UsageError(f"no such file or folder: {path}.{suggest(path.name, beside)}")

    def data_file(self, unpack: bool = True) -> Path:
        """The file or folder that the source names, out of its archive if it is in one."""
        copies, member = self.local_copies(), self.source.member
        if copies and member and copies[0].is_dir():
            copies = [copies[0] / member]
        if copies and not (unpack and archives.is_archive(copies[0].name)):
            return self._verified(copies[0])
        if not copies and not (unpack and self.url and archives.is_archive(file_name_in(self.url))):
            return self._download()
        if member is None:
            names = archives.member_names(copies[0] if copies else self._download(), self.label)
            tables = [name for name in names if _DATA_SUFFIX.search(name)]
            if len(tables) != 1:
                raise UsageError(
                    f"{self.label} is an archive: name its data file in 'member'.{suggest('', tables)}"
                )
            member = tables[0]
        if found := self.members([member]):
            return found[member]
        if not (copies or self.storage.may_fetch):
            raise self.absent()
        raise UsageError(f"{self.label} has no member '{member}'.")

    def file_inside(self, name: str) -> Path:
        """A file of this folder or repository, as it is."""
        local = self.source.local and f"{self.source.local}/{name}"
        source = self.source.model_copy(update={"file": name, "local": local, "sha256": None})
        return Place(source, self.folder, self.storage).data_file(unpack=False)

    def media_files(self, names: Sequence[str]) -> dict[str, Path]:
        """Those of the named files that are, or can be brought, at hand."""
        found: dict[str, Path] = {}
        prefix = f"{self.source.member.strip('/')}/" if self.source.member else ""
        for root in filter(Path.is_dir, self.local_copies()):
            for folder in dict.fromkeys([root / prefix, root]):
                paths = {name: folder / name for name in names if name not in found}
                found |= {name: path for name, path in paths.items() if path.is_file()}
        rest = [name for name in names if name not in found]
        if rest and (self._local_archive or archives.is_archive(file_name_in(self.url or ""))):
            members = self.members([prefix + name for name in rest])
            found |= {name: members[prefix + name] for name in rest if prefix + name in members}
        elif rest and self.url:
            found |= self.fetch_each({name: f"{self.url.rstrip('/')}/{quote(name)}" for name in rest})
        return found

    def fetch_each(self, urls: dict[str, str]) -> dict[str, Path]:
        """The files of those names whose URLs exist."""
        paths = {name: self.storage.download_path(url) for name, url in urls.items()}

        def fetch(name: str) -> None:
            try:
                self._fetch(urls[name], paths[name])
            except NotFound:
                log.debug("Not on the server: %s", urls[name])

        if self.storage.may_fetch:
            in_parallel(fetch, [name for name in urls if not paths[name].is_file()], "Fetching images")
        return {name: path for name, path in paths.items() if path.is_file()}

    @cached_property
    def _local_archive(self) -> Path | None:
        return next((p for p in self.local_copies() if p.is_file() and archives.is_archive(p.name)), None)

    def members(self, names: Iterable[str]) -> dict[str, Path]:
        local = self._local_archive
        identity = [file_state(local) if local else self.url, self.source.sha256]
        paths = {n: self.storage.cached("members", [identity, n]) / file_name_in(quote(n)) for n in names}
        missing = {name: path for name, path in paths.items() if not path.is_file()}
        if missing and local:
            archives.extract(self._verified(local), str(local), missing)
        elif (
            missing and self.url and (self.storage.may_fetch or self.storage.download_path(self.url).exists())
        ):
            self._extract_remote(self.url, missing)
        return {name: path for name, path in paths.items() if path.is_file()}

    def _extract_remote(self, url: str, targets: dict[str, Path]) -> None:
        # A checksum covers the whole archive, so it rules range reads out.
        by_ranges = archives.is_zip(file_name_in(url)) and not self.source.sha256
        if by_ranges and not self.storage.download_path(url).exists():
            try:
                return archives.extract(RemoteFile(self._remote(url)), url, targets)
            except NoRanges:
                log.info("%s cannot be read in parts, so all of it is fetched.", url)
            except DownloadError as error:
                raise DownloadError(f"{error}{self.advice()}") from error
        return archives.extract(self._download(), url, targets)

    def _download(self) -> Path:
        if self.url is None:
            raise self.absent()
        path = self.storage.download_path(self.url)
        if not path.is_file():
            if not self.storage.may_fetch:
                raise self.absent()
            log.info("Fetching %s", self.url)
            self._fetch(self.url, path)
        try:
            return self._verified(path)
        except UsageError:
            path.unlink()
            raise

    def _fetch(self, url: str, path: Path) -> None:
        try:
            download(self._remote(url), path)
        except DownloadError as error:
            raise type(error)(f"{error}{self.advice()}") from error

    def _remote(self, url: str) -> Remote:
        return hub_remote(url) if self.hub_id else Remote.at(url)

    def _verified(self, path: Path) -> Path:
        expected = self.source.sha256
        if expected and (actual := remembered_hash(path, self.storage.cache_dir / "hashes")) != expected:
            raise UsageError(f"{path} has the SHA-256 {actual}, but the task expects {expected}.")
        return path


def hub_remote(url: str) -> Remote:
    """Follows HF_ENDPOINT, and sends the user's token there and nowhere else."""
    from huggingface_hub import constants
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

    if constants.HF_HUB_OFFLINE:
        raise DownloadError(f"Cannot download {url}: HF_HUB_OFFLINE is set.")
    return Remote(constants.ENDPOINT + url.removeprefix("https://huggingface.co"), build_hf_headers())
