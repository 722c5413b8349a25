"""A torch module that a training loop lends for an evaluation, and gets back as it was."""

from __future__ import annotations

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, TypeGuard

from vl_tasks._base.errors import UsageError

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module


def is_network(candidate: object) -> TypeGuard[Module]:
    """Whether it is a torch module. Asking does not import torch."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(candidate, torch.nn.Module)


def unwrapped(model: object) -> object:
    """The module inside any `DataParallel`, `DistributedDataParallel` and `torch.compile`, or else the object."""
    if not is_network(model):
        return model
    from torch import nn

    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return unwrapped(model.module)
    compiled = dict(model.named_children()).get("_orig_mod")
    return model if compiled is None else unwrapped(compiled)


def require_whole_weights(network: Module) -> None:
    """Refuses a sharded network. Each pass through it needs every process, and an evaluation's shares differ."""
    marks = ("device_mesh", "_fsdp_flattened", "_is_flat_param", "ds_id")
    if any(hasattr(parameter, mark) for parameter in network.parameters() for mark in marks):
        raise UsageError(
            "The model's weights are sharded over processes, as by FSDP or ZeRO-3, so it cannot be evaluated in "
            "memory. Save checkpoints, and evaluate them with `vl-harness sweep`."
        )


def device_of(network: Module) -> str | None:
    """Where its first weights are, unless they are all offloaded."""
    return next((str(each.device) for each in network.parameters() if not each.is_meta), None)


@contextmanager
def in_eval_mode(network: Module) -> Iterator[None]:
    """Puts a torch module into eval mode, and afterwards each of its parts into the mode that it had."""
    modes = [(module, module.training) for module in network.modules()]
    try:
        network.eval()
        yield
    finally:
        # Parents first, and through `train`, in which some layers merge or split their weights.
        for module, was_training in modes:
            if module.training != was_training:
                module.train(was_training)


@contextmanager
def borrowed(network: Module) -> Iterator[None]:
    """In eval mode and not compiled. What an evaluation could leave behind in it is undone."""
    import torch

    gradients = [(parameter, parameter.requires_grad) for parameter in network.parameters()]
    # Some networks note a tensor about their latest input, and use it for the next.
    notes = [
        (module, name, value)
        for module in network.modules()
        for name, value in vars(module).items()
        if value is None or torch.is_tensor(value)
    ]
    try:
        with ExitStack() as stack:
            # New shapes would use up the recompilations that a compiled part is allowed, and slow the training.
            if "torch._dynamo" in sys.modules:
                stack.enter_context(torch.compiler.set_stance("force_eager"))
            stack.enter_context(in_eval_mode(network))
            yield
    finally:
        for parameter, requires_grad in gradients:
            if parameter.requires_grad != requires_grad:
                parameter.requires_grad_(requires_grad)
        for module, name, value in notes:
            if name in vars(module):
                vars(module)[name] = value


@contextmanager
def with_statistics_of_first(
    network: Module, gather: Callable[[list[Tensor]], list[list[Tensor]]]
) -> Iterator[None]:
    """Batch norm's statistics differ from process to process. A checkpoint has the first's, so all use those."""
    names = ("running_mean", "running_var")
    buffers = [buffer for name, buffer in network.named_buffers() if name.rpartition(".")[2] in names]
    own = [buffer.data for buffer in buffers]
    try:
        for buffer, first in zip(buffers, gather([each.cpu() for each in own])[0], strict=True):
            buffer.data = first.to(buffer.device)
        yield
    finally:
        for buffer, values in zip(buffers, own, strict=True):
            buffer.data = values


@contextmanager
def keeping_random_states(device: str) -> Iterator[None]:
    """Restores the generators of Python, NumPy and torch, also those of all devices of this one's type."""
    import numpy

    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(numpy.random.set_state, numpy.random.get_state())
        if torch := sys.modules.get("torch"):
            device_type = device.partition(":")[0]
            count = 0 if device_type == "cpu" else torch.get_device_module(device_type).device_count()
            stack.enter_context(torch.random.fork_rng(range(count), device_type=device_type))
        yield


def autocast_dtypes() -> dict[str, str]:
    """The type that the caller's `torch.autocast` rounds to, for each type of device on which it is on."""
    if not (torch := sys.modules.get("torch")):
        return {}
    enabled = filter(torch.is_autocast_enabled, ("cpu", "cuda", "mps", "xpu"))
    return {device_type: str(torch.get_autocast_dtype(device_type)) for device_type in enabled}


@contextmanager
def without_autocast() -> Iterator[None]:
    """Switches the caller's `torch.autocast` off, so that a network computes in its own type."""
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            # It keeps its copies of the weights until the outermost block ends, however they are trained meanwhile.
            torch.clear_autocast_cache()
            stack.callback(torch.clear_autocast_cache)
            for device_type in autocast_dtypes():
                stack.enter_context(torch.autocast(device_type, enabled=False))
        yield
