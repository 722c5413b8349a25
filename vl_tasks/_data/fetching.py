"""Brings images and videos at hand. One that cannot be had does not stop the others."""

from __future__ import annotations

import fnmatch
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from vl_tasks._base.errors import UsageError, by_count, excerpt, first_few
from vl_tasks._base.progress import in_parallel
from vl_tasks._data.downloads import Download, NotTheFile
from vl_tasks._data.http import DownloadError, NotFound, Unreadable
from vl_tasks._data.sources import DataFolders, Location, NotDownloaded, is_file
from vl_tasks._data.urls import host_of, is_in_bucket, is_url, url_under
from vl_tasks._types.media import SKIP_ADVICE, Media
from vl_tasks._types.video import decode

SKIP_MISSING_ADVICE = " To score only the rows whose media are at hand, pass --skip_missing."
_LONGEST_NAME_SHOWN = 300
_SOURCES_SHOWN = 6

Roots = Sequence[tuple[str, Location]]


class MediaNotFetched(DownloadError):
    """Some of a task's images or videos could not be fetched."""


class MediaRefused(MediaNotFetched, NotDownloaded):
    """Media that trying again would not bring: the hosts lack them, gate them or hold damaged ones."""


class _NoMember(NotFound):
    """An archive was read, and lacks the file."""


@dataclass(frozen=True)
class Failure:
    """Why a host did not give one file."""

    url: str
    error: DownloadError
    place: Location | None
    """None for a file that a row names by its URL."""

    @property
    def is_unreadable(self) -> bool:
        return isinstance(self.error, NotTheFile) and not (self.place and self.place.is_archive)


def fetch_media(wanted: Sequence[Media], roots: Roots) -> dict[Media, Failure]:
    """Sets the path of each that can be had. Returns why a host did not give the others, if it was asked."""
    data_folders = roots[0][1].data_folders
    by_url = [media for media in wanted if is_url(media.name)]
    if data_folders.data_dir:
        for media in by_url:
            if is_file(copy := _local_copy_of(media.name, data_folders)):
                media.path = copy
    failures = _fetch_each({media: media.name for media in by_url if media.path is None}, data_folders, None)
    by_name = [media for media in wanted if not is_url(media.name)]
    for pattern, place in roots:
        served = [
            media for media in by_name if media.path is None and fnmatch.fnmatchcase(media.name, pattern)
        ]
        failures = _fetch_from(place, served) | failures
    return {media: failures[media] for media in wanted if media in failures and media.path is None}


def _local_copy_of(url: str, data_folders: DataFolders) -> Path:
    """Where `--data_dir` would hold the file. Its name keeps the query, which may be all that tells two apart."""
    name = url.split("://", 1)[1].partition("/")[2]
    folder = (data_folders.data_dir or Path("DIR")) / host_of(url)
    return folder / (name if is_in_bucket(url) else unquote(name))


def _fetch_from(place: Location, wanted: Sequence[Media]) -> dict[Media, Failure]:
    for media, path in zip(wanted, place.loose_files(media.name for media in wanted), strict=True):
        media.path = path
    rest = [media for media in wanted if media.path_text is None]
    if rest and place.volumes != [place]:
        return _extract_from_volumes(place, rest)
    if rest and place.is_archive:
        return _extract(place, rest)
    if rest and place.url:
        urls = {media: url_under(place.url, media.name) for media in rest}
        return _fetch_each(urls, place.data_folders, place)
    return {}


def _extract_from_volumes(place: Location, wanted: Sequence[Media]) -> dict[Media, Failure]:
    """Asks the archives of a series in turn, and none for a file that the cache holds from any of them."""
    volumes = [volume for volume in place.volumes if volume.is_archive]
    for volume in volumes:
        names = {media: place.member_prefix + media.name for media in wanted if media.path is None}
        paths = volume.member_paths(names.values())
        if cached := [media for media, name in names.items() if paths[name].is_file()]:
            _extract(volume, cached)
    failures: dict[Media, Failure] = {}
    for volume in volumes:
        if rest := [media for media in wanted if media.path is None]:
            failed = _extract(volume, rest)
            # An archive that could not be read says more than one that lacks the file.
            failures |= {
                media: each for media, each in failed.items() if not isinstance(each.error, _NoMember)
            }
    if not (place.is_fetched and place.data_folders.may_fetch):
        return {}
    in_none = Failure(place.label, _NoMember(f"none of {unquote(place.label)} has such a member."), place)
    return {media: failures.get(media, in_none) for media in wanted if media.path is None}


