"""The general kinds, formats, parsers and metrics, offered through the same hooks as anyone's."""

from collections.abc import Iterable, Mapping
from typing import Any

from vl_tasks._hookspecs import hookimpl


@hookimpl
def vl_kinds() -> Mapping[str, Any]:
    from vl_tasks._kinds.foil import Foil
    from vl_tasks._kinds.grounding import Grounding

    return {"foil": Foil, "grounding": Grounding}


@hookimpl
def vl_dataset_formats() -> Mapping[str, Any]:
    from vl_tasks._data.formats import FORMATS

    return FORMATS


@hookimpl
def vl_parsers() -> Mapping[str, Any]:
    from vl_tasks._parsers import boxes, florence2

    return {
        "default": boxes.unit,
        "xyxy_pixels": boxes.pixels,
        "xyxy_1000": boxes.per_mille,
        "florence2": florence2.parse,
        "qwen2_vl": boxes.per_mille,
        "qwen2_5_vl": boxes.input_pixels,
        "qwen3_vl": boxes.per_mille,
        "internvl": boxes.per_mille,
        "paligemma": boxes.paligemma,
        "kosmos2": boxes.kosmos2,
    }


@hookimpl
def vl_metrics() -> Iterable[Any]:
    from vl_tasks._metrics import boxes, foil

    return [*foil.METRICS, *boxes.METRICS]
