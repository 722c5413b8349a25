"""The general kinds, formats, parsers and metrics, offered through the same hooks as anyone's."""

from collections.abc import Iterable, Mapping
from importlib import import_module
from typing import Any

from vl_tasks._hookspecs import hookimpl

DIALECTS_OF_BUILT_IN_MODELS = frozenset(
    ["default", "florence2", "qwen2_vl", "qwen2_5_vl", "qwen3_vl", "internvl", "paligemma", "kosmos2"]
)
"""On a built-in task these are always the built-in parsers. Any other dialect is somebody's own choice."""


@hookimpl
def vl_kinds() -> Mapping[str, Any]:
    from vl_tasks._kinds import (
        classification,
        correlation,
        detection,
        foil,
        grounding,
        ordering,
        phrase_grounding,
        ranking,
        retrieval,
        segmentation,
        text,
    )

    return {
        "foil": foil.Foil,
        "grounding": grounding.Grounding,
        "phrase_grounding": phrase_grounding.PhraseGrounding,
        "correlation": correlation.Correlation,
        "ordered_captions": ordering.OrderedCaptions,
        "image_pairs": ordering.ImagePairs,
        "captioning": text.Captioning,
        "vqa": text.Vqa,
        "detection": detection.Detection,
        "referring_segmentation": segmentation.ReferringSegmentation,
        "semantic_segmentation": segmentation.SemanticSegmentation,
        "retrieval": retrieval.Retrieval,
        "rated_retrieval": retrieval.RatedRetrieval,
        "candidate_ranking": ranking.CandidateRanking,
        "classification": classification.Classification,
        "linear_probe": classification.LinearProbe,
        "fine_tuned_classification": classification.FineTunedClassification,
        "fine_tuned_retrieval": retrieval.FineTunedRetrieval,
    }


@hookimpl
def vl_dataset_formats() -> Mapping[str, Any]:
    from vl_tasks._data.formats import FORMATS
    from vl_tasks._data.webdataset import read_clip_benchmark

    return FORMATS | {"clip_benchmark": read_clip_benchmark}


@hookimpl
def vl_parsers() -> Mapping[str, Any]:
    from vl_tasks._parsers import answers, boxes, choices, florence2, yes_no

    return {
        "default": boxes.unit,
        "xyxy_pixels": boxes.pixels,
        "xyxy_1000": boxes.per_mille,
        "florence2": florence2.parse,
        "qwen2_vl": boxes.per_mille,
        "qwen2_5_vl": boxes.input_pixels,
        "qwen3_vl": boxes.per_mille,
        "internvl": boxes.per_mille,
        "gemini": boxes.y_first,
        "paligemma": boxes.paligemma,
        "kosmos2": boxes.kosmos2,
        "regex": answers.regex,
        "multiple_choice": choices.multiple_choice,
        "yes_no": yes_no.yes_no,
        "json": answers.json_field,
    }


@hookimpl
def vl_metrics() -> Iterable[Any]:
    modules = (
        "foil boxes captions vqa coco segmentation retrieval ranking classification correlation ordering"
    )
    names = [*modules.split(), "evaluate_library"]
    return [metric for name in names for metric in import_module(f"vl_tasks._metrics.{name}").METRICS]
