"""The keys of lm-eval and lmms-eval, with what to write here instead."""

from collections.abc import Sequence

_HOOK = "Python arrives through a plugin's hook"
_OURS = {
    "dataset_path": "write `dataset: {path: ...}`",
    "dataset_name": "write `dataset: {name: ...}`",
    "dataset_kwargs": "write `dataset: {path: ..., revision: ..., options: ...}`",
    "test_split": "write `dataset: {split: ...}`",
    "validation_split": "write `dataset: {split: ...}`",
    "training_split": "write `train: {dataset: {split: ...}}`",
    "output_type": "write `kind`, one of `vl-harness list kinds`",
    "doc_to_text": "write `prompt`",
    "doc_to_messages": "write `prompt`",
    "lmms_eval_specific_kwargs": "write `prompt`, which may have a template for each dialect",
    "doc_to_target": "name the target's column in `columns`",
    "doc_to_choice": "name the choices' columns in `columns`, or choose a `parser`",
    "doc_to_visual": "write `columns: {image: ...}`",
    "doc_to_image": "write `columns: {image: ...}`",
    "generation_kwargs": "write `generation`",
    "max_gen_toks": "write `max_new_tokens`",
    "metric_list": "write `metrics`, a list of names",
    "filter_list": "write `parser`",
    "process_docs": f"use `dataset: {{filter: ..., unnest: ...}}` and `columns`; {_HOOK}",
    "process_results": f"use `parser` and `metrics`; {_HOOK}",
    "metadata": "write `version` and `description`",
    "tag": "list the task in a group's `tasks`",
    "aggregate_metric_list": "write `aggregate`",
    "num_fewshot": "write `fewshot: {n: ..., dataset: ...}`",
    "fewshot_split": "write `fewshot: {n: ..., dataset: {split: ...}}`",
    "fewshot_config": "write `fewshot: {n: ..., dataset: ...}`",
    "gen_prefix": "write `reply_start`",
}


def foreign_key(name: object, parents: Sequence[object] = ()) -> str | None:
    """What to write in place of a key of another harness, if this is one."""
    if str(name) not in _OURS or (parents and name != "max_gen_toks"):
        return None
    return f"'{name}' is a key of lm-eval or lmms-eval. Here, {_OURS[str(name)]}."
