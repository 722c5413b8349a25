"""Takes the rows that have finished out of the network's batch, while stock `generate` goes on with the search.

`generate` keeps its whole batch, and with it every rule of the search. Only the network and its cache see fewer
rows. A finished row is handed another row's logits, which cannot change its answer any more.

transformers' own continuous batching does not serve here. It has no beams and no encoder, and a request is a list of
token ids, with no place for an image's features or for M-RoPE's positions.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from transformers import Cache, GenerationConfig, PreTrainedModel, StoppingCriteriaList
from transformers.modeling_outputs import BaseModelOutput
from transformers.utils import ModelOutput

OnDrop = Callable[[torch.Tensor], None]
"""Is told which prompts stay, in their new order, by their places among those that the network had until now."""

_PER_ROW = (
    "input_ids",
    "attention_mask",
    "position_ids",
    "token_type_ids",
    "mm_token_type_ids",
    "decoder_input_ids",
    "decoder_attention_mask",
)
# A drop copies the cache, and so waits until no more than this share of the network's rows is still needed.
_SHARE_TO_DROP_AT = 7 / 8


def can_drop_rows(network: PreTrainedModel, config: GenerationConfig) -> bool:
    """Whether the search is greedy or by beams, with one pass for each step and a cache that can shrink."""
    return (
        config.get_generation_mode() in ("greedy_search", "beam_search")
        and config.guidance_scale in (None, 1)
        and config.eos_token_id is not None
        and config.use_cache is not False
        and config.cache_implementation in (None, "dynamic", "hybrid")  # `generate` takes all for the same
        and _has_independent_rows(network)
    )


def _has_independent_rows(network: PreTrainedModel) -> bool:
    """Whether all that a row carries from one step to the next is in its part of an ordinary cache."""
    if hasattr(network, "_reorder_cache"):
        return False
    text = network.config.get_text_config()
    # LongRoPE chooses its frequencies by the longest row, so the keys in the cache might no longer fit them.
    return (getattr(text, "rope_parameters", None) or {}).get("rope_type") != "longrope"


@contextmanager
def dropping_finished_rows(
    network: PreTrainedModel, config: GenerationConfig, prompt_count: int, on_drop: OnDrop | None = None
) -> Iterator[None]:
    """For one call of the network's `generate`, on so many prompts."""
    if network.config.model_type == "kosmos-2":  # which leaves the search to this part
        network = network.text_model
    batch = _ShrinkingBatch(prompt_count, config.num_beams or 1, on_drop)
    watchers = _beam_watchers(network, batch) if batch.beams > 1 else _greedy_watchers(network, batch)
    with ExitStack() as stack:
        stack.enter_context(network.register_forward_pre_hook(batch.narrow_inputs, with_kwargs=True))
        stack.enter_context(network.register_forward_hook(batch.widen_logits))
        for name, watcher in watchers.items():
            setattr(network, name, watcher)
            stack.callback(delattr, network, name)
        yield


