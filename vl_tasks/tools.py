"""Plumbing that a plugin shares with the harness, so that it has the same limits and looks."""

from vl_tasks._base.cache import can_keep
from vl_tasks._base.environment import is_launched
from vl_tasks._base.files import hash_value, write_atomically
from vl_tasks._base.networks import in_eval_mode, unwrapped
from vl_tasks._base.progress import progress
from vl_tasks._base.secrets import without_credentials
from vl_tasks._base.templates import render_template
from vl_tasks._base.time_limit import time_limit
from vl_tasks._types.reasoning import without_reasoning

__all__ = [
    "can_keep",
    "hash_value",
    "in_eval_mode",
    "is_launched",
    "progress",
    "render_template",
    "time_limit",
    "unwrapped",
    "without_credentials",
    "without_reasoning",
    "write_atomically",
]
