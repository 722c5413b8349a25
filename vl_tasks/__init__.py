"""An evaluation harness for vision-language models. The names in `__all__` are the public interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vl_tasks._api import evaluate, score
    from vl_tasks._data.columns import Column
    from vl_tasks._data.sample import Sample
    from vl_tasks._engine.requests import Request
    from vl_tasks._errors import HarnessError, UsageError
    from vl_tasks._files import hash_files
    from vl_tasks._hookspecs import hookimpl
    from vl_tasks._kinds.base import Answer, Kind, Prediction
    from vl_tasks._metrics.base import Metric
    from vl_tasks._model import Embedding, Encoders, Generation, Input, Model, Score
    from vl_tasks._parsers.base import Frame, Parsed, Region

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
    "Score",
    "UsageError",
    "evaluate",
    "hash_files",
    "hookimpl",
    "score",
]

# Imported on first use, so that `--help` and a plugin's `import vl_tasks` cost next to nothing.
_MODULES = {
    "_api": ("evaluate", "score"),
    "_data.columns": ("Column",),
    "_data.sample": ("Sample",),
    "_engine.requests": ("Request",),
    "_errors": ("HarnessError", "UsageError"),
    "_files": ("hash_files",),
    "_hookspecs": ("hookimpl",),
    "_kinds.base": ("Answer", "Kind", "Prediction"),
    "_metrics.base": ("Metric",),
    "_model": ("Embedding", "Encoders", "Generation", "Input", "Model", "Score"),
    "_parsers.base": ("Frame", "Parsed", "Region"),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
