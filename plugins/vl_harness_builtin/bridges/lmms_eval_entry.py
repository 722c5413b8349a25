"""Loaded on every start of lmms-eval, so it imports nothing of ours."""

from typing import Any


def manifest() -> Any:
    from lmms_eval.models.registry_v2 import ModelManifest

    return ModelManifest(model_id="vl_harness", simple_class_path=f"{__package__}.in_lmms_eval.VlHarness")
