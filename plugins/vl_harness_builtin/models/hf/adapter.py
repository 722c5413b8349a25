"""What the adapters share: inference mode, feature reuse, likelihoods and decoding."""

import copy
import sys
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, ClassVar, Self

import torch
import transformers
from PIL.Image import Image
from transformers import (
    BaseImageProcessor,
    GenerationConfig,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
    ProcessorMixin,
)

from vl_harness_builtin.models.hf.chat_turns import content_of
from vl_harness_builtin.models.hf.checkpoint import Checkpoint
from vl_harness_builtin.models.hf.embedding_prompts import EmbeddingPrompt
from vl_harness_builtin.models.hf.fast_paths import FastPaths
from vl_harness_builtin.models.hf.finished_rows import OnDrop, can_drop_rows, dropping_finished_rows
from vl_harness_builtin.models.hf.loading import (
    network_options,
    quiet,
    reporting_failures,
    require_all_weights,
)
from vl_harness_builtin.models.hf.peft_adapter import with_peft_adapter
from vl_harness_builtin.models.hf.processors import find_processor
from vl_tasks.model import Encoders
from vl_tasks.types import Generation, Input, Settings

_FINISHED_ROWS = "dropping the answers that have ended from their batch"
_ROBERTA_TYPES = (
    "altclip_text_model",
    "bridgetower_text_model",
    "camembert",
    "mpnet",
    "roberta",
    "xlm-roberta",
)


