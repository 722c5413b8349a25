"""Applies a PEFT adapter to a network, and accounts for each of its tensors."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from vl_harness_builtin.models.hf.checkpoint import Checkpoint
from vl_tasks.errors import UsageError, first_few

if TYPE_CHECKING:
    from peft import PeftConfig, PeftModel
    from transformers import PreTrainedModel

_PREFIX = "base_model.model."
# These work only through peft's own `forward` and `generate`, which the adapters here do not call.
_NEED_THE_WRAPPER = ("ADAPTION_PROMPT", "POLY", "XLORA")


def with_peft_adapter(
    network: PreTrainedModel, adapter: Checkpoint, rename: Callable[[PreTrainedModel, str], str | None]
) -> PreTrainedModel:
    """The network with the adapter applied. `rename` is the family's `Adapter.peft_name`."""
    import peft

    config = peft.PeftConfig.from_pretrained(adapter.location, revision=adapter.commit)
    _require_change_of_weights(config, f"{adapter.location} is")
    saved = peft.load_peft_weights(adapter.location, device="cpu", revision=adapter.commit)
    names = {key: rename(network, key.removeprefix(_PREFIX)) for key in saved}
    tensors = {_PREFIX + name: saved[key] for key, name in names.items() if name}
    if tensors.keys() != saved.keys():
        _retarget(config, names)

    config.inference_mode = False  # so that the adapter's own parameters are the trainable ones
    misfit = f"The adapter {adapter.location} does not fit its base model"
    try:
        with warnings.catch_warnings(action="ignore"):  # advice on training and merging
            wrapped = peft.PeftModel(network, config)
        report = peft.set_peft_model_state_dict(wrapped, tensors)
    except KeyError as error:
        raise UsageError(f"{misfit}: it lacks {error}.") from error
    except (RuntimeError, ValueError) as error:
        raise UsageError(f"{misfit}: {' '.join(str(error).split()[:60])}") from error
    # peft goes on without these, and the base model's score would pass for the adapter's.
    own = {name for name, parameter in wrapped.named_parameters() if parameter.requires_grad}
    if missing := sorted(own.intersection(report.missing_keys)):
        raise UsageError(f"{misfit}: it lacks {first_few(missing)}.")
    if unused := sorted(report.unexpected_keys):
        raise UsageError(f"{misfit}: nothing takes {first_few(unused)}.")

    network = wrapped.merge_and_unload() if _merges_exactly(wrapped) else wrapped.get_base_model()
    return network.eval().requires_grad_(not getattr(network, "is_quantized", False))


def without_peft_wrapper(model: object) -> object:
    """The network inside a `PeftModel`, whose layers hold the adapters. Any other object is returned as it is."""
    peft = sys.modules.get("peft")
    if peft is None or not isinstance(model, peft.PeftModel | peft.PeftMixedModel):
        return model
    for name in model.active_adapters:
        _require_change_of_weights(model.peft_config[name], "The model has")
    return model.base_model.model


def _require_change_of_weights(config: PeftConfig, subject: str) -> None:
    method = getattr(config.peft_type, "value", config.peft_type)
    if (
        config.is_prompt_learning
        or method in _NEED_THE_WRAPPER
        or getattr(config, "alora_invocation_tokens", None)
    ):
        raise UsageError(
            f"{subject} a {method} adapter that acts on the prompt. "
            "Only adapters that change weights are supported, such as LoRA, DoRA and IA3."
        )


def _retarget(config: PeftConfig, names: Mapping[str, str | None]) -> None:
    """Makes the config of a LoRA adapter name the modules by their new names."""
    from peft.utils.other import get_pattern_key

    dropped = {part for key, name in names.items() if name is None for part in key.split(".")}
    kept = {part for name in names.values() if name for part in name.split(".")}
    config.modules_to_save = [each for each in config.modules_to_save or () if each not in dropped - kept]
    modules = {
        key.removeprefix(_PREFIX).partition(".lora_")[0]: name.partition(".lora_")[0]
        for key, name in names.items()
        if name and ".lora_" in key
    }
    if not modules:
        return
    config.target_modules = set(modules.values())
    config.exclude_modules = config.layers_to_transform = config.layers_pattern = None
    for setting in ("rank_pattern", "alpha_pattern"):
        patterns = getattr(config, setting)
        matches = {new: get_pattern_key(patterns, old) for old, new in modules.items()}
        setattr(config, setting, {new: patterns[key] for new, key in matches.items() if key in patterns})


def _merges_exactly(wrapped: PeftModel) -> bool:
    """Whether to merge, which runs faster. It rounds in half precision, and changes both ends of a tied weight."""
    import torch
    from peft.tuners.tuners_utils import BaseTunerLayer

    network = wrapped.get_base_model()
    if network.dtype != torch.float32 or getattr(network, "is_quantized", False):
        return False
    if getattr(network, "hf_device_map", None):
        return False
    uses = [id(parameter) for _, parameter in network.named_parameters(remove_duplicate=False)]
    layers = [module.get_base_layer() for module in network.modules() if isinstance(module, BaseTunerLayer)]
    return all(uses.count(id(parameter)) == 1 for layer in layers for parameter in layer.parameters())
