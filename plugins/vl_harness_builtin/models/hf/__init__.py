"""The `hf` model plugin, and all that a third party needs to add a family to it.

`Family` and `Checkpoint` are light. The adapters import torch, so they load only when they are asked for.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from vl_harness_builtin.models.hf.checkpoint import Checkpoint
from vl_harness_builtin.models.hf.families import Family

if TYPE_CHECKING:
    from vl_harness_builtin.models.hf.adapter import Adapter
    from vl_harness_builtin.models.hf.chat import Chat
    from vl_harness_builtin.models.hf.dual_encoder import DualEncoder

__all__ = ["Adapter", "Chat", "Checkpoint", "DualEncoder", "Family"]

_MODULES = {"Adapter": "adapter", "Chat": "chat", "DualEncoder": "dual_encoder"}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(f"{__name__}.{_MODULES[name]}:{name}")
