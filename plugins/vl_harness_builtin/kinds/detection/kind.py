"""Objects of known categories, from a detector or from a model that writes their boxes."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Literal

from pydantic import SerializerFunctionWrapHandler, model_serializer

from vl_harness_builtin.dialects.prompts import PROMPTS
from vl_harness_builtin.kinds.common.masks import check_stated_sizes
from vl_harness_builtin.kinds.common.regions import (
    SIZE_COLUMNS,
    box_order_warnings,
    example_frame,
    regions_as_output,
    unmatched_label_warnings,
    why_refused,
    written_answer,
)
from vl_harness_builtin.kinds.common.skeletons import squares_task
from vl_harness_builtin.kinds.detection.metrics import METRICS
from vl_harness_builtin.kinds.detection.objects import (
    Categories,
    as_objects,
    folded_label,
    settle_categories,
    warn_of_odd_objects,
)
from vl_harness_builtin.kinds.detection.reading import (
    NAMED_OTHERWISE,
    AnswerReader,
    joined_answer,
    written_box,
)
from vl_harness_builtin.kinds.detection.records import Instance, Target, coco_result, outputs_by_image
from vl_tasks import masks
from vl_tasks.errors import count_of, excerpt, log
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
)
from vl_tasks.model import Model
from vl_tasks.types import Json, Region, Request, Sample, Settings

_MASK_PROMPT = "detection_mask"
_LOWEST_CONFIDENCE_SHOWN = 0.5


class Detection(Kind):
    """Which objects of known categories are where? Boxes or instance masks, by COCO's rules."""

    protocols: Sequence[str] = ("detect", "generate")
    parses_text = True
    needs_image_size = True
    prediction_type = "detections"
    prompt_variables = ("labels", "each_label")
    default_metrics = tuple(metric.name for metric in METRICS)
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
        def _without_usual_format(self, dump: SerializerFunctionWrapHandler) -> dict[str, object]:
            """Stored runs may lack the key, and `compare` would take that for another protocol."""
            return {key: value for key, value in dump(self).items() if (key, value) != ("box_format", "xywh")}

    options: Options

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self.with_masks = options.iou_type == "segm"
        self.protocols = ("segment", "generate") if self.with_masks else self.protocols
        self._aliases = {folded_label(label): folded_label(name) for label, name in options.aliases.items()}
        self._latest_ids: tuple[Categories | None, dict[str, int]] = None, {}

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

    def _categories(self, cell: object) -> Categories:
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
        of_dialect = PROMPTS.get(model.dialect, {}) if model.takes_dialect_prompts else {}
        has_mask_prompt = self.options.mask_prompt or _MASK_PROMPT in {*model.prompts, *of_dialect}
        if protocol == "generate" and self.with_masks and not has_mask_prompt:
            return (
                "it has no prompt that turns a box into a mask. If it can do that, give one in 'mask_prompt'."
            )
        return None

    def infer(self, samples: Sequence[Sample], setup: Setup) -> Inference:
        labels = list(samples[0]["categories"])
        if any(sample["categories"] != samples[0]["categories"] for sample in samples):
            raise ValueError("every row must have the same categories")
        if setup.protocol != "generate":
            settings: dict[str, Json] = {"labels": labels}
            if self.with_masks:
                settings["mode"] = "instances"
            found = yield [
                Request(setup.protocol, image=sample["image"], settings=settings) for sample in samples
            ]
            return [Answer(regions_as_output(each), {"confidence": "model"}) for each in found]

        settings = dict(setup.generation)
        if self.options.confidence == "location_tokens":
            settings["token_logprobs"] = True
        if len({setup.prompt(samples[0], labels=labels, each_label=name) for name in (*labels, "")}) > 1:
            return (yield from self._ask_for_each_label(samples, labels, settings, setup))
        requests = [
            Request(
                "generate",
                image=sample["image"],
                prompt=setup.prompt(sample, labels=labels, each_label=""),
                settings=settings,
            )
            for sample in samples
        ]
        generations = yield requests
        answers = [setup.answer(*pair) for pair in zip(requests, generations, strict=True)]
        if self.with_masks:
            return (yield from self._ask_for_masks(samples, answers, setup))
        return answers

    def _ask_for_each_label(
        self, samples: Sequence[Sample], labels: Sequence[str], settings: Settings, setup: Setup
    ) -> Inference:
        """A prompt that uses `each_label` is asked once for each category."""
        if self.with_masks:
            raise ValueError(
                "a prompt with each_label gives only boxes. For masks, ask for all labels at once"
            )
        requests = [
            Request(
                "generate",
                image=sample["image"],
                prompt=setup.prompt(sample, labels=labels, each_label=label),
                settings=settings,
            )
            for sample in samples
            for label in labels
        ]
        generations = yield requests
        answers = map(setup.answer, requests, generations)
        return [joined_answer({label: next(answers) for label in labels}) for _ in samples]

    def _ask_for_masks(self, samples: Sequence[Sample], answers: Sequence[Answer], setup: Setup) -> Inference:
        """The second round, which asks for the outline of each box."""
        rounds = [self._mask_requests(*pair, setup) for pair in zip(samples, answers, strict=True)]
        generations = yield [request for each in rounds for request in each.values()]
        outlines = iter(generations)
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
        """Requests by the box as the model wrote it. A label that matches no category gets none."""
        source = self.options.mask_prompt or setup.model_prompts.get(_MASK_PROMPT)
        if source is None:  # a plugin's dialect took the name of a built-in one
            raise ValueError(
                "the model's dialect has no prompt that turns a box into a mask. Give 'mask_prompt'"
            )
        ids, requests = self._ids_by_label(sample), {}
        for region in setup.parser(sample, answer)(answer.output).regions:
            if region.box and folded_label(region.label) in ids:
                written = written_box(answer.output, region, answer)
                prompt = setup.render(source, sample, coordinates=written, label=region.label)
                requests[written] = Request(
                    "generate", image=sample["image"], prompt=prompt, settings=setup.generation
                )
        return requests

    def _ids_by_label(self, sample: Sample) -> dict[str, int]:
        """Rows share one object of categories, whose names are folded once."""
        categories, ids = self._latest_ids
        if categories is not sample["categories"]:
            ids = {folded_label(name): category for name, category in sample["categories"].items()}
            ids |= {label: ids[name] for label, name in self._aliases.items()}
            self._latest_ids = sample["categories"], ids
        return ids

    def predict(self, sample: Sample, answer: Answer, parse: Parse) -> Prediction:
        wants_confidence = self.options.confidence == "location_tokens"
        reader = AnswerReader(answer, parse, with_masks=self.with_masks, wants_confidence=wants_confidence)
        return reader.prediction(self._ids_by_label(sample))

    def target(self, sample: Sample, answer: Answer) -> Target:
        size = answer.details["image_size"]
        if self.with_masks:
            objects = [each | {"mask": masks.from_any(each["mask"], size)} for each in sample["objects"]]
        else:
            objects = [each | {"box": list(each["box"])} for each in sample["objects"]]
        return {"image_id": sample.id, "objects": objects}

    def example_reply(self, sample: Sample, setup: Setup) -> str:
        """The boxes of all objects but crowds."""
        if self.with_masks:
            raise ValueError("its objects have masks, and a first reply lists boxes")
        names = sample["categories"].names_by_id()
        objects = (each for each in sample["objects"] if not each.get("iscrowd"))
        regions = [Region(label=names[each["category_id"]], box=each["box"]) for each in objects]
        return setup.write_regions(regions, example_frame(sample))

    def count_across_rows(
        self, predictions: Sequence[list[Instance]], targets: Sequence[Target]
    ) -> Mapping[str, int]:
        objects = [each for target in targets for each in target["objects"]]
        counts = {
            "ignored_crowds": sum(bool(each.get("iscrowd")) for each in objects),
            "empty_true_masks": sum("mask" in each and not masks.area(each["mask"]) for each in objects),
        }
        return {name: count for name, count in counts.items() if count}

    def names_of_metric_parts(self, samples: Sequence[Sample]) -> Mapping[str, str]:
        return {str(number): name for name, number in samples[0]["categories"].items()}

    def write_submission(
        self, samples: Sequence[Sample], predictions: Sequence[list[Instance]]
    ) -> Iterator[dict[str, object]]:
        pairs = zip(samples, predictions, strict=True)
        return (coco_result(sample.id, each) for sample, found in pairs for each in found)

    def read_submission(self, records: Sequence[Mapping[str, Json]]) -> list[tuple[str, list[Json]]] | None:
        if not all("image_id" in record and "category_id" in record for record in records):
            return None
        return list(outputs_by_image(records, self.with_masks).items())

    def absent_from_submission(self) -> list[Json]:
        return []

    def prediction_on_failure(self, sample: Sample) -> Json:
        return []

    def report_pictures(self, sample: Sample, line: SampleLine) -> Sequence[Picture]:
        names = sample["categories"].names_by_id()

        def region(found: Instance) -> Region:
            box = as_four_numbers(found["box"]) if "box" in found else None
            return Region(label=names[found["category_id"]], box=box, mask=found.get("mask"))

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
                f"the category_name of {count_of(count, 'result')} is that of another category than the category_id. "
                "The ids were used. If they are the detector's own, write the task's ids into the file."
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
