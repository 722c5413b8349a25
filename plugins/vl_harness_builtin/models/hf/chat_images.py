"""Prepares a chat model's image once for all its prompts, and on another thread where it can.

The processor stays in charge: it decides what its image processor is asked, and writes the prompt from the reply.
"""

import copy
import threading
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import torch
from PIL.Image import Image
from transformers import BatchFeature, PreTrainedTokenizerBase, ProcessorMixin

# A photo that is cut into tiles can take 100 MB, and threads are some hundred images ahead.
_MOST_BYTES_AHEAD = 4 * 2**30


@dataclass(eq=False)
class PreparedImage:
    """What the image processor made of one image, and the options that it was given."""

    options: Mapping[str, object]
    result: BatchFeature

    @property
    def byte_count(self) -> int:
        """The memory that it holds."""
        return sum(each.nbytes for each in self.result.values() if torch.is_tensor(each))


@dataclass(frozen=True)
class NotPrepared:
    """Why a thread could not prepare an image. Its batch tries again, and so tells whose fault it is."""

    reason: str


class LastImageMemo:
    """Stands in for an image processor's `preprocess`, so that the prompts of one image share that work."""

    def __init__(self, preprocess: Callable[..., BatchFeature]) -> None:
        self._preprocess = preprocess
        self.key: str | None = None
        """Of the image that the next call is about."""
        self.prepared: PreparedImage | None = None
        """What a thread has made of that image."""
        self._last_call: tuple[str | None, Mapping[str, object]] = (None, {})
        self._last_result = BatchFeature()

    def __call__(self, *images: object, **options: object) -> BatchFeature:
        # The results are copies, since processors take entries out of them.
        if self.prepared and self.prepared.options == _without(options, "images", "return_tensors"):
            return BatchFeature(dict(self.prepared.result))
        call = self.key, _without(options, "images")
        if self.key is None or call != self._last_call:
            self._last_result = self._preprocess(*images, **options)
            self._last_call = call
        return BatchFeature(dict(self._last_result))


class ImagesAhead:
    """Prepares images on any number of threads at once."""

    def __init__(self) -> None:
        self._held: weakref.WeakSet[PreparedImage] = weakref.WeakSet()
        self._lock = threading.Lock()

    def prepare(
        self, processor: ProcessorMixin, prompt: str, image: Image, device: torch.device
    ) -> PreparedImage | None:
        """The image as the processor prepares it for such a prompt; `None` while too many wait for their turn."""
        with self._lock:
            if sum(each.byte_count for each in self._held) > _MOST_BYTES_AHEAD:
                return None
        images, options = _call_of_image_processor(processor, prompt, image)
        result = processor.image_processor.preprocess(*images, **options)
        if device.type == "cuda":  # pinned memory is copied without waiting
            # Not yet in the network's dtype: LLaVA's processor hands it to NumPy, which has no bfloat16.
            result.update({name: each.pin_memory() for name, each in result.items() if torch.is_tensor(each)})
        prepared = PreparedImage(_without(options, "images", "return_tensors"), result)
        with self._lock:
            self._held.add(prepared)
        return prepared


def with_preprocess(processor: ProcessorMixin, preprocess: Callable[..., BatchFeature]) -> ProcessorMixin:
    """A copy of the processor whose images go to this function."""
    changed = copy.copy(processor)
    changed.image_processor = copy.copy(processor.image_processor)
    changed.image_processor.preprocess = preprocess
    return changed


class _Reached(Exception):
    """Ends a processor's work where it turns to its image processor, and carries that call's arguments."""


class _TokenizerSettings:
    """A tokenizer that cannot be called. A call sets options on it, which would reach the main thread's texts."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase) -> None:
        self._wrapped = tokenizer

    def __getattr__(self, name: str) -> object:
        return getattr(self._wrapped, name)


def _call_of_image_processor(
    processor: ProcessorMixin, prompt: str, image: Image
) -> tuple[tuple[object, ...], dict[str, object]]:
    def stop(*images: object, **options: object) -> BatchFeature:
        raise _Reached(images, options)

    halting = with_preprocess(processor, stop)
    halting.tokenizer = _TokenizerSettings(processor.tokenizer)
    try:
        halting(text=[prompt], images=[image], return_tensors="pt")
    except _Reached as reached:
        images, options = reached.args
        return images, options
    raise LookupError("the processor does not call its image processor")


def _without(options: Mapping[str, object], *names: str) -> dict[str, object]:
    return {name: value for name, value in options.items() if name not in names}
