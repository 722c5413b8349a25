"""A conversation's turns, and the forms in which a processor takes their texts, images and videos."""

from collections.abc import Hashable, Sequence

from transformers.video_utils import VideoMetadata

from vl_tasks.types import Input, LoadedImage, LoadedVideo, Message

Medium = LoadedImage | LoadedVideo
Turn = Message[str | Medium]


def turns_of(item: Input) -> Sequence[Turn]:
    """Its conversation. An image without a prompt gets an empty text, after which templates may write a space."""
    if item.messages or item.prompt:
        return item.conversation
    return [Message("user", (*item.conversation[0].parts, ""))]


def media_in(turns: Sequence[Turn]) -> list[Medium]:
    """The images and videos, in order."""
    return [part for turn in turns for part in turn.parts if not isinstance(part, str)]


def before_question(turns: Sequence[Turn]) -> Sequence[Turn]:
    """The system turn and the examples: all that comes before the user's last turn."""
    asked = [index for index, turn in enumerate(turns) if turn.role == "user"]
    return turns[: max(asked, default=0)]


def content_of(turns: Sequence[Turn]) -> Hashable:
    """A value that is equal for the same words about the same images and videos."""
    return tuple(
        (turn.role, *(part if isinstance(part, str) else (part.key,) for part in turn.parts))
        for turn in turns
    )


def ready_for_text(turns: Sequence[Turn]) -> Sequence[Turn]:
    """The turns that come before a scored text. A begun reply leaves its last spaces to the text's first token."""
    if turns[-1].role != "assistant":
        return turns
    return [*turns[:-1], Message("assistant", (turns[-1].text.rstrip(" "),))]


def with_reply(turns: Sequence[Turn], text: str) -> list[Turn]:
    """The turns with a text as the reply. A space parts it from a begun reply, as in the examples."""
    if turns[-1].role != "assistant":
        return [*turns, Message("assistant", (text,))]
    begun = turns[-1].text
    gap = "" if begun[-1:].isspace() else " "
    return [*turns[:-1], Message("assistant", (begun + gap + text,))]


def template_messages(turns: Sequence[Turn]) -> list[dict[str, object]]:
    """The turns as a chat template takes them."""
    return [{"role": turn.role, "content": [*map(_template_part, turn.parts)]} for turn in turns]


def _template_part(part: str | Medium) -> dict[str, str]:
    return {"type": "text", "text": part} if isinstance(part, str) else {"type": modality_of(part)}


def modality_of(medium: Medium) -> str:
    """The word by which templates and processors name it."""
    return "image" if isinstance(medium, LoadedImage) else "video"


def processor_arguments(media: Sequence[Medium]) -> dict[str, object]:
    """One conversation's images and videos as a processor takes them. The frames are sampled already."""
    images = [each.image for each in media if isinstance(each, LoadedImage)]
    videos = [each for each in media if isinstance(each, LoadedVideo)]
    arguments: dict[str, object] = {}
    if images:
        arguments["images"] = images if len(images) == 1 else [images]
    if videos:
        arguments["videos"] = [[list(video.frames) for video in videos]]
        arguments["video_metadata"] = [_metadata(video) for video in videos]
        arguments["do_sample_frames"] = False
    return arguments


def _metadata(video: LoadedVideo) -> VideoMetadata:
    # Rounded, or the frame at a whole second could come out a hair before it, and be written a second early.
    rate = round(video.frame_count / video.duration, 6) if video.duration else None
    width, height = video.frames[0].size
    return VideoMetadata(
        total_num_frames=_frames_sampled_from(video),
        fps=rate,
        duration=video.duration,
        frames_indices=list(video.indices),
        width=width,
        height=height,
    )


def _frames_sampled_from(video: LoadedVideo) -> int:
    """The file's frames, or those of the part that is shown: Qwen2.5-VL divides them to get the time between two."""
    first, last, count = video.indices[0], video.indices[-1], len(video.indices)
    if first == last:
        return video.frame_count
    step = (last - first) / (count - 1)
    reaches_both_ends = max(first, video.frame_count - 1 - last) <= step + 1
    return video.frame_count if reaches_both_ends else round(step * count)
