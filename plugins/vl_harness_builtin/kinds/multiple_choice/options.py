"""The keys of a multiple-choice task, and what they make of a row."""

from collections.abc import Sequence
from string import ascii_uppercase
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from vl_harness_builtin.kinds.common.media import MediaOptions
from vl_harness_builtin.kinds.multiple_choice.choices import AnswerFormat, Choices, letters_in_question
from vl_harness_builtin.kinds.multiple_choice.open_answers import OPEN_MATCHES
from vl_tasks.errors import excerpt
from vl_tasks.types import Sample


class ChoiceOptions(MediaOptions):
    """The keys of the kind `multiple_choice`."""

    method: Literal["generate", "likelihood"] = "generate"
    likelihood: Literal["mean", "sum"] = "mean"
    choice_text: str | None = None
    """By likelihood: a template of what is scored for an option, over `choice`, `letter` and `question`."""
    circular: bool = False
    answer_format: AnswerFormat | None = None
    letters: str | None = Field(default=None, pattern="^[A-Z]{2,26}$")
    """Those of a row that lists no options, since they stand in its question or picture."""
    open_match: str | None = None
    """Makes rows without options open questions, and names how their answers are matched."""
    keep_unanswerable: bool = False
    """A row whose answer is none of its options counts as wrong, and is no error."""
    only_marked_images: bool = False
    """If the prompt places any of a row's `images`, those that it does not place are not shown."""
    ask_grader: bool = False
    """The protocol has a grader say which option an unread answer means."""
    submission: Literal["letters", "bracketed_letters", "mmbench"] = "letters"

    @field_validator("open_match")
    @classmethod
    def _is_known(cls, name: str | None) -> str | None:
        if name is not None and name not in OPEN_MATCHES:
            raise ValueError(f"expected one of {', '.join(OPEN_MATCHES)}, not {excerpt(name)}")
        return name

    @model_validator(mode="after")
    def _keys_suit_the_method(self) -> Self:
        if self.method == "generate" and (self.choice_text or self.likelihood != "mean"):
            raise ValueError("'choice_text' and 'likelihood' apply only with `method: likelihood`")
        return self

    @property
    def asks_grader(self) -> bool:
        """By likelihood there is nothing to read."""
        return self.ask_grader and self.method == "generate"

    def choices_of(self, sample: Sample) -> Choices:
        """The row's options, which an open question has none of. Raises `ValueError` if they are missing."""
        if cells := sample.values.get("choices"):
            return Choices.of_cells(cells)
        if self.letters and not (self.open_match and sample.values.get("answer") not in list(self.letters)):
            return Choices(tuple(self.letters))
        if self.open_match:
            return Choices()
        raise ValueError(
            "it has no 'choices'. Map them with `columns: {choices: NAME}`. If the options stand in the question "
            "or the picture, set `letters: ABCD`, and if it is an open question, `open_match: exact`"
        )

    def listed_letters(self, sample: Sample) -> Sequence[str]:
        """The letters of the options that the row lists, in its `choices` or in its question."""
        choices = self.choices_of(sample)
        if choices.texts:
            return choices.letters
        return letters_in_question(sample.values.get("question", ""), choices.letters)

    def offered_letters(self, sample: Sample) -> Sequence[str]:
        """The letters that the model can choose from: fewer than `letters` if the row lists fewer."""
        return self.listed_letters(sample) or self.choices_of(sample).letters

    def right_answer(self, sample: Sample) -> str | list[str]:
        """The right letter, or an open question's answer. Raises `ValueError` if the row does not say which."""
        choices, answer = self.choices_of(sample), sample["answer"]
        if not choices.letters:
            return answer
        if self.keep_unanswerable and self.answer_format not in (None, "text"):
            choices = Choices(sorted({*choices.letters, *(self.letters or ascii_uppercase)}))
        return choices.letter_of(answer, self.answer_format)

    def rotated_question(self, sample: Sample) -> str | None:
        """In a file that holds the rotations: the question of which this row is one."""
        return sample.values.get("rotation_of") if self.circular else None

    def rotations_of(self, sample: Sample) -> int:
        """How often the row is asked. A file that holds the rotations has a row for each."""
        if not self.circular or "rotation_of" in sample.values:
            return 1
        choices = self.choices_of(sample)
        if choices.letters and not choices.texts:
            raise ValueError("`circular: true` rotates the 'choices', and it has none")
        if choices.carry_their_letters:
            raise ValueError("`circular: true` cannot rotate options that start with their own letters")
        if self.asks_grader:
            raise ValueError(
                "a grader reads one answer for each row. To rotate the options, set `ask_grader: false`"
            )
        return len(choices.texts) or 1
