"""What the engine needs to know of a request: its key, its shape, its media and its size."""

from __future__ import annotations

from collections.abc import Sequence

from vl_tasks._base.errors import excerpt
from vl_tasks._base.files import hash_value
from vl_tasks._types.json import Json
from vl_tasks._types.media import Media
from vl_tasks._types.requests import Request, Turn
from vl_tasks._types.video import Clip


def key_of(request: Request) -> str:
    """A hash of its content, and part of the cache format. A field that is not set is left out."""
    content: dict[str, Json] = {"protocol": request.protocol}
    if request.image:
        content["image"] = request.image.key
    if request.video:
        content["video"] = request.video.key
    if request.prompt is not None:
        content["prompt"] = request.prompt
    if request.text is not None:
        content["text"] = request.text
    if request.settings:
        content["settings"] = dict(request.settings)
    if request.messages:
        content["messages"] = [[turn.role, [*map(_part_content, turn.parts)]] for turn in request.messages]
    return hash_value(content)


def _part_content(part: str | Media | Clip) -> Json:
    if isinstance(part, str):
        return part
    return {"video" if isinstance(part, Clip) else "image": part.key}


def shape_of(request: Request) -> str:
    """What requests have in common that can share a batch."""
    filled = (
        request.image is not None,
        request.video is not None,
        request.prompt is not None,
        request.text is not None,
        bool(request.messages),
    )
    return f"{request.protocol}{filled}{sorted(request.settings.items())}"


def media_in(request: Request) -> Sequence[Media | Clip]:
    """All of its images and clips, also those of earlier turns."""
    if request.messages:
        return [part for turn in request.messages for part in turn.parts if not isinstance(part, str)]
    return (media,) if (media := request.image or request.video) else ()


def question_of(request: Request) -> Turn:
    """Its last turn of the user."""
    turns = request.conversation
    return next((turn for turn in reversed(turns) if turn.role == "user"), turns[-1])


def own_media(request: Request) -> Sequence[Media | Clip]:
    """The images and clips that it asks about, without those of its examples."""
    if request.messages:
        return [part for part in question_of(request).parts if not isinstance(part, str)]
    return media_in(request)


def file_of(media: Media | Clip) -> Media:
    """The file that an image or a clip comes from."""
    return media.file if isinstance(media, Clip) else media


def prompt_of(request: Request) -> str | None:
    """The words of its question."""
    return question_of(request).text if request.messages else request.prompt


def length_of(request: Request) -> int:
    """The length of all its texts, in characters."""
    length = len(request.prompt or "") + len(request.text or "")
    return length + sum(len(turn.text) for turn in request.messages) if request.messages else length


def described(request: Request) -> str:
    """Its files and words, shortened for a message."""
    parts = [*(media.name for media in own_media(request)), prompt_of(request), request.text]
    return ", ".join(excerpt(part) for part in parts if part)
