"""An evaluation harness for vision-language models. The names in `__all__` are the public interface."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vl_tasks._analysis.comparing import compare
    from vl_tasks._analysis.saved_run import SavedRun, load_run
    from vl_tasks._base.errors import HarnessError, UsageError
    from vl_tasks._base.files import hash_files
    from vl_tasks._interfaces.columns import Column
    from vl_tasks._interfaces.hooks import hookimpl
    from vl_tasks._interfaces.kind import Kind
    from vl_tasks._interfaces.metric import Metric
    from vl_tasks._interfaces.model import Encoders, Model
    from vl_tasks._interfaces.rows import Answer, Prediction
    from vl_tasks._run.api import evaluate, score
    from vl_tasks._run.suite import Suite
    from vl_tasks._types.answers import Embedding, Generation, Score
    from vl_tasks._types.regions import Frame, Parsed, Region
    from vl_tasks._types.requests import Input, Request
    from vl_tasks._types.sample import Sample

__all__ = [
    "Answer",
    "Column",
    "Embedding",
    "Encoders",
    "Frame",
    "Generation",
    "HarnessError",
    "Input",
    "Kind",
    "Metric",
    "Model",
    "Parsed",
    "Prediction",
    "Region",
    "Request",
    "Sample",
    "SavedRun",
    "Score",
    "Suite",
    "UsageError",
    "compare",
    "evaluate",
    "hash_files",
    "hookimpl",
    "load_run",
    "score",
]

# Imported on first use, so that `--help` and a plugin's `import vl_tasks` cost next to nothing.
_MODULES = {
    "_analysis.comparing": ("compare",),
    "_analysis.saved_run": ("SavedRun", "load_run"),
    "_base.errors": ("HarnessError", "UsageError"),
    "_base.files": ("hash_files",),
    "_interfaces.columns": ("Column",),
    "_interfaces.hooks": ("hookimpl",),
    "_interfaces.kind": ("Kind",),
    "_interfaces.metric": ("Metric",),
    "_interfaces.model": ("Encoders", "Model"),
    "_interfaces.rows": ("Answer", "Prediction"),
    "_run.api": ("evaluate", "score"),
    "_run.suite": ("Suite",),
    "_types.answers": ("Embedding", "Generation", "Score"),
    "_types.regions": ("Frame", "Parsed", "Region"),
    "_types.requests": ("Input", "Request"),
    "_types.sample": ("Sample",),
}


def __getattr__(name: str) -> object:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
