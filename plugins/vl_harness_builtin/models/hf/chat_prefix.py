"""Runs the start that prompts share once for all of them.

There are up to two stages before each row's own rest: the system turn with the examples, and then all up to and
including the row's own images. Each stage is padded apart, so there can be padding inside a row.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import torch
from transformers import Cache, PreTrainedConfig, PreTrainedModel

from vl_harness_builtin.models.hf import chat_features
from vl_harness_builtin.models.hf.chat_features import Features
from vl_harness_builtin.models.hf.chat_rows import Row, padded_tokens
from vl_harness_builtin.models.hf.chat_turns import before_question, content_of

# PaliGemma's prompt attends forwards too, and Kosmos-2 miscounts positions after padding.
_TYPES = chat_features.BATCHED_TYPES - {"paligemma", "kosmos-2"}

_Content = Sequence[int | Features]
"""A row's token ids, with the features in place of the tokens that they fill: all images have the same ids."""


@dataclass(frozen=True)
class _Stage:
    """One pass of the network, with a line for each group of rows that are equal so far."""

    leaders: list[int]
    """The first row of each group."""
    group_of: list[int]
    """By row."""
    ends: list[int]
    """By row, where its group's common tokens end."""


def with_cached_prefixes(
    network: PreTrainedModel,
    device: torch.device,
    rows: Sequence[Row],
    ends: Sequence[int],
    on_the_left: bool,
) -> dict[str, torch.Tensor | Cache] | None:
    """The model's inputs, with a `cache` of each row's prefix; `None` where that is not possible or gains nothing.

    A prefix stops before the row's place in `ends`, since the logits of the prompt's last token are needed.
    """
    if len(rows) == 1 or not _allows_gaps(network.config):
        return None
    prompts = [_content(row, network.config)[:end] for row, end in zip(rows, ends, strict=True)]
    stages = _stages(rows, prompts)
    if not stages:
        return None

    spans_by_stage, starts = [], [0] * len(rows)
    for stage in stages:
        spans_by_stage.append([slice(start, end) for start, end in zip(starts, stage.ends, strict=True)])
        starts = stage.ends
    pieces = [padded_tokens(rows, device, True, spans) for spans in spans_by_stage]
    rests = padded_tokens(rows, device, on_the_left, [slice(start, None) for start in starts])
    inputs = {name: torch.cat([piece[name] for piece in (*pieces, rests)], dim=1) for name in rests}
    positions = _positions(network, inputs, rows)

    cache, column, line_of = None, 0, list(range(len(rows)))
    for stage, spans, piece in zip(stages, spans_by_stage, pieces, strict=True):
        leaders, stop = stage.leaders, column + piece["input_ids"].shape[1]
        if stop == column:
            continue
        if cache is not None:
            cache.reorder_cache(torch.tensor([line_of[row] for row in leaders], device=device))
        tokens = {name: values[leaders] for name, values in piece.items()}
        tokens["attention_mask"] = inputs["attention_mask"][leaders, :stop]
        features = [each for row in leaders for each in _features_in(rows[row], prompts[row], spans[row])]
        cache = network.base_model(
            **tokens,
            **chat_features.merge(network, features),
            position_ids=positions[..., leaders, column:stop],
            cache=cache,
            use_cache=True,
        ).cache
        column, line_of = stop, stage.group_of
    if cache is None:
        return None
    cache.reorder_cache(torch.tensor(line_of, device=device))
    return inputs | {"position_ids": positions, "cache": cache}


def _content(row: Row, config: PreTrainedConfig) -> _Content:
    slots = {config.image_token_id, getattr(config, "video_token_id", None)}
    content: list[int | Features] = list(row.tokens["input_ids"])
    places = [place for place, token in enumerate(content) if token in slots]
    fillings = [each for each in row.features or () for _ in range(each.token_count)]
    for place, features in zip(places, fillings, strict=False):  # the network itself refuses a mismatch
        content[place] = features
    return content


def _stages(rows: Sequence[Row], prompts: Sequence[_Content]) -> list[_Stage]:
    """None, if the rows share nothing."""
    if any(isinstance(prompt[-1], Features) for prompt in prompts):
        return []  # the rests go through the network without features
    contexts = [content_of(before_question(row.turns)) for row in rows]
    by_context = _stage(contexts, prompts)
    by_media = _stage(list(zip(contexts, map(_through_last_medium, prompts), strict=True)), prompts)
    if any(contexts) and len(by_context.leaders) < len(by_media.leaders):
        return [by_context, by_media]
    return [by_media] if len(by_media.leaders) < len(rows) else []


def _through_last_medium(prompt: _Content) -> Hashable:
    """The whole of a prompt that has none."""
    places = [place for place, token in enumerate(prompt) if isinstance(token, Features)]
    return tuple(prompt[: places[-1] + 1] if places else prompt)


def _stage(keys: Sequence[Hashable], prompts: Sequence[_Content]) -> _Stage:
    """Groups the rows whose keys are equal."""
    groups = defaultdict(list)
    for row, key in enumerate(keys):
        groups[key].append(row)
    group_of, ends = [0] * len(keys), [0] * len(keys)
    for number, members in enumerate(groups.values()):
        end = _shared_length([prompts[row][:-1] for row in members])
        for row in members:
            group_of[row], ends[row] = number, end
    return _Stage([members[0] for members in groups.values()], group_of, ends)


def _shared_length(prompts: Sequence[_Content]) -> int:
    for place, column in enumerate(zip(*prompts, strict=False)):
        if len(set(column)) > 1:
            return place
    return min(map(len, prompts))


def _features_in(row: Row, prompt: _Content, span: slice) -> list[Features]:
    """Those of the images and videos whose tokens lie in the span. No span ends inside one."""
    places = [place for place, token in enumerate(prompt) if isinstance(token, Features)]
    found, filled = [], 0
    for features in row.features or ():
        if span.start <= places[filled] < span.stop:
            found.append(features)
        filled += features.token_count
    return found


def _allows_gaps(config: PreTrainedConfig) -> bool:
    text = config.get_text_config()
    layers = getattr(text, "layer_types", None)
    has_window = {*layers} != {"full_attention"} if layers else bool(getattr(text, "sliding_window", None))
    return config.model_type in _TYPES and not has_window and text._attn_implementation in ("sdpa", "eager")


def _positions(
    network: PreTrainedModel, inputs: dict[str, torch.Tensor], rows: Sequence[Row]
) -> torch.Tensor:
    mask = inputs["attention_mask"]
    grids = chat_features.grids_of([each for row in rows for each in row.features or ()])
    if not grids:
        return (mask.cumsum(-1) - 1).clamp(min=0)
    return network.base_model.get_rope_index(
        inputs["input_ids"], inputs["mm_token_type_ids"], attention_mask=mask, **grids
    )[0]
