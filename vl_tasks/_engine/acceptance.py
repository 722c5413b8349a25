"""Refuses a request that holds what the model declares that it does not take."""

from collections.abc import Iterable, Iterator, Sequence

from vl_tasks._base.errors import UsageError
from vl_tasks._engine.keys import described, media_in, prompt_of
from vl_tasks._interfaces.model import CONVERSATION_FEATURES, Model
from vl_tasks._types.media import Media
from vl_tasks._types.requests import Request, Turn
from vl_tasks._types.video import Clip


def check_request(request: Request, model: Model) -> None:
    """Raises `UsageError` with the reason if the model does not take this request. It loads nothing."""
    if request.protocol == "embed" and request.text is not None and not model.takes_text:
        raise UsageError("it takes no text.")
    if request.messages and (lacking := lacking_words(_features_of(request.messages), model)):
        raise UsageError(f"it does not take {lacking}, as in {described(request)}.")
    if model.required_frame_count is not None:
        for clip in media_in(request):
            if isinstance(clip, Clip) and clip.frames != model.required_frame_count:
                raise UsageError(
                    f"it takes clips of {model.required_frame_count} frames, not {clip.frames}. "
                    f"Pass --task_args frames={model.required_frame_count}."
                )
    model.check(request.protocol, prompt_of(request), request.settings)


def accepts(model: Model, feature: str) -> bool:
    """Whether the model declares this feature of conversations."""
    # A plugin from before conversations may mean something else by this name.
    return isinstance(model.accepts, tuple | list | set | frozenset) and feature in model.accepts


def lacking_words(features: Iterable[str], model: Model) -> str:
    """Those of the features that the model does not accept, in words."""
    lacking = [feature for feature in features if not accepts(model, feature)]
    if not model.uses_images and "no_image" in lacking:
        lacking.remove("no_image")
    return " or ".join(CONVERSATION_FEATURES[feature] for feature in lacking)


def _features_of(turns: Sequence[Turn]) -> Iterator[str]:
    parts = [part for turn in turns for part in turn.parts]
    asked = [turn for turn in turns if turn.role == "user"]
    if any(all(isinstance(part, str) for part in turn.parts) for turn in asked):
        yield "no_image"
    if sum(isinstance(part, Media) for part in parts) > 1:
        yield "several_images"
    if any(map(_has_placed_media, asked)):
        yield "placed_images"
    if any(isinstance(part, Clip) for part in parts):
        yield "video"
    if any(turn.role == "system" for turn in turns):
        yield "system"
    if len(asked) > 1:
        yield "earlier_turns"
    if turns[-1].role == "assistant":
        yield "reply_start"


def _has_placed_media(turn: Turn) -> bool:
    """Whether anything follows its first text."""
    return any(isinstance(part, str) for part in turn.parts[:-1])
