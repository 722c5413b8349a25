"""Loads the processor of a checkpoint: from itself, from its PEFT adapter, or from where the user says."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

import transformers
from transformers import BaseImageProcessor, PreTrainedConfig, PreTrainedTokenizerBase, ProcessorMixin

from vl_harness_builtin.models.hf.checkpoint import Checkpoint
from vl_tasks.errors import UsageError

_ADVICE = "Take it from another checkpoint with --model_args processor=NAME."
_SMALLEST_VOCABULARY = 10


@dataclass
class ProcessorParts:
    """Stands for a processor where transformers' own class cannot be loaded."""

    image_processor: BaseImageProcessor
    tokenizer: PreTrainedTokenizerBase

    @classmethod
    def load(cls, location: str, config: PreTrainedConfig | None = None, **source: object) -> Self:
        """Loads both parts. `config` picks the tokenizer's class if its files name none."""
        return cls(
            transformers.AutoImageProcessor.from_pretrained(location, **source),
            transformers.AutoTokenizer.from_pretrained(location, config=config, **source),
        )


def find_processor(
    checkpoint: Checkpoint,
    load: Callable[..., ProcessorMixin],
    image_options: Mapping[str, object],
    trust_remote_code: bool,
) -> ProcessorMixin:
    """The checkpoint's processor, with the user's image options. `load` is `Adapter.load_processor`."""
    images_from, words_from = checkpoint.image_source(), checkpoint.tokenizer_source()
    whole_from = checkpoint.processor_source()

    def source(place: Checkpoint) -> dict[str, object]:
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


def _with_tokenizer(processor: ProcessorMixin, location: str, source: Mapping[str, object]) -> ProcessorMixin:
    if isinstance(processor, PreTrainedTokenizerBase):
        return type(processor).from_pretrained(location, **source)
    if hasattr(processor, "tokenizer"):
        processor.tokenizer = type(processor.tokenizer).from_pretrained(location, **source)
    return processor


def _check_image_options(processor: ProcessorMixin, location: str, options: Mapping[str, object]) -> None:
    images = getattr(processor, "image_processor", processor)
    is_text_only = isinstance(images, PreTrainedTokenizerBase)
    accepted = getattr(getattr(images, "valid_kwargs", None), "__annotations__", {})
    for name in options:
        if is_text_only or not (name == "backend" or name in accepted or hasattr(images, name)):
            raise UsageError(f"--model_args: the processor of {location} has no option '{name}'.")


def _require_vocabulary(tokenizer: PreTrainedTokenizerBase, location: str) -> None:
    """Without its files, transformers makes a tokenizer of a few special tokens, and all texts look alike."""
    is_tokenizer = isinstance(tokenizer, PreTrainedTokenizerBase)
    if is_tokenizer and tokenizer.vocab_size < _SMALLEST_VOCABULARY:
        raise UsageError(f"{location} has no tokenizer. {_ADVICE}")
