"""Questions of how many things an image shows."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated

from pydantic import Field

from vl_harness_builtin.kinds.common.finding import NO_SUCH_CLASS, FindingKind, label_names
from vl_harness_builtin.kinds.common.skeletons import squares_task
from vl_harness_builtin.kinds.counting.reading import count_in, things_in
from vl_tasks.errors import excerpt
from vl_tasks.kind import (
    Answer,
    Column,
    Kind,
    Parse,
    Prediction,
    Setup,
    Skeleton,
    as_filled_text,
    as_text,
    as_whole_number,
)
from vl_tasks.types import Region, Request, Sample

_LOCATION_TOKEN = re.compile(r"<(?:loc_?|patch_index_)[0-9]")
_PREPOSITION = re.compile(r" (?:of|in|on|with) ")


class Counting(FindingKind):
    """How many things are there? The model says a number, or its boxes are counted."""

    prediction_type = "count"
    default_metrics = ("accuracy",)
    default_prompt = "{{ question }}\nAnswer with a single number."
    prompt_variables = ("things",)
    fallback_prompt_names = ("built-in:counting", "vqa")

    class Options(Kind.Options):
        min_confidence: Annotated[float, Field(ge=0, le=1)] = 0.5

    options: Options

    @property
    def columns(self) -> Mapping[str, Column]:
        return {
            "image": Column(is_image=True),
            "question": Column(as_filled_text, for_prompt_only=True),
            "things": Column(as_filled_text, required=False),
            "number": Column(_as_count, is_target=True),
            # A caption that states the count. As a target, it is kept from every prompt.
            "text": Column(is_target=True, required=False),
        }

    def phrase_of(self, sample: Sample) -> str:
        if things := _things(sample):
            return things
        raise ValueError(
            f'{sample.where}: {excerpt(sample["question"])} does not ask "How many THINGS", so it is not known '
            "what to detect. Give that in the column 'things'"
        )

    def request_for(self, sample: Sample, setup: Setup) -> Request:
        things = _things(sample)
        prompt = setup.prompt(sample, things=things) if things else setup.prompt(sample)
        return Request("generate", image=sample["image"], prompt=prompt, settings=setup.generation)

    def predict(self, sample: Sample, answer: Answer, parse: Parse) -> Prediction:
        output = answer.output
        if isinstance(output, list):
            boxes = self.listed_boxes(sample, output, self.options.min_confidence)
            if boxes is None:
                return Prediction(None, {"unparsed": 1, NO_SUCH_CLASS: 1})
            return Prediction(len(boxes), {"counted_boxes": 1})
        if type(output) in (int, float):
            output = as_text(output)
        # Plain numbers in brackets may be anything, but these tokens are only ever coordinates.
        if isinstance(output, str) and _LOCATION_TOKEN.search(output):
            parsed = parse(output)
            count = self._count_of(parsed.regions, sample, answer) or None
            counts = {"unparsed": not count, "counted_boxes": bool(count), "malformed": parsed.malformed}
            return Prediction(count, counts)
        count = count_in(parse(output, text_only=True).text or "")
        return Prediction(count, {"unparsed": count is None})

    def _count_of(self, regions: Sequence[Region], sample: Sample, answer: Answer) -> int:
        """Florence-2 boxes each noun of "photos of fruit" apart, and only the first is to be counted."""
        things = self.phrase_of(sample)
        for name in (things, _PREPOSITION.split(things)[0]):
            if count := sum(label_names(region.label, name) for region in regions):
                return count
        # A model that was asked for these things alone may garble their name.
        was_asked = things in (answer.details.get("prompt") or "")
        return len(regions) if was_asked and len({region.label for region in regions}) == 1 else 0

    def target(self, sample: Sample, answer: Answer) -> int:
        return sample["number"]

    def example_reply(self, sample: Sample, setup: Setup) -> str:
        return str(sample["number"])

    @classmethod
    def task_skeleton(cls) -> Skeleton | None:
        return squares_task(lambda square: {"question": "How many squares are there?", "number": 1})


def _things(sample: Sample) -> str | None:
    return sample.values.get("things") or things_in(sample["question"])


def _as_count(cell: object) -> int:
    if (count := as_whole_number(cell)) < 0:
        raise ValueError(f"expected a count, not {excerpt(cell)}")
    return count
