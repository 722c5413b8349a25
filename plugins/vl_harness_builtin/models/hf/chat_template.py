"""What a checkpoint's chat template can carry, found by trying it. It imports neither torch nor transformers."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from vl_harness_builtin.models.hf.checkpoint import Checkpoint
from vl_tasks.errors import UsageError, log

TYPES_WITHOUT_TURNS = ("paligemma", "kosmos-2")
# Their configs name no video token, since each frame is read as an image.
_FRAMES_AS_IMAGES = ("internvl", "smolvlm")
_GENERATION_TAG = re.compile(r"(\{%[-+]?\s*)(end)?generation\b")

_IMAGE, _VIDEO = "image", "video"
_FIRST, _SECOND, _THIRD = "First words", "Second words", "Third words"
_Turn = tuple[str, Sequence[str]]
"""A role and its parts, each of which is `_IMAGE`, `_VIDEO` or a text."""


def accepted_by_checkpoint(checkpoint: Checkpoint) -> frozenset[str]:
    """The `Model.accepts` of a checkpoint, from its files."""
    model_type = checkpoint.config["model_type"]
    has_video_token = any(checkpoint.config.get(key) for key in ("video_token_id", "video_token_index"))
    template = _template_in(checkpoint.processor_source()) or _template_in(checkpoint.processor or checkpoint)
    return _accepted(template, model_type, has_video_token or model_type in _FRAMES_AS_IMAGES)


def accepted_by_processor(processor: object, model_type: str) -> frozenset[str]:
    """The `Model.accepts` of a model in memory."""
    reads_video = getattr(processor, "video_processor", None) is not None
    return _accepted(getattr(processor, "chat_template", None), model_type, reads_video)


def tokenizer_has_template(checkpoint: Checkpoint) -> bool:
    """Whether a text-only checkpoint has a chat template."""
    return bool(_template_in(checkpoint.processor or checkpoint, names=("tokenizer_config.json",)))


def _template_in(
    source: Checkpoint, names: Sequence[str] = ("processor_config.json", "chat_template.json")
) -> object:
    """From the first of the files in which transformers looks."""
    for name in names:
        if path := source.file(name):
            try:
                template = json.loads(path.read_bytes()).get("chat_template")
            except ValueError as error:
                raise UsageError(f"--model: {source.location} has no readable {name}: {error}") from error
            if template:
                return template
    path = source.file("chat_template.jinja")
    return path.read_text(encoding="utf-8") if path else None


def _accepted(template: object, model_type: str, reads_video: bool) -> frozenset[str]:
    if isinstance(template, Mapping):
        template = template.get("default")
    if not isinstance(template, str) or model_type in TYPES_WITHOUT_TURNS:
        return frozenset()
    try:
        features = set(_Trials(template).features())
    except TemplateError as error:
        log.warning("The chat template cannot be read (%s), so the model is given no conversations.", error)
        return frozenset()
    if model_type == "smolvlm":  # its processor has a template of its own for video
        features.add("video")
    if not reads_video:
        features.discard("video")
    return frozenset(features)


class _Trials:
    """Renders small conversations as transformers would, and looks for each of their parts in the result."""

    def __init__(self, template: str) -> None:
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        # transformers' own tag only marks the assistant's words for training.
        source = _GENERATION_TAG.sub(lambda tag: tag[1] + ("endif" if tag[2] else "if true"), template)
        self._template = environment.from_string(source)

    def features(self) -> Iterator[str]:
        question = ("user", [_IMAGE, _SECOND])
        trials: dict[str, list[_Turn]] = {
            "no_image": [("user", [_FIRST])],
            "several_images": [("user", [_IMAGE, _IMAGE, _FIRST])],
            "video": [("user", [_VIDEO, _FIRST])],
            "system": [("system", [_FIRST]), question],
            "earlier_turns": [("user", [_IMAGE, _FIRST]), ("assistant", [_THIRD]), question],
            "reply_start": [question, ("assistant", [_THIRD])],
        }
        yield from (feature for feature, turns in trials.items() if self._carries(turns))
        if self._keeps_places():
            yield "placed_images"

    def _carries(self, turns: Sequence[_Turn]) -> bool:
        """Whether each text is written, and each image or video makes a difference."""
        whole = self._rendered(turns)
        if "'type'" in whole:  # a template for plain strings has printed the list of parts
            return False
        for index, (role, parts) in enumerate(turns):
            for place, part in enumerate(parts):
                if part in (_IMAGE, _VIDEO):
                    without = (role, [*parts[:place], *parts[place + 1 :]])
                    is_written = whole != self._rendered([*turns[:index], without, *turns[index + 1 :]])
                else:
                    is_written = part in whole
                if not is_written:
                    return False
        return True

    def _keeps_places(self) -> bool:
        """Whether an image stays between two texts. LLaVA's templates move all images to the front."""
        placed, plain = [("user", [_FIRST, _IMAGE, _SECOND])], [("user", [_FIRST, _SECOND])]
        between = [
            self._rendered(each).partition(_FIRST)[2].partition(_SECOND)[0] for each in (placed, plain)
        ]
        return self._carries(placed) and between[0] != between[1]

    def _rendered(self, turns: Sequence[_Turn]) -> str:
        """Nothing, if the template rejects the turns."""
        messages = [{"role": role, "content": [*map(_content, parts)]} for role, parts in turns]
        try:
            return self._template.render(
                messages=messages,
                add_generation_prompt=turns[-1][0] != "assistant",
                raise_exception=_reject,
                strftime_now=datetime.now().strftime,
                **{f"{name}_token": f"<{name}>" for name in ("bos", "eos", "pad", "unk", "image", "video")},
            )
        except Exception as error:  # a template may raise anything at a turn that it does not expect
            log.debug("The chat template rejects %s: %s", turns, error)
            return ""


def _content(part: str) -> dict[str, str]:
    return {"type": part} if part in (_IMAGE, _VIDEO) else {"type": "text", "text": part}


def _reject(reason: str) -> NoReturn:
    raise TemplateError(reason)
