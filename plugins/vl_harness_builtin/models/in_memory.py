"""Makes a `Model` of a transformers or OpenCLIP network that is loaded already, inside any of its wrappers."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

from vl_harness_builtin.models.hf.peft_adapter import without_peft_wrapper
from vl_tasks.model import Model
from vl_tasks.tools import unwrapped


def wrap_network(
    candidate: object, model_args: Mapping[str, Any], model_families: Mapping[str, object]
) -> Model | None:
    """`None` for any other object. A library that is not imported yet has made none."""
    network: Any = candidate
    while (inner := without_peft_wrapper(unwrapped(network))) is not network:
        network = inner
    open_clip, transformers = sys.modules.get("open_clip"), sys.modules.get("transformers")
    is_open_clip = open_clip and isinstance(
        network, (open_clip.CLIP, open_clip.CustomTextCLIP, open_clip.CoCa)
    )
    # A subclass with an `embed` of its own is a model as it is.
    if is_open_clip and not hasattr(network, "embed"):
        from vl_harness_builtin.models.open_clip import OpenClipInMemory

        return OpenClipInMemory(network, model_args)
    if transformers and isinstance(getattr(network, "config", None), transformers.PreTrainedConfig):
        from vl_harness_builtin.models.hf.factory import from_memory

        return from_memory(network, model_args, model_families)
    return None
