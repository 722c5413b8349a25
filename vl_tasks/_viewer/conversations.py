"""What the model was sent for a row, and what it wrote."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from vl_tasks._interfaces.rows import REPLY_START, SampleLine
from vl_tasks._results import side_files
from vl_tasks._results.record import TaskRecord
from vl_tasks._results.side_files import AS_IN_THE_SAMPLES, SavedFile, SavedRequest
from vl_tasks._types.media import Media
from vl_tasks._types.messages import Message
from vl_tasks._types.sample import Sample
from vl_tasks._types.video import Clip
from vl_tasks._viewer.files import SavedFiles
from vl_tasks._viewer.line_file import LineFile

Part = str | Media | Clip


@dataclass(frozen=True)
class Exchange:
    """One request."""

    turns: Sequence[Message[Part]]
    scored_text: str | None = None
    reply: str | float | None = None
    """Only where a row has several requests."""


@dataclass(frozen=True)
class Conversation:
    exchanges: Sequence[Exchange]
    is_exact: bool
    """If not, it is put together from the row's prompt and the task's keys."""


class SentRequests:
    """What `requests/TASK.jsonl` says, or else what follows from the samples."""

    def __init__(self, folder: Path, task: TaskRecord, files: SavedFiles) -> None:
        self._files = files
        self._task, self._path = task, side_files.path_of(folder, "requests", task.name)
        self._header = side_files.header_of(folder, "requests", task)

    @cached_property
    def _file(self) -> LineFile:
        return LineFile(self._path)

    def of(self, row: int, line: SampleLine, sample: Sample) -> Conversation | None:
        """`None` for a row that was no conversation, such as an image to embed."""
        prompt, saved = line["details"].get("prompt"), self._saved(row)
        texts = [prompt] if prompt and isinstance(prompt, str) else []
        if saved == AS_IN_THE_SAMPLES and self._header:
            image = sample.values.get(self._header["image_column"])
            return Conversation(
                [Exchange([Message("user", (*filter(None, [image]), *texts))])], is_exact=True
            )
        if isinstance(saved, list):
            return Conversation([self._exchange(request, sample) for request in saved], is_exact=True)
        if not texts:
            return None
        turns: list[Message[Part]] = [Message("user", (*sample.media, *texts))]
        if self._task.system:
            turns.insert(0, Message("system", (self._task.system,)))
        if start := line["details"].get(REPLY_START):
            turns.append(Message("assistant", (start,)))
        return Conversation([Exchange(turns)], is_exact=False)

    def _saved(self, row: int) -> list[SavedRequest] | str | None:
        if self._header is None:
            return None
        if self._header["all_plain"]:
            return AS_IN_THE_SAMPLES
        return self._file.value(row + 1) if len(self._file) == self._task.rows + 1 else None

    def _exchange(self, request: SavedRequest, sample: Sample) -> Exchange:
        assert self._header is not None
        turns = []
        for turn in request["turns"]:
            # An example's file can have the name of the row's own, so only the latter is looked for elsewhere.
            saved, own = (self._header["turns"][turn], []) if isinstance(turn, int) else (turn, sample.media)
            turns.append(Message(saved["role"], tuple(self._part(each, own) for each in saved["parts"])))
        return Exchange(turns, request.get("scored_text"), request.get("reply"))

    def _part(self, saved: str | SavedFile, own: Sequence[Media]) -> Part:
        if isinstance(saved, str):
            return saved
        media = self._files.at_hand(saved)
        if media.path is None:
            media = next((each for each in own if each.name == media.name), media)
        if "frames" not in saved:
            return media
        start, end = saved["window"]
        return Clip(media, saved["frames"], (start, end))
