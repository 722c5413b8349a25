"""What the adapters share: loading, inference mode, feature reuse, likelihoods and decoding."""

import copy
import logging
import sys
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import torch
import transformers

from vl_harness_builtin.hf.checkpoint import Checkpoint
from vl_tasks import Input, UsageError
from vl_tasks._errors import some


class Adapter:
    auto_class: ClassVar[str]
    processor_class: ClassVar[str] = "AutoProcessor"

    def __init__(self, network: Any, processor: Any) -> None:
        self.network, self.processor = network, processor
        self.tokenizer = getattr(processor, "tokenizer", processor)
        self._recent: dict[str | None, Any] = {}

    @classmethod
    def from_checkpoint(
        cls,
        checkpoint: Checkpoint,
        device: str,
        dtype: str,
        image_options: Mapping[str, Any],
        trust_remote_code: bool,
        attn_implementation: str | None,
        placement: Mapping[str, Any],
    ) -> Self:
        """`placement` is `device_map` and its companions, if the model is to be spread out."""
        source = {"revision": checkpoint.commit, "trust_remote_code": trust_remote_code}
        try:
            with _quiet():
                processor = getattr(transformers, cls.processor_class).from_pretrained(
                    checkpoint.location, **source
                )
                _configure_images(processor, checkpoint, source, image_options)
                network, report = getattr(transformers, cls.auto_class).from_pretrained(
                    checkpoint.location,
                    dtype=getattr(torch, dtype),
                    attn_implementation=attn_implementation,
                    output_loading_info=True,
                    **placement,
                    **source,
                )
        except (OSError, ValueError) as error:
            raise UsageError(f"Cannot load {checkpoint.location}: {error}") from error
        # transformers fills these in at random, and the model would still give plausible answers.
        if missing := sorted(report["missing_keys"]):
            raise UsageError(
                f"{checkpoint.location} lacks weights of {type(network).__name__}: {some(missing)}."
            )
        return cls(network if placement else network.to(device), processor)

    @property
    def device(self) -> Any:
        """Where inputs go. Weights that are offloaded have no device, and their hooks fetch the inputs."""
        return torch.device("cpu") if self.network.device.type == "meta" else self.network.device

    def preprocess(self, image: Any) -> Any:
        """Called from several threads."""

    def pixels(self, image: Any) -> dict[str, Any]:
        """A batch of one. For a GPU it is in pinned memory, from where it is copied without waiting."""
        inputs = self.processor.image_processor([image], return_tensors="pt")
        return {
            name: each.pin_memory() if self.device.type == "cuda" else each for name, each in inputs.items()
        }

    def pixel_batch(self, batch: Sequence[Input]) -> dict[str, Any]:
        parts = [self.on_device(item.preprocessed or self.pixels(item.image)) for item in batch]
        return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}

    def run(self, protocol: str, batch: Sequence[Input]) -> Any:
        """Leaves each module in the mode that it had, for the sake of a training loop."""
        training = [module for module in self.network.modules() if module.training]
        self.network.eval()
        try:
            with torch.no_grad():
                return getattr(self, protocol)(batch)
        finally:
            for module in training:
                module.training = True

    def on_device(self, values: Mapping[str, Any]) -> dict[str, Any]:
        def moved(tensor: Any) -> Any:
            tensor = tensor.to(device, non_blocking=device.type == "cuda")
            return tensor.to(dtype) if tensor.is_floating_point() else tensor

        device, dtype = self.device, self.network.dtype
        return {name: moved(value) if torch.is_tensor(value) else value for name, value in values.items()}

    def once_per_image(
        self, batch: Sequence[Input], encode: Callable[[list[int]], Sequence[Any]]
    ) -> list[Any]:
        """Each item's image features. `encode` gets the position of one item for each new image.

        The engine keeps an image's requests in adjacent batches, so the last batch is all there is to keep.
        """
        positions = {item.image_key: index for index, item in enumerate(batch)}
        known = {key: self._recent[key] for key in positions if key in self._recent}
        if new := {key: index for key, index in positions.items() if key not in known}:
            known |= zip(new, encode(list(new.values())), strict=True)
        self._recent = known
        return [known[item.image_key] for item in batch]

    def decoding(self, settings: Mapping[str, Any], max_new_tokens: int, room: int | None) -> Any:
        """The checkpoint's own settings, without sampling, under those of the request."""
        config = copy.deepcopy(self.network.generation_config)
        chosen = {"do_sample": False, "max_new_tokens": max_new_tokens, **settings}
        chosen["max_new_tokens"] = min(chosen["max_new_tokens"], room or chosen["max_new_tokens"])
        chosen |= {"num_return_sequences": 1, "return_dict_in_generate": False}
        for name, value in chosen.items():
            if name not in ("seed", "token_logprobs"):
                setattr(config, name, value)
        return config

    def generate_ids(self, config: Any, **inputs: Any) -> Any:
        with _quiet():  # about the checkpoint's length and sampling settings, which are overridden on purpose
            return self.network.generate(**inputs, generation_config=config)

    def seeded_one_by_one(
        self, batch: Sequence[Input], generate: Callable[[list[Input]], list[Any]]
    ) -> list[Any]:
        """Sampling that depends on the seed and the request, and on no batch mate."""
        answers = []
        for item in batch:
            device = self.device
            with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type):
                torch.manual_seed(
                    zlib.crc32(repr((item.settings["seed"], item.image_key, item.prompt)).encode())
                )
                answers += generate([item])
        return answers


