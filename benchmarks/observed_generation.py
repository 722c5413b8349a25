"""Runs a generating task on any device with answers of forced lengths, and counts the work that the network does."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field
from functools import wraps
from itertools import cycle, islice
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
import transformers

import vl_tasks


@dataclass
class Observed:
    """What one run did."""

    answers: list[str] = field(default_factory=list)
    rows_computed: int = 0
    """Summed over the steps. Each beam is a row."""
    rows_needed: int = 0
    decoder_seconds: float = 0
    """In `generate`; for an encoder-decoder, from the end of its encoder."""
    vision_passes: int = 0
    prepared_on_main_thread: int = 0
    prepared_ahead: int = 0


class ForcedLengths(transformers.LogitsProcessor):
    """Ends each prompt's answer after its own number of tokens, the end token included, and no sooner."""

    def __init__(self, lengths: Sequence[int], end_tokens: int | list[int], device: torch.device) -> None:
        self._lengths = torch.tensor(lengths, device=device)
        self._ends = torch.tensor(end_tokens, device=device).flatten()
        self._step = 0

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        self._step += 1
        is_due = (self._lengths <= self._step).repeat_interleave(len(scores) // len(self._lengths))
        # So far above or below the others that no beam prefers another length.
        scores[:, self._ends] = torch.where(is_due, 1e4, -torch.inf)[:, None]
        return scores


def observe(
    network: Any,
    processor: Any,
    task: Path,
    lengths: Sequence[int],
    *,
    drop: bool = True,
    batch_size: int = 32,
) -> Observed:
    """Evaluates Florence-2 or a chat model where it lies. The rows of each batch get the `lengths`, in turn.

    The task's `max_new_tokens` has to exceed them. With `drop=False`, finished rows stay in the batch.
    """
    seen = Observed()
    encoder_ends: list[float] = []
    stock_generate, stock_preprocess = network.generate, processor.image_processor.preprocess
    prepared_on: list[threading.Thread] = []

    def now() -> float:
        if network.device.type != "cpu":
            torch.accelerator.synchronize(network.device)
        return time.perf_counter()

    def generate(**inputs: Any) -> Any:
        config, own = inputs["generation_config"], list(islice(cycle(lengths), len(inputs["attention_mask"])))
        seen.rows_needed += sum(own) * (config.num_beams or 1)
        forced = ForcedLengths(own, config.eos_token_id, network.device)
        start = encoder_ends[-1] if encoder_ends else now()
        sequences = stock_generate(**inputs, logits_processor=transformers.LogitsProcessorList([forced]))
        seen.decoder_seconds += now() - start
        return sequences

    def preprocess(*images: Any, **options: Any) -> Any:
        prepared_on.append(threading.current_thread())
        return stock_preprocess(*images, **options)

    def count_rows(_: Any, inputs: tuple[torch.Tensor, ...]) -> None:
        seen.rows_computed += len(inputs[0])

    def counting(encode: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(encode)
        def counted(*pixels: Any, **options: Any) -> Any:
            seen.vision_passes += 1
            return encode(*pixels, **options)

        return counted

    owner = network if network.config.model_type in ("florence2", "kosmos-2") else network.base_model
    keeping = "vl_harness_builtin.models.hf.adapter.can_drop_rows"
    with ExitStack() as stack:
        stack.enter_context(nullcontext() if drop else patch(keeping, return_value=False))
        stack.enter_context(patch.object(network, "generate", generate))
        stack.enter_context(patch.object(processor.image_processor, "preprocess", preprocess))
        stack.enter_context(patch.object(owner, "get_image_features", counting(owner.get_image_features)))
        stack.enter_context(network.get_output_embeddings().register_forward_pre_hook(count_rows))
        if network.config.is_encoder_decoder:
            stack.enter_context(
                network.get_encoder().register_forward_hook(lambda *_: encoder_ends.append(now()))
            )
        results = vl_tasks.evaluate(network, task, model_args={"processor": processor}, batch_size=batch_size)
    [samples] = results["samples"].values()
    seen.answers = [line["output"] for line in samples]
    seen.prepared_on_main_thread = prepared_on.count(threading.current_thread())
    seen.prepared_ahead = len(prepared_on) - seen.prepared_on_main_thread
    return seen
