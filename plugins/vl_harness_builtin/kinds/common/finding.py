"""The base of the kinds that ask for all things which a phrase names, of a detector or of a model that writes."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence

from vl_harness_builtin.kinds.common.regions import regions_as_output
from vl_tasks.errors import count_of, excerpt
from vl_tasks.kind import (
    Answer,
    GenerationKind,
    Inference,
    SampleLine,
    Setup,
    as_four_numbers,
    as_number,
    as_records,
    as_text,
    from_json_text,
)
from vl_tasks.types import Box, Json, Request, Sample

NO_SUCH_CLASS = "no_such_class"
"""The count of answers in which a detector names only other things than it was asked for."""

_IRREGULAR_PLURALS = {
    "person": "people", "man": "men", "child": "children", "mouse": "mice", "goose": "geese", "die": "dice",
    "foot": "feet", "tooth": "teeth", "y": "ies", "f": "ves", "fe": "ves",
}  # fmt: skip


def label_names(label: str, phrase: str) -> bool:
    """Whether the label is the phrase or its English singular, but for case and spacing."""
    label, phrase = (" ".join(text.casefold().split()) for text in (label, phrase))
    irregular = (
        label.removesuffix(ending) + plural
        for ending, plural in _IRREGULAR_PLURALS.items()
        if label.endswith(ending)
    )
    return phrase in (label, f"{label}s", f"{label}es", *irregular)


class FindingKind(GenerationKind):
    """A kind that asks its question of a model that writes text, and gives a detector a phrase as its one label."""

    protocols: Sequence[str] = ("generate", "detect")
    rows_are_independent = True

    @abstractmethod
    def phrase_of(self, sample: Sample) -> str:
        """What a detector is to find. Raises `ValueError` if the row does not say."""

    def infer(self, samples: Sequence[Sample], setup: Setup) -> Inference:
        if setup.protocol == "generate":
            return (yield from super().infer(samples, setup))
        found = yield [
            Request("detect", image=sample["image"], settings={"labels": [self.phrase_of(sample)]})
            for sample in samples
        ]
        return [Answer(regions_as_output(each)) for each in found]

    def listed_boxes(self, sample: Sample, output: Sequence[Json], min_confidence: float) -> list[Box] | None:
        """The boxes of an output that is one box, several, or a detector's records.

        `None` if all records have other labels. A detector with fixed classes answers so to a phrase that it does
        not know, which is not to say that there is no such thing.
        """
        if not any(isinstance(each, Mapping) for each in output):
            is_one_box = bool(output) and not isinstance(output[0], list | tuple)
            return [as_four_numbers(each) for each in ([output] if is_one_box else output)]
        records = [
            each
            for each in as_records(output, "box", "score")
            if not each.get("label") or label_names(as_text(each["label"]), self.phrase_of(sample))
        ]
        confident = (each for each in records if as_number(each["score"]) >= min_confidence)
        return [as_four_numbers(each["box"]) for each in confident] if records else None

    def read_saved_output(self, value: Json, *, is_table_cell: bool) -> Json:
        """A detector's records in a table's cell are no text, whose every box would count."""
        records = from_json_text(value) if is_table_cell else None
        if isinstance(records, list) and any(
            isinstance(each, Mapping) and {"box", "score"} <= each.keys() for each in records
        ):
            return records
        return super().read_saved_output(value, is_table_cell=is_table_cell)

    def prediction_on_failure(self, sample: Sample) -> Json:
        return None

    def export_refusal(self) -> str | None:
        return None

    def answer_warnings(self, lines: Sequence[SampleLine], metrics: Collection[str]) -> Iterable[str]:
        if unknown := [line for line in lines if line["counts"].get(NO_SUCH_CLASS)]:
            yield (
                f"in {len(unknown)} of {count_of(len(lines), 'row')}, such as id {excerpt(unknown[0]['id'])}, "
                "no detection has the label that was asked for, as when a detector has fixed classes. "
                "Such rows count as wrong."
            )
