"""All that the built-in plugin offers. Each hook imports its part only when it is called, so the start is quick."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vl_tasks import hookimpl

if TYPE_CHECKING:
    from vl_tasks.hosting import Exporter
    from vl_tasks.kind import Kind
    from vl_tasks.metric import Metric
    from vl_tasks.model import Dialect, Model
    from vl_tasks.tracker import Tracker
    from vl_tasks.types import Parsed

_KINDS = {
    "vqa": "vqa.kind:Vqa",  # the first is the default of `new task`
    "multiple_choice": "multiple_choice.kind:MultipleChoice",
    "math_answer": "math.kind:MathAnswer",
    "hallusionbench": "hallusionbench.kind:HallusionBench",
    "foil": "foil.kind:Foil",
    "caption_choice": "compositionality.caption_choice:CaptionChoice",
    "caption_matching": "compositionality.caption_matching:CaptionMatching",
    "paraphrase": "compositionality.paraphrase:Paraphrase",
    "naturalbench": "naturalbench.kind:NaturalBench",
    "aro": "compositionality.aro:Aro",
    "grounding": "grounding.kind:Grounding",
    "phrase_grounding": "grounding.phrases:PhraseGrounding",
    "grounding_by_class": "grounding.by_class:GroundingByClass",
    "generalized_grounding": "generalized.kinds:GeneralizedGrounding",
    "generalized_segmentation": "generalized.kinds:GeneralizedSegmentation",
    "pointing": "pointing.kind:Pointing",
    "counting": "counting.kind:Counting",
    "correlation": "correlation.kind:Correlation",
    "ordered_captions": "ordering.kind:OrderedCaptions",
    "image_pairs": "ordering.kind:ImagePairs",
    "captioning": "captioning.kind:Captioning",
    "detection": "detection.kind:Detection",
    "referring_segmentation": "segmentation.referring:ReferringSegmentation",
    "semantic_segmentation": "segmentation.semantic:SemanticSegmentation",
    "retrieval": "retrieval.kind:Retrieval",
    "rated_retrieval": "retrieval.rated:RatedRetrieval",
    "candidate_ranking": "ranking.kind:CandidateRanking",
    "classification": "classification.kind:Classification",
    "linear_probe": "classification.kind:LinearProbe",
    "fine_tuned_classification": "classification.kind:FineTunedClassification",
    "fine_tuned_retrieval": "retrieval.kind:FineTunedRetrieval",
}
_METRIC_MODULES = (
    "foil.metrics",
    "compositionality.metrics",
    "compositionality.aro",
    "naturalbench.metrics",
    "grounding.metrics",
    "grounding.by_class",
    "generalized.metrics",
    "pointing.metrics",
    "counting.metrics",
    "captioning.metrics",
    "vqa.metrics",
    "vqa.vizwiz",
    "math.metrics",
    "vqa.text_rules",
    "vqa.yes_no_metrics",
    "vqa.group_metrics",
    "hallusionbench.metrics",
    "multiple_choice.metrics",
    "detection.metrics",
    "segmentation.metrics",
    "retrieval.metrics",
    "ranking.metrics",
    "classification.metrics",
    "correlation.metrics",
    "ordering.metrics",
    "common.evaluate_library",
)


@hookimpl
def vl_task_folders() -> Iterable[Path]:
    # In a checkout the folder is at the root; the wheel carries it inside this package.
    package = Path(__file__).parent
    return [
        package / "task_yamls" if (package / "task_yamls").is_dir() else package.parents[1] / "task_yamls"
    ]


@hookimpl
def vl_kinds() -> Mapping[str, type[Kind]]:
    from pkgutil import resolve_name

    return {name: resolve_name(f"{__package__}.kinds.{place}") for name, place in _KINDS.items()}


@hookimpl
def vl_metrics() -> Iterable[Metric]:
    modules = (import_module(f"{__package__}.kinds.{name}") for name in _METRIC_MODULES)
    return [metric for module in modules for metric in module.METRICS]


@hookimpl
def vl_dialects() -> Mapping[str, Dialect]:
    from vl_harness_builtin.dialects import DIALECTS

    return DIALECTS


@hookimpl
def vl_parsers() -> Mapping[str, Callable[..., Parsed]]:
    from vl_harness_builtin.parsers import (
        answers,
        blink,
        choices,
        letter_rules,
        mmmu,
        official_answers,
        ranked_forms,
        yes_no,
    )

    return {
        "regex": answers.regex,
        "multiple_choice": choices.multiple_choice,
        "yes_no": yes_no.yes_no,
        "json": answers.json_field,
        "verbatim": official_answers.verbatim,
        "pope": official_answers.pope,
        "mme": official_answers.mme,
        "lone_yes_no": official_answers.lone_yes_no,
        "mmmu": mmmu.mmmu,
        "mmmu_pro": mmmu.mmmu_pro,
        "blink": blink.blink,
        "lmms_eval": ranked_forms.lmms_eval,
        "vlmevalkit": letter_rules.vlmevalkit,
        "mmstar": letter_rules.mmstar,
        "scienceqa": letter_rules.scienceqa,
        "ai2d": letter_rules.ai2d,
        "videomme": letter_rules.videomme,
    }


@hookimpl
def vl_dataset_formats() -> Mapping[str, Callable[..., Iterable[Mapping[str, object]]]]:
    from vl_harness_builtin.datasets.formats import FORMATS

    return FORMATS


@hookimpl
def vl_exporters() -> Mapping[str, Exporter]:
    from vl_harness_builtin.bridges.exporters import EXPORTERS

    return EXPORTERS


@hookimpl
def vl_trackers() -> Mapping[str, Callable[..., Tracker]]:
    from vl_harness_builtin.trackers.tensorboard import TensorBoard
    from vl_harness_builtin.trackers.wandb import WeightsAndBiases

    return {"tensorboard": TensorBoard, "wandb": WeightsAndBiases}


@hookimpl
def vl_model_families() -> Mapping[str, object]:
    from vl_harness_builtin.models.hf.families import FAMILIES

    return FAMILIES


@hookimpl
def vl_wrap_model(
    model: object, model_args: Mapping[str, Any], model_families: Mapping[str, object]
) -> Model | None:
    from vl_harness_builtin.models.in_memory import wrap_network

    return wrap_network(model, model_args, model_families)
