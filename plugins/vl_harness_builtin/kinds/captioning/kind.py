"""Captions, compared with those that people wrote."""

import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Literal

from vl_harness_builtin.kinds.captioning import scripts
from vl_harness_builtin.kinds.captioning.java import require_java
from vl_harness_builtin.kinds.common.clipscore import ClipScoreOptions, clamping_warnings
from vl_harness_builtin.kinds.common.media import MEDIA_COLUMNS, MediaOptions, filled_media_columns
from vl_harness_builtin.kinds.common.rows import warn_of_repeats
from vl_harness_builtin.kinds.common.skeletons import squares_task
from vl_harness_builtin.kinds.common.text import TextKind
from vl_tasks.errors import UsageError, by_count, count_of, log
from vl_tasks.kind import (
    Answer,
    Column,
    SampleLine,
    Setup,
    Skeleton,
    as_texts,
)
from vl_tasks.types import Job, Sample

_USE_UNICODE = "Pass --task_args tokenizer=unicode."


class Captioning(TextKind):
    """How close is the model's caption to the human ones?"""

    default_metrics = ("cider", "bleu4", "rouge_l")
    default_prompt = "Write a short caption for this image, in one sentence."
    submission_keys = ("image_id", "caption")
    prediction_type = "caption"
    texts_column, separators = "references", ";|"

    class Options(MediaOptions, ClipScoreOptions):
        judge: str | None = None
        tokenizer: Literal["python", "java", "unicode"] = "python"

    options: Options

    @property
    def columns(self) -> Mapping[str, Column]:
        return {**MEDIA_COLUMNS, "references": Column(as_texts, is_target=True)}

    def check(self) -> None:
        if self.options.tokenizer == "java":
            try:
                require_java()
            except UsageError as error:
                raise UsageError(f"tokenizer: {error}") from error

    def inspect_rows(self, samples: Sequence[Sample], is_whole: bool) -> None:
        if not any(map(filled_media_columns, samples)):
            raise ValueError(
                "no row has an image or a video to caption. Map the column, as in `columns: {image: NAME}`"
            )
        warn_of_repeats(samples, "image")
        super().inspect_rows(samples, is_whole)
        if self.options.tokenizer != "unicode":
            _warn_of_scripts(samples, self.options.tokenizer)

    def media_column(self, sample: Sample) -> str | None:
        column = super().media_column(sample)
        if self.options.judge and column != "image":
            raise ValueError(
                f"{sample.where} has no 'image', which CLIPScore's judge needs in every row: it takes neither "
                "'images' nor 'video'. Remove 'judge' and its metrics"
            )
        return column

    def target(self, sample: Sample, answer: Answer) -> list[str]:
        return sample["references"]

    def example_reply(self, sample: Sample, setup: Setup) -> str:
        return sample["references"][0]

    def judge_predictions(
        self, samples: Sequence[Sample], predictions: Sequence[str | None], metrics: Collection[str]
    ) -> Job[Sequence[Mapping[str, float]]]:
        captions = [text or "" for text in predictions]
        return self.options.cosines(samples, captions, with_references="refclipscore" in metrics)

    def answer_warnings(self, lines: Sequence[SampleLine], metrics: Collection[str]) -> Iterable[str]:
        if self.options.clamp:
            negative = sum(line["details"].get("judge", {}).get("cosine", 0) < 0 for line in lines)
            yield from clamping_warnings(negative, len(lines), "to keep them apart, set clamp=false")
        if self.options.tokenizer != "unicode":
            yield from _unsplit_caption_warnings(lines)
            yield from _composition_warnings(lines)

    @classmethod
    def task_skeleton(cls) -> Skeleton | None:
        return squares_task(lambda square: {"references": [square.caption, square.name]})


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


def _composition_warnings(lines: Sequence[SampleLine]) -> Iterator[str]:
    """An accented letter may be one code point or several, and Stanford's tokenizer tells the two apart."""

    def misses_a_word(caption: str, references: Sequence[str]) -> bool:
        own, others = set(caption.split()), set(" ".join(references).split())
        composed = {unicodedata.normalize("NFC", word) for word in others if not word.isascii()}
        return any(unicodedata.normalize("NFC", word) in composed for word in own - others)

    if count := sum(misses_a_word(line["prediction"] or "", line["target"] or ()) for line in lines):
        yield (
            f"{count} of {count_of(len(lines), 'caption')} {by_count(count, 'has', 'have')} a word that looks like "
            "a reference's, but does not match it, since its letters are composed differently. "
            "Save both in Unicode's form NFC."
        )


def _unsplit_caption_warnings(lines: Sequence[SampleLine]) -> Iterator[str]:
    references = [line["target"] or () for line in lines]
    pairs = zip(lines, references, strict=True)
    captions = [
        line["prediction"] or "" for line, texts in pairs if scripts.in_spaceless_script(" ".join(texts))
    ]
    if scripts.lack_spaces(captions) and not scripts.rows_without_spaces(references):
        yield (
            "the references are split into words, but the captions have no spaces between theirs, so few "
            "can match. To split both into characters, pass --task_args tokenizer=unicode."
        )
