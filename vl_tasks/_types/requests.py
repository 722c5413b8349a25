"""What a kind asks for, and the form in which a model gets it."""

from __future__ import annotations

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, TypeVar

from vl_tasks._types.media import Media
from vl_tasks._types.messages import LoadedImage, LoadedVideo, Message
from vl_tasks._types.video import Clip

if TYPE_CHECKING:
    from PIL.Image import Image

T = TypeVar("T")
Settings = Mapping[str, Any]
Turn = Message[str | Media | Clip]
LoadedTurn = Message[str | LoadedImage | LoadedVideo]
_NO_SETTINGS: Settings = MappingProxyType({})


@dataclass(frozen=True, slots=True, eq=False)
class Request:
    """One thing to ask of a model, by one of its protocols.

    It is answered with a `Generation`, `Score` or `Embedding`, or for `detect` and `segment` with a `Parsed`.
    """

    protocol: str
    image: Media | None = field(default=None, kw_only=True)
    video: Clip | None = field(default=None, kw_only=True)
    prompt: str | None = field(default=None, kw_only=True)
    text: str | None = field(default=None, kw_only=True)
    settings: Settings = field(default_factory=lambda: _NO_SETTINGS, kw_only=True)
    messages: Sequence[Turn] = field(default=(), kw_only=True)
    """For `generate` and `score`: a conversation, in place of `image`, `video` and `prompt`. A lone user turn
    of one image and then a text becomes `image` and `prompt`, so that every model takes it."""

    def __post_init__(self) -> None:
        if not self.messages:
            return
        if self.image or self.video or self.prompt is not None:
            raise ValueError("a request with messages has no image, video or prompt beside them")
        if len(self.messages) > 1 or self.messages[0].role != "user":
            return
        match self.messages[0].parts:
            case (Media() as image,):
                self._set(image=image, messages=())
            case (Media() as image, str() as prompt):
                self._set(image=image, prompt=prompt, messages=())

    def _set(self, **values: object) -> None:
        for name, value in values.items():
            object.__setattr__(self, name, value)

    @property
    def media(self) -> Media | Clip | None:
        """Its `image` or its `video`."""
        return self.image or self.video

    @property
    def conversation(self) -> Sequence[Turn]:
        """Its `messages`, or else its image or video and its prompt as one user turn."""
        return self.messages or [Message("user", tuple(filter(None, (self.media, self.prompt))))]


Job = Generator[Sequence[Request], list[Any], T]
"""Yields rounds of requests, is sent each round's answers, and returns its result."""


@dataclass(frozen=True, kw_only=True)
class Input:
    """One item of a batch. All items of a batch have equal `settings`, and the same fields filled."""

    image: Image | None = None
    """RGB and upright. Items that share an image share this object: do not change it."""
    video: Sequence[Image] | None = None
    """The sampled frames, in place of `image`, for a model that `embeds` video."""
    image_key: str | None = None
    """A hash of the image or the frames, under which to reuse work on it."""
    preprocessed: Any = None
    """What `Model.preprocess_ahead` made of the image. `None` for the frame of a video."""
    prompt: str | None = None
    """What the model is asked; for `embed`, the instruction."""
    text: str | None = None
    """What is scored or embedded. In a conversation it is scored as the reply, after any begun one."""
    settings: Settings = field(default_factory=dict)
    messages: Sequence[LoadedTurn] = ()
    """A conversation, in place of `image` and `prompt`. Only a model that `accepts` something gets one."""

    @property
    def conversation(self) -> Sequence[LoadedTurn]:
        """Its `messages`, or else its image and its prompt as one user turn."""
        if self.messages:
            return self.messages
        parts: list[str | LoadedImage] = []
        if self.image is not None:
            parts.append(LoadedImage(self.image, key=self.image_key, preprocessed=self.preprocessed))
        if self.prompt:
            parts.append(self.prompt)
        return [Message("user", tuple(parts))]
