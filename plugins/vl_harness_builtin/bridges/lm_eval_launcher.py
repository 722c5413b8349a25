"""lm-eval's own command, with our models registered. It reads no entry points, so it needs a launcher."""

import sys
from importlib import import_module


def main() -> None:
    """The command `vl-harness-lm-eval`."""
    try:
        import_module("lm_eval.models")  # first, or the registry would hide lm-eval's own models
    except ModuleNotFoundError as error:
        sys.exit(f"error: {error}. In the clone of vl-harness, run: pip install '.[lm_eval]'")
    from lm_eval.__main__ import cli_evaluate
    from lm_eval.api.registry import model_registry

    model_registry.register("vl_harness", target=f"{__package__}.in_lm_eval:VlHarness")
    cli_evaluate()


if __name__ == "__main__":
    main()
