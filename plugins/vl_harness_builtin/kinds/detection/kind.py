from __future__ import annotations

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, Literal

from pydantic import SerializerFunctionWrapHandler, model_serializer

from vl_harness_builtin.kinds.common.regions import (
    box_order_warnings,
    regions_as_output,
    unmatched_label_warnings,
    why_refused,
    written_answer,
)
from vl_harness_builtin.kinds.common.skeletons import squares_task
from vl_harness_builtin.kinds.detection import metrics as coco
from vl_harness_builtin.kinds.detection.objects import (
    Categories,
    as_objects,
    folded_label,
    settle_categories,
    warn_of_odd_objects,
    with_other_spellings,
)
from vl_harness_builtin.kinds.grounding.kind import SIZE_COLUMNS, oddities
from vl_harness_builtin.kinds.segmentation.kind import check_stated_sizes, predicted_mask
from vl_tasks import masks
from vl_tasks.errors import excerpt, log
from vl_tasks.kind import (
    Answer,
    Column,
    Inference,
    Kind,
    Parse,
    Picture,
    Prediction,
    SampleLine,
    Setup,
    Skeleton,
    as_four_numbers,
    as_number,
    as_records,
    as_text,
    as_whole_number,
    from_json_text,
)
from vl_tasks.model import Model
from vl_tasks.types import Json, Region, Request, Sample

Record = dict[str, Any]

NAMED_OTHERWISE = "named_as_another_category"
"""The count of results whose `category_name` contradicts their `category_id`."""
_MASK_PROMPT = "detection_mask"
_LOWEST_CONFIDENCE_SHOWN = 0.5


