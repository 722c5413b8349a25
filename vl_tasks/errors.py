"""The errors that are reported without a traceback, the harness's logger, and help for wording messages."""

from vl_tasks._base.errors import (
    HarnessError,
    InputRefused,
    ServerFailed,
    UsageError,
    by_count,
    count_of,
    did_you_mean,
    excerpt,
    first_few,
    unknown_name,
)
from vl_tasks._base.progress import log

__all__ = [
    "HarnessError",
    "InputRefused",
    "ServerFailed",
    "UsageError",
    "by_count",
    "count_of",
    "did_you_mean",
    "excerpt",
    "first_few",
    "log",
    "unknown_name",
]
