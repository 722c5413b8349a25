"""Kinds whose answer is text: captions and answers to questions."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from vl_tasks._data.columns import Column, as_filled_text, as_text, as_texts
from vl_tasks._data.sample import Sample, warn_of_repeats
from vl_tasks._errors import UsageError, excerpt
from vl_tasks._kinds.base import Answer, Kind, Parse, Prediction
from vl_tasks._kinds.clipscore import ClipScoreOptions
from vl_tasks._kinds.generation import GenerationKind
from vl_tasks._metrics import scripts
from vl_tasks._metrics.java import require_java
from vl_tasks._metrics.vqa import normalised
from vl_tasks._progress import log

_USE_UNICODE = "Pass --task_args tokenizer=unicode."


class TextKind(GenerationKind):
    submission_keys: tuple[str, str]
    """What the benchmark's own result files call the id and the text."""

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


class Captioning(TextKind):
    """How close is the model's caption to the human ones?"""

    default_metrics = ("cider", "bleu4", "rouge_l")
    default_prompt = "Write a short caption for this image, in one sentence."
    submission_keys = ("image_id", "caption")

    class Options(ClipScoreOptions):
        judge: str | None = None
        tokenizer: Literal["python", "java", "unicode"] = "python"

    @property
    def columns(self) -> Mapping[str, Column]:
        return {"image": Column(is_image=True), "references": Column(as_texts, is_target=True)}

    def check(self) -> None:
        if self.options.tokenizer == "java":
            try:
                require_java()
            except UsageError as error:
                raise UsageError(f"tokenizer: {error}") from error

    def survey(self, samples: Sequence[Sample], is_whole: bool) -> None:
        warn_of_repeats(samples, "image")
        _warn_of_joined_texts(samples, "references", ";|")
        if self.options.tokenizer != "unicode":
            _warn_of_scripts(samples, self.options.tokenizer)

    def target(self, sample: Sample, answer: Answer) -> list[str]:
        return sample["references"]


class Vqa(TextKind):
    """Does the model's answer to a question agree with the human ones?"""

    default_metrics = ("vqa_accuracy", "exact_match")
    default_prompt = "{{ question }}\nAnswer the question using a single word or phrase."
    submission_keys = ("question_id", "answer")

    class Options(Kind.Options):
        normalize_submission: bool = False

    @property
    def columns(self) -> Mapping[str, Column]:
        return {
            "image": Column(is_image=True),
            "question": Column(as_filled_text),
            "answers": Column(as_texts, is_target=True),
            "answer_type": Column(as_text, is_target=True, required=False),
            "submission_ids": Column(required=False, is_shared=True),
        }

    def survey(self, samples: Sequence[Sample], is_whole: bool) -> None:
        _warn_of_joined_texts(samples, "answers", ",;|")

    def target(self, sample: Sample, answer: Answer) -> dict[str, Any]:
        return {name: sample[name] for name in ("answers", "answer_type") if name in sample.values}

    def write_submission(self, samples: Sequence[Sample], predictions: Sequence[Any]) -> list[dict[str, Any]]:
        """The server wants every question of the test set, even for test-dev."""
        if self.options.normalize_submission:
            predictions = [normalised(text or "") for text in predictions]
        answered = {sample.id for sample in samples}
        others = [each for each in samples[0].values.get("submission_ids", ()) if each not in answered]
        blanks = [{"question_id": each, "answer": ""} for each in others]
        return super().write_submission(samples, predictions) + blanks


def _warn_of_scripts(samples: Sequence[Sample], tokenizer: str) -> None:
    references = [sample.values.get("references", ()) for sample in samples]
    spaceless = scripts.rows_without_spaces(references)
    if spaceless:
        consequence = (
            "They and their captions are scored with a token for each character, and without punctuation."
            if tokenizer == "python"
            else f"Stanford's tokenizer takes each clause for one word, so few can match. {_USE_UNICODE}"
        )
        log.warning(
            "%s: the references of this row and of %d more have no spaces between their words. %s",
            *(samples[min(spaceless)].where, len(spaceless) - 1, consequence),
        )
    broken = [
        samples[row]
        for row, texts in enumerate(references)
        if row not in spaceless and any(map(scripts.has_marks_that_stanford_drops, texts))
    ]
    if broken:
        log.warning(
            "%s: the references of this row and of %d more have vowel signs or other marks that Stanford's "
            "rules drop, which breaks their words apart. %s",
            *(broken[0].where, len(broken) - 1, _USE_UNICODE),
        )


def _warn_of_joined_texts(samples: Sequence[Sample], column: str, separators: str) -> None:
    lone = (sample for sample in samples if len(sample.values.get(column, ())) == 1)
    unbracketed = (sample for sample in lone if not sample[column][0].startswith("["))
    joined = [sample for sample in unbracketed if any(each in sample[column][0] for each in separators)]
    if len(joined) > len(samples) / 4:
        log.warning(
            '%s: %s is read as one text, and so are %d more like it. Write several %s as ["one", "two"].',
            *(joined[0].where, excerpt(joined[0][column][0]), len(joined) - 1, column),
        )
