import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from vl_tasks import Model, hookimpl


@hookimpl
def vl_task_folders() -> Iterable[Path]:
    # In a checkout the folder is at the root; the wheel carries it inside this package.
    package = Path(__file__).parent
    return [
        package / "task_yamls" if (package / "task_yamls").is_dir() else package.parents[1] / "task_yamls"
    ]


@hookimpl
def vl_dataset_formats() -> Mapping[str, Any]:
    from vl_harness_builtin import dataset_formats, rating_formats, retrieval_formats
    from vl_harness_builtin.demo_data import read_scenes

    return {
        **dataset_formats.FORMATS,
        **rating_formats.FORMATS,
        **retrieval_formats.FORMATS,
        "drawn_scenes": read_scenes,
    }


@hookimpl
def vl_wrap_model(model: object, model_args: Mapping[str, Any]) -> Model | None:
    transformers = sys.modules.get("transformers")
    if transformers is None or not isinstance(getattr(model, "config", None), transformers.PreTrainedConfig):
        return None
    from vl_harness_builtin.hf.factory import from_memory

    return from_memory(model, model_args)
