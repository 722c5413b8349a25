"""Loads the processor of a checkpoint: from itself, from its PEFT adapter, or from where the user says."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import transformers

from vl_harness_builtin.models.hf.checkpoint import Checkpoint
from vl_tasks.errors import UsageError

_IMAGE_FILES = ("preprocessor_config.json", "processor_config.json")
_TOKENIZER_FILES = ("tokenizer_config.json", "tokenizer.json")
_ADVICE = "Take it from another checkpoint with --model_args processor=NAME."
_SMALLEST_VOCABULARY = 10


@dataclass
class ProcessorParts:
    """Stands for a processor where transformers' own class cannot be loaded."""

    image_processor: Any
    tokenizer: Any

    @classmethod
    def load(cls, location: str, config: Any = None, **source: Any) -> Self:
        """`config` picks the tokenizer's class if its files name none."""
        return cls(
            transformers.AutoImageProcessor.from_pretrained(location, **source),
            transformers.AutoTokenizer.from_pretrained(location, config=config, **source),
        )


def find_processor(
    checkpoint: Checkpoint,
    load: Callable[..., Any],
    image_options: Mapping[str, Any],
    trust_remote_code: bool,
) -> Any:
    """`load` is the family's `Adapter.load_processor`. An adapter's own files win over its base's."""
    images_from = words_from = checkpoint.processor or checkpoint
    if checkpoint.peft and not checkpoint.processor:
        if any(checkpoint.peft.file(name) for name in _IMAGE_FILES):
            images_from = checkpoint.peft
        if any(checkpoint.peft.file(name) for name in _TOKENIZER_FILES):
            words_from = checkpoint.peft
    whole_from = images_from if images_from is words_from else checkpoint

    def source(place: Checkpoint) -> dict[str, Any]:
        return {"revision": place.commit, "trust_remote_code": trust_remote_code}

    try:
        processor = load(checkpoint, whole_from.location, **source(whole_from))
    except OSError as error:
        raise UsageError(f"{whole_from.location} has no whole processor. {_ADVICE} ({error})") from error
    if words_from is not whole_from:
        processor = _with_tokenizer(processor, words_from.location, source(words_from))
    if image_options:
        _check_image_options(processor, images_from.location, image_options)
    if image_options or images_from is not whole_from:
        images = transformers.AutoImageProcessor.from_pretrained(
            images_from.location, **source(images_from), **image_options
        )
        if hasattr(processor, "image_processor"):
            processor.image_processor = images
        else:
            processor = images
    if whole_from is checkpoint.peft and getattr(processor, "chat_template", "") is None:
        settings, _ = type(processor).get_processor_dict(checkpoint.location, revision=checkpoint.commit)
        processor.chat_template = settings.get("chat_template")
    _require_vocabulary(getattr(processor, "tokenizer", processor), words_from.location)
    return processor


def _with_tokenizer(processor: Any, location: str, source: Mapping[str, Any]) -> Any:
    if isinstance(processor, transformers.PreTrainedTokenizerBase):
        return type(processor).from_pretrained(location, **source)
    if hasattr(processor, "tokenizer"):
        processor.tokenizer = type(processor.tokenizer).from_pretrained(location, **source)
    return processor


def _check_image_options(processor: Any, location: str, options: Mapping[str, Any]) -> None:
    images = getattr(processor, "image_processor", processor)
    is_text_only = isinstance(images, transformers.PreTrainedTokenizerBase)
    accepted = getattr(getattr(images, "valid_kwargs", None), "__annotations__", {})
    for name in options:
        if is_text_only or not (name == "backend" or name in accepted or hasattr(images, name)):
            raise UsageError(f"--model_args: the processor of {location} has no option '{name}'.")


def _require_vocabulary(tokenizer: Any, location: str) -> None:
    """Without its files, transformers makes a tokenizer of a few special tokens, and all texts look alike."""
    is_tokenizer = isinstance(tokenizer, transformers.PreTrainedTokenizerBase)
    if is_tokenizer and tokenizer.vocab_size < _SMALLEST_VOCABULARY:
        raise UsageError(f"{location} has no tokenizer. {_ADVICE}")
