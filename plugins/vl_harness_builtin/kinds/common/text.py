"""The base of the kinds whose answer is text: captions, and answers to questions."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from vl_harness_builtin.kinds.common.media import MediaOptions, filled_media_columns
from vl_tasks.errors import excerpt, log
from vl_tasks.kind import Answer, GenerationKind, Parse, Prediction, Setup, as_text, user_turn
from vl_tasks.types import Clip, Json, Media, Request, Sample

_LATER_IMAGE = re.compile(r"<image[ _]?(?:[2-9]|[1-9][0-9]{1,3})>")


class TextKind(GenerationKind):
    """A kind that shows an image, several, a video or nothing, and predicts the text that the parser finds."""

    rows_are_independent = True
    options: MediaOptions

    submission_keys: tuple[str, str] | None = None
    """What the benchmark's own result files call the id and the text, if it has such files."""
    texts_column: str
    """The column of the texts that people wrote."""
    separators: str
    """Characters which suggest that a lone text in that column was meant as several."""

    _some_rows_lack_media = False

    def inspect_rows(self, samples: Sequence[Sample], is_whole: bool) -> None:
        """Makes one pass, since a long task's rows are read from disk."""
        by_column: Counter[str | None] = Counter()
        joined, marked = _Suspects(), _Suspects()
        for sample in samples:
            column = self.media_column(sample)
            by_column[column] += 1
            texts, question = sample.values.get(self.texts_column, ()), sample.values.get("question")
            if len(texts) == 1 and self._looks_joined(texts[0]):
                joined.add(sample)
            if column == "image" and isinstance(question, str) and _LATER_IMAGE.search(question):
                marked.add(sample)
        self._some_rows_lack_media = 0 < by_column[None] < len(samples)
        if joined.first and joined.count > len(samples) / 4:
            log.warning(
                '%s: %s is read as one text, and so are %d more like it. Write several %s as ["one", "two"].',
                *(joined.first.where, excerpt(joined.first[self.texts_column][0])),
                *(joined.count - 1, self.texts_column),
            )
        if marked.first:
            log.warning(
                "%s: the question names a further image, as do %d more, but the column 'image' gives one, and the "
                "marker stays text. To show several, set `columns: {images: [NAME, NAME]}`.",
                *(marked.first.where, marked.count - 1),
            )

    def media_column(self, sample: Sample) -> str | None:
        """The column that holds the row's media, if it has any. Raises `ValueError` if the kind cannot show them."""
        filled = filled_media_columns(sample)
        if len(filled) > 1:
            raise ValueError(
                f"{sample.where} has both '{filled[0]}' and '{filled[1]}', but a row shows only one of them"
            )
        return filled[0] if filled else None

    def _looks_joined(self, text: str) -> bool:
        return not text.startswith("[") and any(each in text for each in self.separators)

    def request_for(self, sample: Sample, setup: Setup) -> Request:
        prompt, image = setup.prompt(sample), sample.values.get("image")
        if isinstance(image, Media):  # a marker stays text here
            return Request("generate", image=image, prompt=prompt, settings=setup.generation)
        media = self.options.media_of(sample)
        if any(isinstance(each, Clip) for each in media):
            setup.facts["frames"] = self.options.frames
        try:
            turn = user_turn(prompt or "", media)
        except ValueError as error:
            raise ValueError(f"{sample.where}: {error}") from error
        return Request("generate", messages=[turn], settings=setup.generation)

    def predict(self, sample: Sample, answer: Answer, parse: Parse) -> Prediction:
        # A tokenizer opens a reply with a space. A saved answer without its prompt is taken as it was written.
        parsed = parse(answer.output, text_only=True, trim_start="prompt" in answer.details)
        text, counts = parsed.text, {"unparsed": not parsed.text}
        if parsed.is_fallback:
            counts["fallback"] = True
        if self._some_rows_lack_media and not filled_media_columns(sample):
            counts["without_media"] = True
        # An official scorer scores an empty answer too, which TextVQA's finds equal to "a".
        return Prediction(text if answer.details.get("parser") == "verbatim" else text or None, counts)

    def write_submission(
        self, samples: Sequence[Sample], predictions: Sequence[str | None]
    ) -> Iterable[dict[str, int | str]] | None:
        if self.submission_keys is None:
            return None
        id_key, text_key = self.submission_keys
        pairs = zip(samples, predictions, strict=True)
        return ({id_key: sample.id, text_key: text or ""} for sample, text in pairs)

    def read_submission(self, records: Sequence[Mapping[str, Json]]) -> list[tuple[Json, Json]] | None:
        if self.submission_keys is None:
            return None
        id_key, text_key = self.submission_keys
        if not all(id_key in record and text_key in record for record in records):
            return None
        return [(record[id_key], record[text_key]) for record in records]

    def prediction_on_failure(self, sample: Sample) -> Json:
        return None

    def read_saved_output(self, value: Json, *, is_table_cell: bool) -> Json:
        """The output as text: the JSON number 2.0 is the answer 2."""
        is_number = type(value) in (int, float) and value == value
        return as_text(value) if is_number and not is_table_cell else value


class _Suspects:
    """The rows that a warning is about: the first, and how many there are."""

    first: Sample | None = None
    count = 0

    def add(self, sample: Sample) -> None:
        self.first = self.first or sample
        self.count += 1
