"""Our entry point for lmms-eval. It is loaded on every start of that, so it imports nothing of ours."""


def manifest() -> object:
    """Tells lmms-eval where the model `vl_harness` is."""
    from lmms_eval.models.registry_v2 import ModelManifest

    return ModelManifest(model_id="vl_harness", simple_class_path=f"{__package__}.in_lmms_eval.VlHarness")