class _ShrinkingBatch:
    """The prompts that the network still computes. Each has a row for each of its beams, side by side."""

    def __init__(self, prompt_count: int, beams: int, on_drop: OnDrop | None) -> None:
        self.beams, self._on_drop = beams, on_drop
        self._row_count = prompt_count * beams
        self._prompts = list(range(prompt_count))
        self._is_finished: torch.Tensor | None = None
        """By prompt of the whole batch."""
        self._rows: torch.Tensor | None = None
        """Which rows of the whole batch the network has. `None` until some are dropped."""
        self._places = torch.empty(0)
        """By row of the whole batch, its place in the network's. That of a dropped row is 0."""
        self._encoded: BaseModelOutput | None = None

    def note(self, is_finished: torch.Tensor) -> None:
        """Takes the search's verdict on each prompt after a step."""
        self._is_finished = is_finished if self._is_finished is None else self._is_finished | is_finished

    def narrow_inputs(
        self, _: torch.nn.Module, positional: tuple[object, ...], inputs: dict[str, Any]
    ) -> tuple[tuple[object, ...], dict[str, Any]]:
        """Before a pass: drops what has finished, and leaves the inputs of the rows that stay."""
        if staying := self._staying():
            self._keep(staying, inputs)
        if self._rows is None:
            return positional, inputs
        narrowed = {
            # The rows are the last dimension but one: M-RoPE's positions have their axes before it.
            name: tensor.index_select(-2, self._rows.to(tensor.device))
            for name in _PER_ROW
            if (tensor := inputs.get(name)) is not None and tensor.shape[-2] == self._row_count
        }
        if self._encoded is not None:
            narrowed["encoder_outputs"] = self._encoded
        return positional, inputs | narrowed

    def widen_logits(self, _: torch.nn.Module, __: object, output: ModelOutput) -> None:
        """After a pass: gives the search logits for its whole batch."""
        if self._rows is not None:
            output.logits = output.logits.index_select(0, self._places.to(output.logits.device))

    def reorder_cache(self, cache: Cache, parents: torch.Tensor) -> Cache:
        """Gives each beam the cache of the one that it continues. `parents` are rows of the whole batch."""
        cache.reorder_cache(parents if self._rows is None else self._places[parents[self._rows]])
        return cache

    def _staying(self) -> list[int]:
        """The places of the prompts to keep, in their new order, or none if the batch is to stay as it is."""
        if self._is_finished is None:
            return []
        is_finished = self._is_finished.tolist()  # on CUDA, `generate` has just waited for the device anyway
        staying = [place for place, prompt in enumerate(self._prompts) if not is_finished[prompt]]
        if len(staying) > _SHARE_TO_DROP_AT * len(self._prompts):
            return []
        # The last prompts fill the gaps, so that the others need not move.
        last = (place for place in staying if place >= len(staying))
        return [place if place in staying else next(last) for place in range(len(staying))]

    def _keep(self, staying: list[int], inputs: dict[str, Any]) -> None:
        assert self._is_finished is not None
        device = self._is_finished.device

        def rows_of(prompts: list[int]) -> torch.Tensor:
            rows = [prompt * self.beams + beam for prompt in prompts for beam in range(self.beams)]
            return torch.tensor(rows, device=device)

        staying_rows = rows_of(staying)
        inputs["cache"].reorder_cache(staying_rows)
        if self._on_drop:
            self._on_drop(torch.tensor(staying, device=device))
        self._prompts = [self._prompts[place] for place in staying]
        self._rows = rows_of(self._prompts)
        self._places = self._rows.new_zeros(self._row_count)
        self._places[self._rows] = torch.arange(len(self._rows), device=device)
        # The encoder's states are the same at every step, and too large to copy at each.
        if self._encoded is not None:
            self._encoded = BaseModelOutput(compacted(self._encoded[0], staying_rows))
        elif "encoder_outputs" in inputs:
            states = inputs["encoder_outputs"][0]
            self._encoded = BaseModelOutput(states[self._rows.to(states.device)])


def compacted(tensor: torch.Tensor, places: torch.Tensor) -> torch.Tensor:
    """`tensor[places]`, in the tensor's own memory. Only the rows that change their place are copied."""
    places = places.to(tensor.device)
    changed = places != torch.arange(len(places), device=tensor.device)
    front = tensor[: len(places)]
    front[changed] = tensor[places[changed]]
    return front


def _greedy_watchers(network: PreTrainedModel, batch: _ShrinkingBatch) -> dict[str, Callable[..., object]]:
    """Stand-ins for the network's methods, by name, that tell the batch what greedy search has finished."""
    stock_criteria = network._get_stopping_criteria

    class Watched(StoppingCriteriaList):
        def __call__(self, *arguments: object, **options: object) -> torch.Tensor:
            is_finished = super().__call__(*arguments, **options)
            batch.note(is_finished)
            return is_finished

    return {"_get_stopping_criteria": lambda *given, **named: Watched(stock_criteria(*given, **named))}


def _beam_watchers(network: PreTrainedModel, batch: _ShrinkingBatch) -> dict[str, Callable[..., object]]:
    """The same for beam search, which also reorders the cache."""
    stock_goes_on = network._beam_search_has_unfinished_sequences

    def goes_on(
        can_improve: torch.Tensor, has_ended: torch.Tensor, stops: torch.Tensor, early_stopping: bool | str
    ) -> torch.Tensor:
        # In these two cases the search admits no further answer to a prompt.
        is_finished = ~can_improve[:, 0]
        batch.note(is_finished | has_ended.all(-1) if early_stopping is True else is_finished)
        return stock_goes_on(can_improve, has_ended, stops, early_stopping)

    return {"_beam_search_has_unfinished_sequences": goes_on, "_reorder_cache": batch.reorder_cache}
