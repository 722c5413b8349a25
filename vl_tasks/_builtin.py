"""The general kinds, formats, parsers and metrics, offered through the same hooks as anyone's."""

from collections.abc import Iterable, Mapping
from typing import Any

from vl_tasks._hookspecs import hookimpl


@hookimpl
def vl_kinds() -> Mapping[str, Any]:
    from vl_tasks._kinds import detection, foil, grounding, phrase_grounding, segmentation, text

    return {
        "foil": foil.Foil,
        "grounding": grounding.Grounding,
        "phrase_grounding": phrase_grounding.PhraseGrounding,
        "captioning": text.Captioning,
        "vqa": text.Vqa,
        "detection": detection.Detection,
        "referring_segmentation": segmentation.ReferringSegmentation,
        "semantic_segmentation": segmentation.SemanticSegmentation,
    }


@hookimpl
def vl_dataset_formats() -> Mapping[str, Any]:
    from vl_tasks._data.formats import FORMATS

    return FORMATS


@hookimpl
def vl_parsers() -> Mapping[str, Any]:
    from vl_tasks._parsers import answers, boxes, florence2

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
        "regex": answers.regex,
        "multiple_choice": answers.multiple_choice,
        "yes_no": answers.yes_no,
        "json": answers.json_field,
    }


@hookimpl
def vl_metrics() -> Iterable[Any]:
    from vl_tasks._metrics import boxes, captions, coco, evaluate_library, foil, segmentation, vqa

    modules = (foil, boxes, captions, vqa, coco, segmentation, evaluate_library)
    return [metric for module in modules for metric in module.METRICS]
