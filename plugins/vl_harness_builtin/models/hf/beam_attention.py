"""Lets the beams of a BART decoder share the keys and values of their prompt.

Stock beam search projects a copy for each beam and reorders all copies at every step. With Florence-2's 577 image
tokens, that is most of the cost of decoding.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import torch

from vl_harness_builtin.models.hf.finished_rows import compacted


@contextmanager
def shared_cross_attention(
    decoder: torch.nn.Module, states: torch.Tensor, mask: torch.Tensor
) -> Iterator[Callable[[torch.Tensor], None]]:
    """While it lasts, the decoder attends to these encoder states, whatever it is passed.

    It gives a function that keeps only the prompts at some places, for when the others leave the batch.
    """
    modules = [layer.encoder_attn for layer in decoder.layers]
    has_hooks = any("forward" in vars(module) for module in modules)  # accelerate's, in a spread-out model
    if has_hooks:
        modules = []

    def keep(places: torch.Tensor) -> None:
        for module in modules:
            shared = (compacted(each, places) for each in module.forward.args[1:])
            module.forward = partial(_attend, module, *shared)

    try:
        for module in modules:
            keys, values = (_by_head(module, project(states)) for project in (module.k_proj, module.v_proj))
            own_mask = mask[:, None, None] != 0  # a copy, since `keep` writes to it
            module.forward = partial(_attend, module, keys, values, own_mask)
        yield keep
    finally:
        for module in modules:
            vars(module).pop("forward", None)


def _by_head(module: torch.nn.Module, vectors: torch.Tensor) -> torch.Tensor:
    return vectors.unflatten(-1, (-1, module.head_dim)).transpose(1, 2).contiguous()


def _attend(
    module: torch.nn.Module,
    keys: torch.Tensor,
    values: torch.Tensor,
    mask: torch.Tensor,
    hidden_states: torch.Tensor,
    **_: object,
) -> tuple[torch.Tensor, None]:
    # A prompt's beams are adjacent rows, and no query depends on another, so they can pass for one sequence.
    queries = _by_head(module, module.q_proj(hidden_states).reshape(len(keys), -1, hidden_states.shape[-1]))
    attended = torch.nn.functional.scaled_dot_product_attention(
        queries, keys, values, mask, scale=module.scaling
    )
    return module.out_proj(attended.transpose(1, 2).reshape(hidden_states.shape)), None