class Adapter:
    """Runs one family of transformers models. A subclass has a method for each protocol of its family.

    Each such method takes a list of `Input`, and is called without gradients. It finds the loaded parts in
    `network`, `processor` and `tokenizer`.
    """

    auto_class: ClassVar[str]
    """The name in transformers of the class that loads the network."""
    processor_class: ClassVar[str] = "AutoProcessor"
    task_tokens: Sequence[str] = ()
    """For Florence-2: those that the model was tuned on, and that it is sent as written."""
    embedding_prompt: EmbeddingPrompt | None = None

    def __init__(self, network: PreTrainedModel, processor: ProcessorMixin) -> None:
        self.network, self.processor = network, processor
        self.tokenizer = getattr(processor, "tokenizer", processor)
        self.fast_paths = FastPaths()
        self._recent: dict[str | None, torch.Tensor] = {}
        _keep_freed_memory()

    @classmethod
    def from_checkpoint(
        cls,
        checkpoint: Checkpoint,
        device: str,
        dtype: str,
        image_options: Mapping[str, object],
        trust_remote_code: bool,
        attn_implementation: str | None,
        placement: Mapping[str, object],
    ) -> Self:
        """Loads the processor and the weights. `placement` is `device_map` and its companions, if any."""
        with reporting_failures(checkpoint), quiet():
            options = network_options(checkpoint, device, dtype, attn_implementation, placement)
            processor = find_processor(checkpoint, cls.load_processor, image_options, trust_remote_code)
            network = cls.load_network(checkpoint, trust_remote_code=trust_remote_code, **options)
            if checkpoint.peft:
                network = with_peft_adapter(network, checkpoint.peft, cls.peft_name)
        if device.startswith("mps"):
            _narrow_float64(network)
        return cls(network if "device_map" in options else network.to(device), processor)

    @classmethod
    def load_processor(cls, checkpoint: Checkpoint, location: str, **source: object) -> ProcessorMixin:
        """The processor for `checkpoint` that is kept at `location`."""
        return getattr(transformers, cls.processor_class).from_pretrained(location, **source)

    @classmethod
    def network_class(cls, checkpoint: Checkpoint) -> type[PreTrainedModel]:
        """The class whose `from_pretrained` loads the weights."""
        return getattr(transformers, cls.auto_class)

    @classmethod
    def load_network(cls, checkpoint: Checkpoint, **options: object) -> PreTrainedModel:
        """The network with the checkpoint's weights. A missing or misshapen one is refused."""
        network, report = cls.network_class(checkpoint).from_pretrained(
            checkpoint.location, revision=checkpoint.commit, **options
        )
        require_all_weights(checkpoint.location, network, report)
        return network

    @staticmethod
    def peft_name(network: PreTrainedModel, name: str) -> str | None:
        """The name in `network` of what a PEFT adapter calls `name`; `None` for a part that is not used."""
        return name

    @property
    def device(self) -> torch.device:
        """Where inputs go. Weights that are offloaded have no device, and their hooks fetch the inputs."""
        return torch.device("cpu") if self.network.device.type == "meta" else self.network.device

    @property
    def image_processor(self) -> BaseImageProcessor:
        """The part of the processor that prepares images."""
        return getattr(self.processor, "image_processor", self.processor)

    def preprocess(self, image: Image) -> object:
        """Work on one image that threads do ahead of its batch. It arrives as `Input.preprocessed`."""

    def pixels(self, image: Image | None) -> dict[str, torch.Tensor]:
        """The image as a batch of one. For a GPU it is in pinned memory, which is copied without waiting."""
        inputs = self.image_processor([image], return_tensors="pt")
        return {
            name: each.pin_memory() if self.device.type == "cuda" else each for name, each in inputs.items()
        }

    def pixel_batch(self, batch: Sequence[Input]) -> dict[str, torch.Tensor]:
        """The images of a batch, on the device."""
        parts = [self.on_device(item.preprocessed or self.pixels(item.image)) for item in batch]
        return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}

    def encoders(self) -> Encoders:
        """The network's parts for fine-tuning. A family with the protocol "trainable" overrides it."""
        raise NotImplementedError(f"{type(self).__name__} defines no encoders")

    def run(self, protocol: str, batch: Sequence[Input]) -> Any:
        """Answers a batch. Each module is left in the mode that it had, for the sake of a training loop."""
        training = [module for module in self.network.modules() if module.training]
        self.network.eval()
        try:
            with torch.no_grad():
                return self.fast_paths.run(lambda: getattr(self, protocol)(batch))
        finally:
            for module in training:
                module.training = True

    def on_device(self, values: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        """The tensors on the network's device, and those of floats in its dtype."""

        def moved(tensor: torch.Tensor) -> torch.Tensor:
            if tensor.dtype == torch.float64:  # which MPS does not have
                tensor = tensor.to(dtype)
            tensor = tensor.to(device, non_blocking=device.type == "cuda")
            return tensor.to(dtype) if tensor.is_floating_point() else tensor

        device, dtype = self.device, self.network.dtype
        return {name: moved(value) if torch.is_tensor(value) else value for name, value in values.items()}

    def once_per_image(
        self, batch: Sequence[Input], encode: Callable[[list[int]], Sequence[torch.Tensor]]
    ) -> list[torch.Tensor]:
        """Each item's image features. `encode` gets the position of one item for each new image.

        The engine keeps an image's requests in adjacent batches, so the last batch is all there is to keep.
        """
        positions = {item.image_key: index for index, item in enumerate(batch)}
        known = {key: self._recent[key] for key in positions if key in self._recent}
        if new := {key: index for key, index in positions.items() if key not in known}:
            known |= zip(new, encode(list(new.values())), strict=True)
        self._recent = known
        return [known[item.image_key] for item in batch]

    def decoding(self, settings: Settings, max_new_tokens: int, room: int | None) -> GenerationConfig:
        """The checkpoint's own settings, without sampling, under those of the request."""
        config = copy.deepcopy(self.network.generation_config)
        chosen = {"do_sample": False, "max_new_tokens": max_new_tokens, **settings}
        if room:
            chosen["max_new_tokens"] = min(chosen["max_new_tokens"], room)
        chosen |= {"num_return_sequences": 1, "return_dict_in_generate": False}
        for name, value in chosen.items():
            if name not in ("seed", "token_logprobs"):
                setattr(config, name, value)
        return config

    def generate_ids(self, config: GenerationConfig, **inputs: object) -> torch.Tensor:
        """The token ids that the network's `generate` returns."""
        with quiet():  # about the checkpoint's length and sampling settings, which are overridden on purpose
            return self.network.generate(**inputs, generation_config=config)

    @property
    def _most_tokens_in_a_batched_row(self) -> int:
        """Beyond this length, LongRoPE and dynamic RoPE give all rows the frequencies of the longest."""
        text = self.network.config.get_text_config()
        rope = getattr(text, "rope_parameters", None) or {}
        if rope.get("rope_type") == "longrope":
            return rope["original_max_position_embeddings"]
        return text.max_position_embeddings if rope.get("rope_type") == "dynamic" else sys.maxsize

    def _dropping_finished_rows(
        self, config: GenerationConfig, prompt_count: int, on_drop: OnDrop | None = None
    ) -> AbstractContextManager[None]:
        """Around one `generate_ids`, spares the network the answers that have ended."""
        if (
            prompt_count > 1
            and can_drop_rows(self.network, config)
            and self.fast_paths.allows(_FINISHED_ROWS)
        ):
            return dropping_finished_rows(self.network, config, prompt_count, on_drop)
        return nullcontext()

    def seeded_one_by_one(
        self, batch: Sequence[Input], generate: Callable[[list[Input]], list[Generation]]
    ) -> list[Generation]:
        """Sampling that depends on the seed and the request, and on no batch mate."""
        answers = []
        for item in batch:
            request = (content_of(item.messages),) if item.messages else (item.image_key, item.prompt)
            with self.seeded(zlib.crc32(repr((item.settings["seed"], *request)).encode())):
                answers += generate([item])
        return answers

    @contextmanager
    def seeded(self, seed: int) -> Iterator[None]:
        """Random numbers from this seed, with the caller's random state left as it was."""
        device = self.device
        with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type):
            torch.manual_seed(seed)
            yield


