"""The media of a row: which frames of a video are shown, and the choice of one image, several, or a video."""

from collections.abc import Sequence
from typing import ClassVar, Self

from pydantic import (
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from vl_tasks.kind import Column, Kind
from vl_tasks.types import Clip, Media, Sample

MEDIA_COLUMNS = {
    "image": Column(is_image=True, required=False, one_of="media"),
    "images": Column(is_image=True, is_list=True, required=False, one_of="media"),
    "video": Column(is_video=True, required=False, one_of="media"),
}


class VideoOptions(Kind.Options):
    """How many frames of a video are shown, and between which times in seconds."""

    frames: PositiveInt = 8
    start: NonNegativeFloat = 0
    end: PositiveFloat | None = None

    @model_validator(mode="after")
    def _window_is_not_empty(self) -> Self:
        if self.end is not None and self.end <= self.start:
            raise ValueError("'end' has to come after 'start'")
        return self

    def clip(self, video: Media) -> Clip:
        """The frames of this video that the task shows."""
        return Clip(video, self.frames, (self.start, self.end))


class MediaOptions(VideoOptions):
    """The keys of a kind with `MEDIA_COLUMNS`."""

    recorded_only_if_set: ClassVar[Sequence[str]] = ("frames", "start", "end")
    """Stored runs may lack these keys, and `compare` would take that for another protocol."""

    @model_serializer(mode="wrap")
    def _without_unset_keys(self, dump: SerializerFunctionWrapHandler) -> dict[str, object]:
        usual = {name: type(self).model_fields[name].default for name in self.recorded_only_if_set}
        return {key: value for key, value in dump(self).items() if key not in usual or value != usual[key]}

    def media_of(self, sample: Sample) -> list[Media | Clip | None]:
        """The row's images in their places, or its video. A column that only a prompt uses holds no media."""
        found: list[Media | Clip | None] = []
        for name in MEDIA_COLUMNS:
            value = sample.values.get(name)
            if isinstance(value, Media):
                found.append(self.clip(value) if value.is_video else value)
            elif isinstance(value, tuple):
                found += value
        return found


def filled_media_columns(sample: Sample) -> list[str]:
    """Which of `MEDIA_COLUMNS` hold an image or a video in this row."""
    filled = []
    for name in MEDIA_COLUMNS:
        value = sample.values.get(name)
        if value and (isinstance(value, Media) or (isinstance(value, tuple) and any(value))):
            filled.append(name)
    return filled
