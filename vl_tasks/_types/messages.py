"""The turns of a conversation, whose parts are text, images and video."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

if TYPE_CHECKING:
    from PIL.Image import Image

Part = TypeVar("Part", covariant=True)
Role = Literal["system", "user", "assistant"]


@dataclass(frozen=True, slots=True)
class Message(Generic[Part]):
    """One turn of a conversation. A last turn of the assistant is a begun reply, which the model continues.

    In a `Request` its parts are texts, `Media` and `Clip`. In an `Input` they are texts, `LoadedImage` and
    `LoadedVideo`. Only the user's turns hold anything but text.
    """

    role: Role
    parts: tuple[Part, ...]

    @property
    def text(self) -> str:
        """Its texts, joined."""
        return "".join(part for part in self.parts if isinstance(part, str))


@dataclass(frozen=True, eq=False)
class LoadedImage:
    """An image of a conversation, decoded."""

    image: Image
    """RGB and upright. Other inputs share this object: do not change it."""
    key: str | None = field(default=None, kw_only=True)
    """A hash of the image, under which to reuse work on it."""
    preprocessed: Any = field(default=None, kw_only=True)
    """What `Model.preprocess_ahead` made of it."""


@dataclass(frozen=True, eq=False, kw_only=True)
class LoadedVideo:
    """The sampled frames of a video in a conversation."""

    frames: Sequence[Image]
    indices: Sequence[int]
    """The number of each frame in the file, from 0."""
    times: Sequence[float]
    """When each frame is shown, in seconds from the start of the file."""
    frame_count: int
    """Of the whole file."""
    duration: float
    """Of the whole file, in seconds."""
    key: str | None = None
    """A hash of the frames, under which to reuse work on them."""
