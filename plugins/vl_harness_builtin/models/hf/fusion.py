"""Models that read an image and a text together, and classify the pair: ViLT, BridgeTower and BLIP."""

from collections import defaultdict
from collections.abc import Sequence

import torch
import transformers
from transformers import PreTrainedModel, ProcessorMixin

from vl_harness_builtin.models.hf.adapter import Adapter, text_length
from vl_harness_builtin.models.hf.checkpoint import Checkpoint
from vl_harness_builtin.models.hf.processors import ProcessorParts
from vl_tasks.errors import UsageError
from vl_tasks.types import Generation, Input, Score

_MATCHERS = {
    "blip": "BlipForImageTextRetrieval",
    "bridgetower": "BridgeTowerForImageAndTextRetrieval",
    "vilt": "ViltForImageAndTextRetrieval",
}


class _FusionEncoder(Adapter):
    preprocess = Adapter.pixels

    def logits(self, batch: Sequence[Input], texts: Sequence[str]) -> list[tuple[torch.Tensor, bool]]:
        """Each pair's logits, and whether its text was cut."""
        config = self.network.config
        length = text_length(getattr(config, "text_config", config), self.tokenizer)
        is_cut = [len(ids) > length for ids in self.tokenizer(list(texts), verbose=False).input_ids]
        pixels = [item.preprocessed or self.pixels(item.image) for item in batch]
        # Padding an image to a batch mate's size would change its logits.
        by_shape = defaultdict(list)
        for index, each in enumerate(pixels):
            by_shape[each["pixel_values"].shape].append(index)
        logits: dict[int, torch.Tensor] = {}
        for part in by_shape.values():
            images = {name: torch.cat([pixels[index][name] for index in part]) for name in pixels[0]}
            words = self.tokenizer(
                [texts[index] for index in part],
                padding=True,
                padding_side="right",
                truncation=True,
                max_length=length,
                return_token_type_ids=False,
                return_tensors="pt",
            )
            with self.seeded(0):  # ViLT shuffles an image's patches, which moves the last digits
                output = self.network(**self.on_device(images | dict(words)))
            values = output.itm_score if config.model_type == "blip" else output.logits
            logits |= zip(part, values.cpu().double(), strict=True)
        return [(logits[index], is_cut[index]) for index in range(len(batch))]


class Matcher(_FusionEncoder):
    """The adapter of models that say whether an image and a text match."""

    @classmethod
    def network_class(cls, checkpoint: Checkpoint) -> type[PreTrainedModel]:
        model_type = checkpoint.config["model_type"]
        if model_type not in _MATCHERS:
            raise UsageError(f"The family 'matcher' is for {', '.join(_MATCHERS)}, not for {model_type}.")
        return getattr(transformers, _MATCHERS[model_type])

    @classmethod
    def load_processor(cls, checkpoint: Checkpoint, location: str, **source: object) -> ProcessorMixin:
        if checkpoint.config["model_type"] != "bridgetower":
            return super().load_processor(checkpoint, location, **source)
        # Its released files name no class for the auto classes to go by. Nor do they state the size of the
        # crop, whose default fits only the base model.
        images = transformers.BridgeTowerImageProcessor.from_pretrained(location, **source)
        images.crop_size = images.size
        config = transformers.BridgeTowerConfig()
        return ProcessorParts(
            images, transformers.AutoTokenizer.from_pretrained(location, config=config, **source)
        )

    def score(self, batch: Sequence[Input]) -> list[Score]:
        """The log-odds of a match. Probabilities near 1 would round to ties."""
        scores = []
        for logits, is_cut in self.logits(batch, [item.text or "" for item in batch]):
            odds = logits[1] - logits[0] if len(logits) == 2 else logits[0]
            scores.append(Score(odds.item(), match_probability=odds.sigmoid().item(), truncated=is_cut))
        return scores


class AnswerClassifier(_FusionEncoder):
    """The adapter of ViLT for VQA, which chooses among fixed answers."""

    auto_class = "ViltForQuestionAnswering"

    def generate(self, batch: Sequence[Input]) -> list[Generation]:
        """The likeliest of the model's fixed answers."""
        answers = []
        for logits, is_cut in self.logits(batch, [item.prompt or "" for item in batch]):
            if logits.isnan().any():
                raise ArithmeticError("the model's logits hold NaN; try --model_args dtype=float32")
            answers.append(Generation(self.network.config.id2label[int(logits.argmax())], truncated=is_cut))
        return answers
