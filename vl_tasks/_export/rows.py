"""A task's rows as another harness gets them: each is one image and one prompt, with any texts to score."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from vl_tasks._base.errors import UsageError
from vl_tasks._interfaces.model import CONVERSATION_FEATURES, Model
from vl_tasks._interfaces.setup import Setup
from vl_tasks._run.column_hashes import ColumnHasher
from vl_tasks._run.conversations import features_needed
from vl_tasks._run.lines import inputs_of
from vl_tasks._run.matching import parser_name, protocol_for, refusal
from vl_tasks._spec.task import Task
from vl_tasks._types.media import Media
from vl_tasks._types.regions import Frame
from vl_tasks._types.requests import Request, Turn
from vl_tasks._types.sample import Sample

_ONE_TURN = "an exported row is one image with one prompt"
_NEEDS_A_GRADER = (
    "its protocol has a grader read the answers, and the host asks none. "
    "Save the host's answers and give them to `vl-harness score --grader`, or run the model here."
)


class NotExportable(Exception):
    """The reason why another harness cannot run a task, as a sentence."""


@dataclass(frozen=True)
class AskedRow:
    """A sample with its one `generate` request, or with `score` requests that differ only in their texts."""

    sample: Sample
    requests: Sequence[Request]


def check_task(task: Task, model: Model, model_name: str) -> None:
    """Raises `NotExportable` for what shows without reading any rows."""
    kind = task.kind
    if not {"generate", "score"} & {*kind.protocols}:
        protocols = " or ".join(kind.protocols)
        raise NotExportable(f"it needs a model that can {protocols}, and the host has no such request.")
    if reason := kind.export_refusal():
        raise NotExportable(reason)
    if kind.protocol_has_grader:
        raise NotExportable(_NEEDS_A_GRADER)
    # Told from the task file, since reading the rows would first fetch every video.
    if any(
        task.columns[name].is_video for name, source in task.spec.columns.items() if source and name != "id"
    ):
        raise NotExportable(f"it has {CONVERSATION_FEATURES['video']}, and {_ONE_TURN}.")
    if needed := list(features_needed(task)):
        raise NotExportable(f"it has {CONVERSATION_FEATURES[needed[0]]}, and {_ONE_TURN}.")
    if task.spec.predict_only:
        raise NotExportable("it has no targets to score.")
    if reason := refusal(task, model, model_name):
        raise NotExportable(reason)
    if protocol_for(task, model) not in ("generate", "score"):
        raise NotExportable(f"{model_name} does not answer in text.")
    if kind.needs_image_size:
        try:
            task.registry.parsers[parser_name(task, model)]("[1, 1, 2, 2]", Frame(9, 9))
        except UsageError:
            raise NotExportable(
                "its boxes are in pixels of the model's resized input, whose size the host does not tell."
            ) from None


def asked_rows(task: Task, samples: Sequence[Sample], setup: Setup) -> list[AskedRow]:
    """Each sample with its requests. Raises `NotExportable` if one has another form than an exported row."""
    try:
        together = next(task.kind.infer(samples, setup), ())
        # Rows may differ in their number of choices, so only a row on its own shows which requests are its.
        rows = [AskedRow(sample, next(task.kind.infer([sample], setup), ())) for sample in samples]
    except ValueError as error:
        raise UsageError(f"{task.name}: {error}.") from error
    for row in rows:
        if problem := _problem_of(row.requests, setup.protocol):
            raise NotExportable(f"{row.sample.where} has {problem}, and {_ONE_TURN}.")
    apart = [request for row in rows for request in row.requests]
    if Counter(map(_content, apart)) != Counter(map(_content, together)):
        raise NotExportable("what a row asks depends on the other rows.")
    if any(request.settings != apart[0].settings for request in apart):
        raise NotExportable("its requests differ in their settings, and the host has one set for a task.")
    return rows


def _problem_of(requests: Sequence[Request], protocol: str) -> str | None:
    for request in requests:
        if request.messages or request.video:
            return CONVERSATION_FEATURES[_feature_of(request.conversation)]
        if request.protocol != protocol:
            return f"a request to {request.protocol} beside those to {protocol}"
    if not requests or (protocol == "generate" and len(requests) > 1):
        return f"{len(requests)} requests"
    if len({(request.image, request.prompt) for request in requests}) > 1:
        return "requests about different images or prompts"
    return None


def _feature_of(turns: Sequence[Turn]) -> str:
    """The first thing that sets a conversation apart from one image with one prompt."""
    if len(turns) > 1:
        return "earlier_turns"
    media = [part for part in turns[0].parts if not isinstance(part, str)]
    if not media:
        return "no_image"
    if not all(isinstance(part, Media) for part in media):
        return "video"
    return "several_images" if len(media) > 1 else "placed_images"


def _content(request: Request) -> tuple[Media | None, str | None, str | None]:
    return request.image, request.prompt, request.text


def records_of(
    task: Task, rows: Sequence[AskedRow], image_marker: str, uses_images: bool
) -> list[dict[str, str | list[str]]]:
    """The columns of the exported table, which `hosted` reads again."""
    hasher = ColumnHasher(task)
    records: list[dict[str, str | list[str]]] = []
    for row in rows:
        image = row.requests[0].image if uses_images else None
        prompt = row.requests[0].prompt or ""
        picture = {"name": image.name, "path": str(image.path), "span": image.span} if image else None
        records.append(
            {
                "id": str(row.sample.id),
                "inputs": json.dumps(inputs_of(task, row.sample)),
                "column_hashes": json.dumps(hasher.hashes(row.sample)),
                "prompt": image_marker + prompt if image else prompt,
                "choices": [request.text for request in row.requests if request.text is not None],
                "picture": json.dumps(picture),
            }
        )
    return records