def _narrow_float64(network: PreTrainedModel) -> None:
    """MPS has no float64, in which OneFormer keeps a temperature whatever the dtype that it is loaded in."""
    for tensor in (*network.parameters(), *network.buffers()):
        if tensor.dtype == torch.float64:
            tensor.data = tensor.data.float()


def _keep_freed_memory() -> None:
    """Has glibc reuse the memory of activations, which it would give back and fault in again at every layer.

    It keeps up to twice the largest block that it has freed, counting blocks below 32 MiB (mallopt(3)).
    """
    bytes(31 * 2**20)


def padded(
    rows: Sequence[Sequence[int]], filler: int, device: torch.device
) -> tuple[torch.Tensor, torch.Tensor]:
    """Ids padded on the right, and their attention mask."""
    width = max(map(len, rows))
    ids = torch.tensor([[*row, *[filler] * (width - len(row))] for row in rows], device=device)
    return ids, torch.tensor([[1] * len(row) + [0] * (width - len(row)) for row in rows], device=device)


def log_probabilities(logits: torch.Tensor, token_ids: Sequence[int]) -> list[float]:
    """The log-probability of each token under the logits of its own position, computed in float32."""
    targets = torch.tensor(token_ids, device=logits.device, dtype=torch.long)
    return logits.float().log_softmax(-1).gather(1, targets[:, None])[:, 0].tolist()


def token_offsets(tokenizer: PreTrainedTokenizerBase, token_ids: Sequence[int]) -> list[int]:
    """Where each token starts in the decoded text. Prefixes are decoded, since a token can be half a character."""
    prefixes = [list(token_ids[:end]) for end in range(1, len(token_ids))]
    texts = tokenizer.batch_decode(prefixes, skip_special_tokens=False, clean_up_tokenization_spaces=False)
    return [0, *map(len, texts)][: len(token_ids)]


def likelihood(values: Sequence[float], item: Input) -> float:
    """A text's score from its tokens' log-probabilities: their mean, unless the task asks for the sum."""
    return sum(values) if item.settings.get("likelihood") == "sum" else sum(values) / len(values)


def text_length(text_config: PreTrainedConfig, tokenizer: PreTrainedTokenizerBase) -> int:
    """How many tokens a BERT-like encoder can read. RoBERTa's positions start after its padding id."""
    positions = text_config.max_position_embeddings
    if text_config.model_type in _ROBERTA_TYPES:
        positions -= text_config.pad_token_id + 1
    return min(positions, tokenizer.model_max_length)
