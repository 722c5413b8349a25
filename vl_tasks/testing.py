"""Conformance checks for model plugins and kinds, to call from a test."""

from vl_tasks._testing.kinds import check_kind
from vl_tasks._testing.models import check_model

__all__ = ["check_kind", "check_model"]