class Detection(Kind):
    """Which objects of known categories are where? Boxes or instance masks, by COCO's rules."""

    protocols: Sequence[str] = ("detect", "generate")
    parses_text = True
    needs_image_size = True
    prompt_variables = ("labels",)
    default_metrics = tuple(metric.name for metric in coco.METRICS)
    default_prompt = (
        "Find every object of these categories: {{ labels | join(', ') }}.\n"
        'Answer with a JSON list of {"label": CATEGORY, "bbox_2d": [x1, y1, x2, y2]}.'
    )

    class Options(Kind.Options):
        iou_type: Literal["bbox", "segm"] = "bbox"
        box_format: Literal["xywh", "xyxy", "cxcywh", "yxyx"] = "xywh"
        confidence: Literal["location_tokens", "constant"] = "location_tokens"
        aliases: dict[str, str] = {}
        mask_prompt: str | None = None

        @model_serializer(mode="wrap")
        def _without_usual_format(self, dump: SerializerFunctionWrapHandler) -> Record:
            """Stored runs may lack the key, and `compare` would take that for another protocol."""
            return {key: value for key, value in dump(self).items() if (key, value) != ("box_format", "xywh")}

    def __init__(self, options: Any) -> None:
        super().__init__(options)
        self.with_masks = options.iou_type == "segm"
        self.protocols = ("segment", "generate") if self.with_masks else self.protocols
        self._aliases = {folded_label(label): folded_label(name) for label, name in options.aliases.items()}

    @property
    def columns(self) -> Mapping[str, Column]:
        objects = partial(as_objects, with_masks=self.with_masks, box_format=self.options.box_format)
        return {
            "image": Column(is_image=True),
            "categories": Column(self._categories, required=False, is_shared=True),
            "objects": Column(objects, is_target=True),
            "image_id": Column(required=False, is_shared=True),
            **SIZE_COLUMNS,
        }

    def _categories(self, cell: Any) -> Categories:
        categories = Categories(cell)
        if strangers := set(self._aliases.values()) - set(map(folded_label, categories)):
            raise ValueError(f"there is no category '{min(strangers)}' for an alias to stand for")
        return categories

    def inspect_rows(self, samples: Sequence[Sample], is_whole: bool) -> None:
        if self.with_masks:
            check_stated_sizes(samples)
        settle_categories(samples)
        warn_of_odd_objects(samples, self.options.box_format)
        for sample in samples:
            if str(sample.values.get("image_id", sample.id)) != str(sample.id):
                log.warning(
                    "%s has the image_id %s, but a result file's image_id is taken for the row's id. If it means "
                    "that column, set `columns: {id: image_id}`.",
                    *(sample.where, excerpt(sample["image_id"])),
                )
                break

    def refusal(self, model: Model, protocol: str) -> str | None:
        if protocol == "segment":
            return why_refused(model, protocol, {"mode": "instances"})
        if (
            protocol == "generate"
            and self.with_masks
            and not (self.options.mask_prompt or _MASK_PROMPT in model.prompts)
        ):
            return (
                "it has no prompt that turns a box into a mask. If it can do that, give one in 'mask_prompt'."
            )
        return None

    def infer(self, samples: Sequence[Sample], setup: Setup) -> Inference:
        labels = list(samples[0]["categories"])
        if any(sample["categories"] != samples[0]["categories"] for sample in samples):
            raise ValueError("every row must have the same categories")
        if setup.protocol != "generate":
            settings: dict[str, Any] = {
                "labels": labels,
                **({"mode": "instances"} if self.with_masks else {}),
            }
            found = yield [
                Request(setup.protocol, image=sample["image"], settings=settings) for sample in samples
            ]
            return [Answer(regions_as_output(each), {"confidence": "model"}) for each in found]

        wants_logprobs = self.options.confidence == "location_tokens"
        settings = {**setup.generation, **({"token_logprobs": True} if wants_logprobs else {})}
        requests = [
            Request(
                "generate",
                image=sample["image"],
                prompt=setup.prompt(sample, labels=labels),
                settings=settings,
            )
            for sample in samples
        ]
        generations = yield requests
        answers = [setup.answer(*pair) for pair in zip(requests, generations, strict=True)]
        if not self.with_masks:
            return answers

        rounds = [self._mask_requests(*pair, setup) for pair in zip(samples, answers, strict=True)]
        outlines = iter((yield [request for each in rounds for request in each.values()]))
        with_masks = []
        for answer, asked in zip(answers, rounds, strict=True):
            own = {coordinates: next(outlines) for coordinates in asked}
            answer.details["truncated"] |= any(each.truncated for each in own.values())
            output = {
                "text": answer.output,
                "masks": {coordinates: each.tagged_text for coordinates, each in own.items()},
            }
            with_masks.append(Answer(output, answer.details))
        return with_masks

    def _mask_requests(self, sample: Sample, answer: Answer, setup: Setup) -> dict[str, Request]:
        """By the box as the model wrote it. None is made for a label that matches no category."""
        source = self.options.mask_prompt or setup.model_prompts[_MASK_PROMPT]
        ids, requests = self._ids_by_label(sample), {}
        for region in setup.parser(sample, answer)(answer.output).regions:
            if region.box and folded_label(region.label) in ids:
                written = _written(answer.output, region)
                prompt = setup.render(source, sample, coordinates=written, label=region.label)
                requests[written] = Request(
                    "generate", image=sample["image"], prompt=prompt, settings=setup.generation
                )
        return requests

    def _ids_by_label(self, sample: Sample) -> dict[str, int]:
        ids = {folded_label(name): category for name, category in sample["categories"].items()}
        return ids | {label: ids[name] for label, name in self._aliases.items()}

    def predict(self, sample: Sample, answer: Answer, parse: Parse) -> Prediction:
        counts: Counter[str] = Counter()
        if isinstance(answer.output, list):
            found = as_records(answer.output, "score", "mask" if self.with_masks else "box")
        else:
            found = self._from_text(answer, parse, counts)
        detections: list[Record] = []
        ids, unmatched = self._ids_by_label(sample), []
        known = set(ids.values())
        if isinstance(answer.output, list):
            ids = with_other_spellings(ids)
        for each in found:
            label = as_text(each.get("label", each.get("category_id")))
            category = (
                as_whole_number(each["category_id"])
                if "category_id" in each
                else ids.get(folded_label(label))
            )
            if (name := each.get("category_name")) and ids.get(folded_label(str(name)), category) != category:
                counts[NAMED_OTHERWISE] += 1
            if category not in known:
                unmatched.append(label)
            elif not self.with_masks:
                box = list(as_four_numbers(each["box"]))
                detections.append({"category_id": category, "score": as_number(each["score"]), "box": box})
            else:
                # A box without an outline stays, as a false positive.
                mask = predicted_mask(each["mask"], answer, counts) or masks.empty(
                    answer.details["image_size"]
                )
                counts["empty_masks"] += not masks.area(mask)
                detections.append({"category_id": category, "score": as_number(each["score"]), "mask": mask})
        counts.update(oddities([as_four_numbers(each["box"]) for each in found if "box" in each], answer))
        answer.details["unmatched_labels"] = unmatched
        return Prediction(detections, {**counts, "unmatched_labels": len(unmatched)})

    def _from_text(self, answer: Answer, parse: Parse, counts: Counter[str]) -> list[Record]:
        text: Any = answer.output
        outlines = {}
        if self.with_masks:
            if not (isinstance(text, Mapping) and isinstance(text.get("masks"), Mapping)):
                raise ValueError(f'expected {{"text": ..., "masks": {{BOX: OUTLINE}}}}, not {excerpt(text)}')
            outlines = text["masks"]
            text = answer.output.get("text")
        parsed = parse(text)
        boxes = [region for region in parsed.regions if region.box]
        logprobs = (
            answer.details.get("token_logprobs") if self.options.confidence == "location_tokens" else None
        )
        logprobs = sorted(logprobs or (), key=itemgetter(0))
        answer.details["confidence"] = "location_tokens" if logprobs else "constant"
        counts["malformed"] += parsed.malformed
        counts["unparsed"] += not boxes and (parsed.text or "").strip("`json \n") not in ("", "[]")
        found: list[Record] = []
        for region in boxes:
            score = _confidence(region, logprobs)
            counts["boxes_without_confidence"] += score is None and self.options.confidence != "constant"
            found.append({"label": region.label, "box": region.box, "score": 1.0 if score is None else score})
            if self.with_masks:
                outline = parse(outlines.get(_written(text, region), ""), shapes="polygons")
                counts["malformed"] += outline.malformed
                found[-1]["mask"] = [polygon for part in outline.regions for polygon in part.polygons]
        return found

    def target(self, sample: Sample, answer: Answer) -> Record:
        size = answer.details["image_size"]
        objects = [
            each
            | (
                {"mask": masks.from_any(each["mask"], size)}
                if self.with_masks
                else {"box": list(each["box"])}
            )
            for each in sample["objects"]
        ]
        return {"image_id": sample.id, "objects": objects}

    def count_across_rows(self, predictions: Sequence[Any], targets: Sequence[Any]) -> Mapping[str, int]:
        objects = [each for target in targets for each in target["objects"]]
        counts = {
            "ignored_crowds": sum(bool(each.get("iscrowd")) for each in objects),
            "empty_true_masks": sum("mask" in each and not masks.area(each["mask"]) for each in objects),
        }
        return {name: count for name, count in counts.items() if count}

    def write_submission(self, samples: Sequence[Sample], predictions: Sequence[Any]) -> list[Record]:
        pairs = zip(samples, predictions, strict=True)
        return [
            {"image_id": sample.id, **coco.coco_record(each)} for sample, found in pairs for each in found
        ]

    def read_submission(self, records: Sequence[Mapping[str, Any]]) -> list[tuple[Any, Any]] | None:
        if not all("image_id" in record and "category_id" in record for record in records):
            return None
        by_image = defaultdict(list)
        shape = "segmentation" if self.with_masks else "bbox"
        for number, record in enumerate(as_records(records, "score", shape), 1):
            try:
                by_image[as_text(record["image_id"])].append(self._from_result(record))
            except ValueError as error:
                raise ValueError(f"row {number}: {error}") from error
        return list(by_image.items())

    def _from_result(self, record: Mapping[str, Any]) -> Record:
        found = {key: record[key] for key in ("category_id", "category_name", "score") if key in record}
        if self.with_masks:
            return found | {"mask": from_json_text(record["segmentation"])}
        x, y, width, height = as_four_numbers(record["bbox"])
        return found | {"box": [x, y, x + width, y + height]}

    def absent_from_submission(self) -> list[Record]:
        return []

    def prediction_on_failure(self, sample: Sample) -> Json:
        return []

    def report_pictures(self, sample: Sample, line: SampleLine) -> Sequence[Picture]:
        names = {number: name for name, number in sample["categories"].items()}

        def region(found: Record) -> Region:
            box = found.get("box")
            return Region(label=names[found["category_id"]], box=box and tuple(box), mask=found.get("mask"))

        ranked = sorted(line["prediction"], key=lambda each: -each["score"])
        shown = ranked[:1] + [each for each in ranked[1:] if each["score"] >= _LOWEST_CONFIDENCE_SHOWN]
        true = line["target"]["objects"] if line["target"] else ()
        return [Picture(sample["image"], true=[*map(region, true)], predicted=[*map(region, shown)])]

    def report_fields(self, sample: Sample, line: SampleLine) -> Mapping[str, Json]:
        return written_answer(line)

    def answer_warnings(self, lines: Sequence[SampleLine], metrics: Collection[str]) -> Iterable[str]:
        yield from unmatched_label_warnings(lines)
        yield from box_order_warnings(lines)
        if count := sum(line["counts"].get(NAMED_OTHERWISE, 0) for line in lines):
            yield (
                f"the category_name of {count} results is that of another category than their category_id. The ids "
                "were used. If they are the detector's own, write the task's ids into the file."
            )

    def export_refusal(self) -> str | None:
        if self.with_masks:
            return "its masks need a second round of requests."
        if self.options.confidence != "constant":
            return (
                "the host gives no token probabilities. Pass --task_args confidence=constant to do without."
            )
        return None

    @classmethod
    def task_skeleton(cls) -> Skeleton | None:
        return squares_task(
            lambda square: {
                "categories": [{"id": 1, "name": "square"}],
                "objects": [{"category_id": 1, "bbox": square.box}],
            }
        )


def _written(text: str, region: Region) -> str:
    return text[slice(*region.span)] if region.span else str(region.box)


def _confidence(region: Region, logprobs: Sequence[Sequence[float]]) -> float | None:
    """Microsoft's rule: the geometric mean of the probabilities of the box's location tokens."""
    start, end = region.span or (0, 0)
    first, last = (bisect_left(logprobs, offset, key=itemgetter(0)) for offset in (start, end))
    own = [logprob for _, logprob in logprobs[first:last]]
    return math.exp(sum(own) / len(own)) if own else None
