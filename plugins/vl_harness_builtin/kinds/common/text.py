"""Kinds whose answer is text: captions and answers to questions."""

from collections.abc import Mapping, Sequence
from typing import Any

from vl_tasks.errors import excerpt, log
from vl_tasks.kind import (
    Answer,
    GenerationKind,
    Parse,
    Prediction,
    Setup,
    as_text,
    user_turn,
)
from vl_tasks.types import Json, Request, Sample


class TextKind(GenerationKind):
    """A kind whose prediction is the text that the parser finds."""

    submission_keys: tuple[str, str]
    """What the benchmark's own result files call the id and the text."""

    rows_are_independent = True

    def request_for(self, sample: Sample, setup: Setup) -> Request:
        prompt, media = setup.prompt(sample), self.options.media_of(sample)
        if len(media) == 1 and media[0] is sample.values.get("image"):  # a marker stays text here
            return Request("generate", image=media[0], prompt=prompt, settings=setup.generation)
        try:
            turn = user_turn(prompt or "", media)
        except ValueError as error:
            raise ValueError(f"{sample.where}: {error}") from error
        return Request("generate", messages=[turn], settings=setup.generation)

    def predict(self, sample: Sample, answer: Answer, parse: Parse) -> Prediction:
        text = parse(answer.output).text
        return Prediction(text or None, {"unparsed": not text})

    def write_submission(self, samples: Sequence[Sample], predictions: Sequence[Any]) -> list[dict[str, Any]]:
        pairs = zip((sample.id for sample in samples), (text or "" for text in predictions), strict=True)
        return [dict(zip(self.submission_keys, pair, strict=True)) for pair in pairs]

    def read_submission(self, records: Sequence[Mapping[str, Any]]) -> list[tuple[Any, Any]] | None:
        identifier, text = self.submission_keys
        if not all(identifier in record and text in record for record in records):
            return None
        return [(record[identifier], record[text]) for record in records]

    def prediction_on_failure(self, sample: Sample) -> Json:
        return None

    def read_saved_output(self, value: Json, *, is_table_cell: bool) -> Json:
        """The JSON number 2.0 is the answer 2."""
        is_number = type(value) in (int, float) and value == value
        return as_text(value) if is_number and not is_table_cell else value


def warn_of_joined_texts(samples: Sequence[Sample], column: str, separators: str) -> None:
    lone = (sample for sample in samples if len(sample.values.get(column, ())) == 1)
    unbracketed = (sample for sample in lone if not sample[column][0].startswith("["))
    joined = [sample for sample in unbracketed if any(each in sample[column][0] for each in separators)]
    if len(joined) > len(samples) / 4:
        log.warning(
            '%s: %s is read as one text, and so are %d more like it. Write several %s as ["one", "two"].',
            *(joined[0].where, excerpt(joined[0][column][0]), len(joined) - 1, column),
        )