def _extract(place: Location, wanted: Sequence[Media]) -> dict[Media, Failure]:
    names = {media: place.member_prefix + media.name for media in wanted}
    error: DownloadError = _NoMember(f"{place.label} has no such member.")
    try:
        found = place.members(names.values())
    except DownloadError as failure:
        error = failure
        found = {name: path for name, path in place.member_paths(names.values()).items() if path.is_file()}
    for media, name in names.items():
        media.path = found.get(name)
    if not (place.is_fetched and place.data_folders.may_fetch):
        return {}
    return {media: Failure(place.label, error, place) for media in wanted if media.path is None}


def _fetch_each(
    urls: Mapping[Media, str], data_folders: DataFolders, place: Location | None
) -> dict[Media, Failure]:
    via_hub = bool(place and place.hub_id)
    downloads = {
        media: Download(url, data_folders, via_hub=via_hub, is_media=True) for media, url in urls.items()
    }
    failures: dict[Media, Failure] = {}

    def fetch(media: Media) -> None:
        download = downloads[media]
        try:
            download.read(lambda path: _check(media, path))
            download.mark_as_checked()
        except DownloadError as error:
            failures[media] = Failure(download.url, error, place)

    unchecked = [media for media, download in downloads.items() if not download.is_checked]
    if not data_folders.may_fetch:
        unchecked = [media for media in unchecked if downloads[media].path.is_file()]
    in_parallel(fetch, unchecked, "Fetching images")
    for media, download in downloads.items():
        if media not in failures and (path := download.path).is_file():
            media.path = path
            download.record_commits()
    return failures


def _check(media: Media, path: Path) -> None:
    try:
        decode(Media(media.name, path, media.first_row, is_video=media.is_video), every_frame=False)
    except UsageError as error:
        raise Unreadable(str(error).removesuffix(SKIP_ADVICE)) from error


def can_be_fetched(media: Media, roots: Roots) -> bool:
    """Whether a run would ask some host for it."""
    places = (place for pattern, place in roots if fnmatch.fnmatchcase(media.name, pattern))
    return is_url(media.name) or any(place.is_fetched for place in places)


def missing_media(missing: Sequence[Media], roots: Roots) -> NotDownloaded:
    """The error for files that no host was asked for."""
    first = missing[0]
    places = [place for pattern, place in roots if fnmatch.fnmatchcase(first.name, pattern)]
    where = f" in {places[0].label}.{places[0].advice()}" if places and not is_url(first.name) else "."
    return NotDownloaded(f"{_first_of(missing)}{where}{_others(missing)}{SKIP_MISSING_ADVICE}")


def not_fetched(failures: Mapping[Media, Failure], total: int, data_folders: DataFolders) -> MediaNotFetched:
    """The error that names each source's host, with a count, an example and the place for a local copy."""
    by_source: dict[tuple[str, Location | None], list[Media]] = defaultdict(list)
    for media, failure in failures.items():
        by_source[host_of(failure.url), failure.place].append(media)
    parts = []
    for (host, place), lacking in list(by_source.items())[:_SOURCES_SHOWN]:
        failure = failures[lacking[0]]
        parts.append(
            f"{host} did not give {len(lacking):,} of {total:,} {by_count(total, 'file', 'files')}. "
            f"{_first_of(lacking)}: {failure.error}"
            f"{_others(lacking)}{place.advice() if place else _advice_for(failure.url, data_folders)}"
        )
    if hidden := [host for host, _ in by_source][_SOURCES_SHOWN:]:
        parts.append(f"With those of {first_few(hidden)}, {len(failures):,} files are missing.")
    has_unreadable = any(failure.is_unreadable for failure in failures.values())
    message = " ".join(parts) + (SKIP_ADVICE if has_unreadable else "") + SKIP_MISSING_ADVICE
    is_final = all(isinstance(failure.error, NotFound | UsageError) for failure in failures.values())
    return MediaRefused(message) if is_final else MediaNotFetched(message)


def _advice_for(url: str, data_folders: DataFolders) -> str:
    flag = "" if data_folders.data_dir else " and pass --data_dir DIR"
    return f" To use a local copy, put it at {_local_copy_of(url, data_folders)}{flag}."


def _shown(media: Media) -> str:
    is_long = len(media.name) > _LONGEST_NAME_SHOWN
    return excerpt(media.name).lstrip("'") if is_long else media.name


def _first_of(missing: Sequence[Media]) -> str:
    first = missing[0]
    return f"{first.first_row}: the {'video' if first.is_video else 'image'} '{_shown(first)}' is missing"


def _others(missing: Sequence[Media]) -> str:
    return f" Also missing: {first_few([_shown(media) for media in missing[1:]], 3)}." if missing[1:] else ""
