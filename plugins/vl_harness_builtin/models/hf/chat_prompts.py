"""The half of a chat adapter that turns conversations into tokens and features."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from PIL.Image import Image
from transformers import BatchFeature, PreTrainedModel, ProcessorMixin

from vl_harness_builtin.models.hf import chat_features
from vl_harness_builtin.models.hf.adapter import Adapter
from vl_harness_builtin.models.hf.chat_features import Expansion, Features, RecentFeatures, Vision
from vl_harness_builtin.models.hf.chat_images import (
    ImagesAhead,
    LastImageMemo,
    NotPrepared,
    PreparedImage,
    with_preprocess,
)
from vl_harness_builtin.models.hf.chat_rows import PER_TOKEN, Row, padded_tokens
from vl_harness_builtin.models.hf.chat_turns import (
    Medium,
    Turn,
    before_question,
    media_in,
    modality_of,
    processor_arguments,
    template_messages,
)
from vl_tasks.errors import UsageError, excerpt
from vl_tasks.types import LoadedImage, LoadedVideo

_IMAGE_MEMO = "preparing an image once for all its prompts"
_AHEAD = "preparing images ahead of their batch"
_ONE_PASS = "encoding several images in one pass"
_FEATURES = "encoding an image once for all its prompts"
_EXPANSIONS = "preparing each image or video of a conversation on its own"


class ChatPrompts(Adapter):
    """Prepares the prompts of an image-text-to-text model, and encodes each image or video once."""

    auto_class = "AutoModelForImageTextToText"

    def __init__(self, network: PreTrainedModel, processor: ProcessorMixin) -> None:
        super().__init__(network, processor)
        self._images_ahead = ImagesAhead()
        self._waiting: dict[Features, Vision] = {}
        """The present batch's images and videos that the vision tower has yet to encode."""
        self._waiting_by_key: dict[str, Features] = {}

    def preprocess(self, image: Image) -> object:
        """The image as the processor prepares it, or why it is left to its batch."""
        is_wanted = self.fast_paths.is_open(_IMAGE_MEMO) and self.fast_paths.is_open(_AHEAD)
        if not is_wanted or self._type not in chat_features.BATCHED_TYPES:
            return None
        try:
            prompt = self._placeholder("image")
            return self._images_ahead.prepare(self.processor, prompt, image, self.device)
        except Exception as error:
            return NotPrepared(f"{type(error).__name__}: {error}")

    def prompt_text(self, turns: Sequence[Turn]) -> str:
        """The conversation as the processor takes it, up to where the model goes on writing.

        A last turn of the assistant is left open. Override this for a model that has no chat template.
        """
        has_begun = turns[-1].role == "assistant"
        if self._type == "paligemma":
            return "<image>" + "".join(turn.text for turn in turns)
        if self._type == "kosmos-2":
            return " ".join(turn.text for turn in turns)
        if not getattr(self.processor, "chat_template", None):
            raise UsageError(
                f"This {self._type} checkpoint has no chat template, so its prompt format is unknown."
            )
        return self.processor.apply_chat_template(
            template_messages(turns),
            add_generation_prompt=not has_begun,
            continue_final_message=has_begun,
            tokenize=False,
        )

    @property
    def _type(self) -> str:
        return self.network.config.model_type

    @cached_property
    def _recent_features(self) -> RecentFeatures:
        return RecentFeatures()

    def _rows(self, conversations: Sequence[Sequence[Turn]]) -> list[Row]:
        self._make_room(conversations)
        rows = [self._row(turns) for turns in conversations]
        self._encode_waiting()
        return rows

    def _make_room(self, conversations: Sequence[Sequence[Turn]]) -> None:
        self._waiting, self._waiting_by_key = {}, {}  # of a batch that failed
        self._recent_features.make_room(
            needed=dict.fromkeys(each.key for turns in conversations for each in media_in(turns)),
            examples=[each.key for turns in conversations for each in media_in(before_question(turns))],
        )

    def _row(self, turns: Sequence[Turn]) -> Row:
        self._check_turns(turns)
        prompt, media = self.prompt_text(turns), media_in(turns)
        if len(media) <= 1 and not any(isinstance(each, LoadedVideo) for each in media):
            return self._with_features(self._processed(turns, prompt, processor_arguments(media)))
        if self._reuses_features() and self.fast_paths.allows(_EXPANSIONS):
            return self._expanded(turns, prompt)
        return self._processed(turns, prompt, processor_arguments(media))

    def _check_turns(self, turns: Sequence[Turn]) -> None:
        media = media_in(turns)
        has_video = any(isinstance(each, LoadedVideo) for each in media)
        if has_video and getattr(self.processor, "video_processor", None) is None:
            raise UsageError(f"The processor of this {self._type} checkpoint takes no video.")
        for turn in turns:
            self._refuse_placeholders(turn.text)
        if len(turns) == len(media) == 1 and not has_video:
            return  # a lone prompt about an image may be written in the model's own format
        has_begun = turns[-1].role == "assistant"  # a begun reply may open one of the template's own blocks
        for turn in turns[:-1] if has_begun else turns:
            self._refuse_turn_marks(turn.text)

    def _refuse_turn_marks(self, text: str) -> None:
        for mark in self._turn_marks:
            if mark in text:
                raise UsageError(
                    f"Remove {mark} from {excerpt(text)}: the model would read it as part of its chat template."
                )

    @cached_property
    def _turn_marks(self) -> list[str]:
        """The special tokens that the chat template writes."""
        template = str(getattr(self.processor, "chat_template", ""))
        special = [token.content for token in self.tokenizer.added_tokens_decoder.values() if token.special]
        return [token for token in special if token in template or token == self.tokenizer.eos_token]

    def _refuse_placeholders(self, text: str) -> None:
        for placeholder in map(self._placeholder, ("image", "video")):
            if placeholder and placeholder in text:
                raise UsageError(f"Remove {placeholder} from {text!r}: the image or video is placed for you.")

    def _placeholder(self, modality: str) -> str:
        return str(getattr(self.processor, f"{modality}_token", None) or "")

    def _processed(self, turns: Sequence[Turn], prompt: str, arguments: Mapping[str, object]) -> Row:
        """The stock path: the processor gets the whole prompt, with all its pixels in `arguments`."""
        inputs = self._process(
            media_in(turns), text=[prompt], return_tensors="pt", **arguments, **self._framing(prompt)
        )
        inputs.pop("labels", None)
        tokens = {name: inputs.pop(name)[0].tolist() for name in PER_TOKEN if name in inputs}
        return Row(turns, prompt, tokens, inputs)

    def _process(self, media: Sequence[Medium], **arguments: object) -> dict[str, Any]:
        """One call of the processor, about these media. A lone image is not prepared a second time."""
        # Only these processors are known to ask once for each prompt.
        if self._type not in chat_features.BATCHED_TYPES or not self.fast_paths.allows(_IMAGE_MEMO):
            return dict(self.processor(**arguments))
        image = media[0] if len(media) == 1 and isinstance(media[0], LoadedImage) else None
        ahead = (
            image.preprocessed if image and image.preprocessed and self.fast_paths.allows(_AHEAD) else None
        )
        memo = self._remembering_processor.image_processor.preprocess
        memo.key = image.key if image else None
        memo.prepared = ahead if isinstance(ahead, PreparedImage) else None
        inputs = dict(self._remembering_processor(**arguments))
        if isinstance(ahead, NotPrepared):  # and yet there is nothing wrong with the image
            self.fast_paths.give_up(_AHEAD, ahead.reason)
        return inputs

    def _framing(self, prompt: str) -> dict[str, bool]:
        """The tokenizer's options, so that a start token that the template wrote is not added again."""
        start = self.tokenizer.bos_token
        return {"add_special_tokens": False} if start and prompt.startswith(start) else {}

    def _vision_on_device(self, inputs: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        vision = self.on_device({name: each for name, each in inputs.items() if name != "video_metadata"})
        if "second_per_grid_ts" in inputs:  # positions come from it, which half precision would move
            seconds = inputs["second_per_grid_ts"]
            vision["second_per_grid_ts"] = (seconds.float() if self.device.type == "mps" else seconds).to(
                self.device
            )
        return vision

    @cached_property
    def _remembering_processor(self) -> ProcessorMixin:
        """A copy of the processor that prepares an image once for all its prompts."""
        memo = LastImageMemo(
            lambda *images, **options: self.processor.image_processor.preprocess(*images, **options)
        )
        return with_preprocess(self.processor, memo)

    def _reuses_features(self) -> bool:
        """Whether an image goes through the vision tower once, and prompts through the rest in batches."""
        if self._type not in chat_features.BATCHED_TYPES:
            return False
        argument = chat_features.feature_argument(self.network)
        return self.fast_paths.allows(_FEATURES, needs=[(self.network.forward, argument)])

    def _with_features(self, row: Row) -> Row:
        """A row of at most one image, with features in place of its pixels where the network takes them."""
        if not self._reuses_features():
            return row
        features = [self._features(each, row.vision) for each in media_in(row.turns)]
        return replace(row, vision=chat_features.grids_of(features), features=features)

    def _known_features(self, medium: Medium) -> Features | None:
        if medium.key is None:
            return None
        return self._recent_features.get(medium.key) or self._waiting_by_key.get(medium.key)

    def _features(self, medium: Medium, vision: Vision) -> Features:
        """Those of a new image or video have no output until `_encode_waiting`."""
        features = self._known_features(medium)
        if features is None:
            features = chat_features.unencoded(vision, self._vision_on_device)
            self._waiting[features] = vision
            if medium.key is not None:
                self._waiting_by_key[medium.key] = features
        return features

    def _encode_waiting(self) -> None:
        """Runs the vision tower over the batch's new images and videos, in as few passes as it can."""
        groups = [[each] for each in self._waiting]
        if len(groups) > 1 and self.fast_paths.allows(_ONE_PASS):
            groups = list(chat_features.passes(self._waiting, self.device))
        for group in groups:
            visions = [self._vision_on_device(self._waiting.pop(each)) for each in group]
            chat_features.encode(self.network, group, visions)
        for key, features in self._waiting_by_key.items():
            self._recent_features.add(key, features)
        self._waiting_by_key = {}

    def _expanded(self, turns: Sequence[Turn], prompt: str) -> Row:
        """The row that the processor would make, put together from what it makes of each image or video alone."""
        media = media_in(turns)
        placeholders = [self._placeholder(modality_of(each)) for each in media]
        if re.findall("|".join(map(re.escape, set(placeholders))), prompt) != placeholders:
            raise UsageError(
                f"The chat template does not write each image and video once, in order: {excerpt(prompt, 300)}"
            )
        features, expansions = zip(*map(self._alone, media), strict=True)
        texts: dict[str, list[str]] = {"image": [], "video": []}
        for medium, expansion in zip(media, expansions, strict=True):
            texts[modality_of(medium)].append(expansion.text)
        expanded, _ = self.processor.get_text_with_replacements([prompt], texts["image"], texts["video"])
        fields = expansions[0].token_fields
        encoded = self.tokenizer(
            expanded, return_token_type_ids="token_type_ids" in fields, **self._framing(prompt)
        )
        if "mm_token_type_ids" in fields:
            encoded["mm_token_type_ids"] = self.processor.create_mm_token_type_ids(encoded["input_ids"])
        tokens = {name: list(encoded[name][0]) for name in fields}
        return Row(turns, prompt, tokens, chat_features.grids_of(features), features)

    def _alone(self, medium: Medium) -> tuple[Features, Expansion]:
        features = self._known_features(medium)
        if features is not None and features.expansion is not None:
            return features, features.expansion
        inputs = self._process(
            [medium],
            text=[self._placeholder(modality_of(medium))],
            return_text_replacement_offsets=True,
            **processor_arguments([medium]),
        )
        [[replaced]] = inputs.pop("text_replacement_offsets")
        inputs.pop("video_metadata", None)
        fields = [name for name in PER_TOKEN if name in inputs]
        vision = BatchFeature({name: inputs[name] for name in inputs if name not in fields}, tensor_type="pt")
        features = self._features(medium, vision)
        features.expansion = Expansion(replaced["replacement"], fields)
        return features, features.expansion

    def _collate(self, rows: Sequence[Row], on_the_left: bool) -> dict[str, torch.Tensor]:
        """The network's arguments for rows that have features or no media, or for one row with its pixels."""
        inputs = padded_tokens(rows, self.device, on_the_left)
        if rows[0].features is None:
            return inputs | self._vision_on_device(rows[0].vision)
        return inputs | chat_features.merge(
            self.network, [each for row in rows for each in row.features or ()]
        )
