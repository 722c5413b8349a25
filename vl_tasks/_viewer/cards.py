"""One row of one or two runs, in the form that the templates show."""

from __future__ import annotations

import json
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from vl_tasks._base.errors import UsageError
from vl_tasks._interfaces.rows import CUT_OFF, SampleLine
from vl_tasks._interfaces.views import Picture
from vl_tasks._results.gallery import field_text
from vl_tasks._results.pictures import Photo, photo, shortened, with_regions
from vl_tasks._types import reasoning
from vl_tasks._types.media import Media, MediaList
from vl_tasks._types.video import Clip
from vl_tasks._viewer.conversations import Conversation
from vl_tasks._viewer.library import OpenTask
from vl_tasks._viewer.photos import Photos
from vl_tasks._viewer.selection import Selection
from vl_tasks._viewer.verdicts import TOLERANCE

_SIDE_OF_A_SMALL_PHOTO = 480
_MOST_HITS = 50


@dataclass(frozen=True)
class Size:
    """How much of a row is shown."""

    side: int
    pictures: int
    regions: int
    characters: int
    patience: float = 0.3
    """How many seconds a page waits for a dataset that has to be read again."""


IN_A_LIST = Size(side=_SIDE_OF_A_SMALL_PHOTO, pictures=2, regions=30, characters=240)
ALONE = Size(side=1600, pictures=32, regions=500, characters=20_000)


@dataclass(frozen=True)
class Reply:
    """A text of the model, whole, and split where its reasoning ends."""

    reasoning: str
    answer: str

    @classmethod
    def of(cls, text: str, is_all_reasoning: bool = False) -> Reply:
        start = None if is_all_reasoning else reasoning.answer_start(text)
        return cls(text, "") if start is None else cls(text[:start], text[start:])


class Side:
    """What one run made of a row."""

    def __init__(self, cards: Cards, letter: str, task: OpenTask, row: int, score: float) -> None:
        self.letter, self.task, self.row = letter, task, row
        self._photos, self._size = cards.photos, cards.size
        self.line: SampleLine = task.index.line(row)
        self.scene = task.scenes.of(self.line, cards.deadline)
        self.score = None if math.isnan(score) else score
        self.verdict = cards.selection.scale.verdict(score) if cards.selection.scale else None
        self.has_regions = any(each.true or each.predicted for each in self.scene.pictures)

    @property
    def inputs(self) -> list[tuple[str, str]]:
        """Without the files that are pictured."""
        hidden = set(self.task.scenes.size_columns)
        if self.photos and not self.scene.lacks_files:
            pictured = {each.media for each in self.scene.pictures}
            for name, value in self.scene.sample.values.items():
                files = (
                    [value] if isinstance(value, Media) else value if isinstance(value, MediaList) else None
                )
                if files and pictured.issuperset(filter(None, files)):
                    hidden.add(name)
        return self._texts({name: each for name, each in self.line["inputs"].items() if name not in hidden})

    @property
    def fields(self) -> list[tuple[str, str]]:
        return self._texts(self.scene.fields)

    def _texts(self, values: Mapping[str, object]) -> list[tuple[str, str]]:
        length = self._size.characters
        return [(str(name), field_text(each, length)) for name, each in values.items() if each is not None]

    @cached_property
    def photos(self) -> list[Photo]:
        """Where the files are gone, the report's small copies stand in, if it has this row."""
        scene = self.scene
        if (scene.lacks_files or not scene.pictures or not scene.are_pictures_whole) and not scene.is_pending:
            example = self.task.scenes.examples.get(str(self.line["id"]))
            if example and example["pictures"]:
                return example["pictures"][: self._size.pictures]
        return list(map(self._photo, scene.pictures[: self._size.pictures]))

    def _photo(self, picture: Picture) -> Photo:
        """Without its file, the regions are drawn on an empty frame of the size that the run noted."""
        media, side = picture.media, self._size.side
        drawn = Photo(uri="", size=(0, 0), name=media.name[:200])
        if picture.true or picture.predicted:
            noted = self.line["details"].get("image_size")
            drawn["size"] = (noted[0], noted[1]) if noted else (0, 0)
            if media.is_video:
                drawn = photo(media, side) or drawn
            elif (size := _size_of(media)) and (
                len(self.scene.sample.media) > 1 or noted in (None, list(size))
            ):
                drawn["uri"], drawn["size"] = self._photos.offer(media, side) or "", size
        else:
            drawn["uri"] = self._photos.offer(media, side) or ""
        try:
            return with_regions(drawn, picture, side, self._size.regions)
        except Exception as error:  # a plugin's regions may hold anything
            self.scene.problems.append(f"Some regions cannot be drawn: {error}.")
            return drawn

    def small_photo(self, source: Media | Clip) -> str | None:
        return self._photos.offer(source, _SIDE_OF_A_SMALL_PHOTO)

    @property
    def conversation(self) -> Conversation | None:
        return self.task.requests.of(self.row, self.line, self.scene.sample)

    @property
    def replies(self) -> list[Reply]:
        """The output, if it is a text or several."""
        output = self.line["output"]
        if isinstance(output, str):
            return [Reply.of(output, bool(self.line["details"].get(CUT_OFF)))]
        are_texts = isinstance(output, list) and all(isinstance(each, str) for each in output)
        return list(map(Reply.of, output)) if are_texts else []

    def as_json(self, value: object) -> str:
        return shortened(json.dumps(value, ensure_ascii=False), self._size.characters)

    def searches(self) -> Iterator[tuple[str, list[tuple[str, str | None]]]]:
        """Each query, and the text and the photo of what was found for it."""
        with suppress(KeyError, TypeError):  # a plugin may mean something else by this detail
            for search in self.line["details"].get("top_hits", ())[:_MOST_HITS]:
                yield field_text(search["query"]), list(map(self._hit, search["hits"][:_MOST_HITS]))

    def _hit(self, hit: Mapping[str, str]) -> tuple[str, str | None]:
        uri = self.small_photo(self.task.scenes.media_named(hit["file"])) if "file" in hit else None
        return field_text(hit.get("text") or ("" if uri else hit.get("file", ""))), uri


def _size_of(media: Media) -> tuple[int, int] | None:
    with suppress(UsageError):
        return media.size if media.path else None
    return None


@dataclass(frozen=True)
class Card:
    """A row in run A, and in run B if that has it."""

    sides: Sequence[Side]
    flip: str | None

    @property
    def id(self) -> str:
        return str(self.sides[0].line["id"])

    @property
    def shares_photos(self) -> bool:
        """Photos stand once, unless each run has something of its own on them."""
        return len(self.sides) == 1 or not any(side.has_regions for side in self.sides)


class Cards:
    """Makes the cards of one page."""

    def __init__(self, selection: Selection, photos: Photos, size: Size) -> None:
        self.selection, self.photos, self.size = selection, photos, size
        self.deadline = time.monotonic() + size.patience

    def of(self, row: int) -> Card:
        selection = self.selection
        runs = zip("AB", selection.sides, selection.rows_by_side, selection.scores, strict=False)
        sides = [
            Side(self, letter, task, int(rows[row]), float(scores[row]))
            for letter, task, rows, scores in runs
            if rows[row] >= 0
        ]
        gain = selection.gains[row]
        return Card(sides, "better" if gain > TOLERANCE else "worse" if gain < -TOLERANCE else None)