def padded(rows: Sequence[Sequence[int]], filler: int, device: Any) -> tuple[Any, Any]:
    """Ids padded on the right, and their attention mask."""
    width = max(map(len, rows))
    ids = torch.tensor([[*row, *[filler] * (width - len(row))] for row in rows], device=device)
    return ids, torch.tensor([[1] * len(row) + [0] * (width - len(row)) for row in rows], device=device)


def log_probabilities(logits: Any, token_ids: Sequence[int]) -> list[float]:
    """Of each token under the logits of its own position, in float32 whatever the model's dtype."""
    targets = torch.tensor(token_ids, device=logits.device, dtype=torch.long)
    return logits.float().log_softmax(-1).gather(1, targets[:, None])[:, 0].tolist()


def token_offsets(tokenizer: Any, token_ids: Sequence[int]) -> list[int]:
    """Where each token starts in the decoded text. Prefixes are decoded, since a token can be half a character."""
    prefixes = [list(token_ids[:end]) for end in range(1, len(token_ids))]
    texts = tokenizer.batch_decode(prefixes, skip_special_tokens=False, clean_up_tokenization_spaces=False)
    return [0, *map(len, texts)][: len(token_ids)]


def likelihood(values: Sequence[float], item: Input) -> float:
    return sum(values) if item.settings.get("likelihood") == "sum" else sum(values) / len(values)


def _configure_images(
    processor: Any, checkpoint: Checkpoint, source: Mapping[str, Any], options: Mapping[str, Any]
) -> None:
    if not options:
        return
    images = getattr(processor, "image_processor", None)
    accepted = getattr(getattr(images, "valid_kwargs", None), "__annotations__", {})
    for name in options:
        if images is None or not (name == "backend" or name in accepted or hasattr(images, name)):
            raise UsageError(f"--model_args: the processor of {checkpoint.location} has no option '{name}'.")
    processor.image_processor = transformers.AutoImageProcessor.from_pretrained(
        checkpoint.location, **source, **options
    )


@contextmanager
def _quiet() -> Iterator[None]:
    if logging.getLogger("vl_tasks").isEnabledFor(logging.DEBUG):
        yield
        return
    level = transformers.logging.get_verbosity()
    hides_bars = not sys.stderr.isatty() and transformers.logging.is_progress_bar_enabled()
    transformers.logging.set_verbosity_error()
    if hides_bars:
        transformers.logging.disable_progress_bar()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(level)
        if hides_bars:
            transformers.logging.enable_progress_bar()
