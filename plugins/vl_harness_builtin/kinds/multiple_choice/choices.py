"""The options of a row, their letters and rotations, and which of them the row's answer names."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Literal

from vl_tasks.errors import excerpt
from vl_tasks.kind import as_filled_text, as_text, as_texts, from_json_text
from vl_tasks.types import Json

AnswerFormat = Literal["letter", "position", "position_from_1", "text"]

_LETTER = re.compile(r"\(([A-Za-z]+)\)|([A-Za-z]+)[.)]?")


def as_choices(cell: object) -> list[str | None]:
    """A row's options. An absent one before others is `None`, so that those keep their letters."""
    items = from_json_text(cell)
    if isinstance(cell, float) and cell != cell:
        return []
    if not isinstance(items, list | tuple):
        raise ValueError(
            f'expected a list of options, not {excerpt(cell)}. Write it as ["one", "two"], '
            "or name a column for each, as in `columns: {choices: [A, B, C]}`"
        )
    texts = [_option_text(item) for item in items]
    while texts and texts[-1] is None:
        texts.pop()
    return texts


def _option_text(item: object) -> str | None:
    """pandas turns an empty cell into NaN, and writes that as `nan`."""
    if item is None or item != item:
        return None
    text = str(item) if isinstance(item, bool | list) else as_text(item)
    return None if text.strip() in ("", "nan") else text


def as_answer(cell: object) -> str | list[str]:
    """A row's answer as text. That of an open question may be a list of alternatives."""
    if isinstance(cell, list | tuple):
        return as_texts(cell)
    return str(cell) if isinstance(cell, bool) else as_filled_text(cell)


def letter_at(position: int) -> str:
    """A to Z, and then AA, AB and so on."""
    before, last = divmod(position, len(ascii_uppercase))
    return (letter_at(before - 1) if before else "") + ascii_uppercase[last]


@dataclass(frozen=True)
class Choices:
    """The options of a question, in the order in which they are shown. An open question has none."""

    letters: Sequence[str] = ()
    texts: Sequence[str] = ()
    """Empty if the row does not list them, since they stand in its question or picture."""

    @classmethod
    def of_cells(cls, cells: Sequence[str | None]) -> Choices:
        """From what `as_choices` gives."""
        present = {letter_at(position): text for position, text in enumerate(cells) if text is not None}
        return cls(tuple(present), tuple(present.values()))

    @property
    def lettered(self) -> str:
        """A line `A. text` for each option."""
        return "\n".join(f"{letter}. {text}" for letter, text in zip(self.letters, self.texts, strict=False))

    @property
    def carry_their_letters(self) -> bool:
        """Whether the texts are like `A. one` and `(B) two`."""
        pairs = list(zip(self.letters, self.texts, strict=False))
        return bool(pairs) and all(re.match(rf"\(?{letter}[.):] ", text) for letter, text in pairs)

    def described(self, value: Json) -> Json:
        """A letter with its option's text, for the report. Anything else stays as it is."""
        if self.texts and isinstance(value, str) and value in self.letters:
            return f"{value}. {self.texts[self.letters.index(value)]}"
        return value

    def rotated(self, steps: int) -> Choices:
        """With so many of the first texts moved to the end."""
        return Choices(self.letters, (*self.texts[steps:], *self.texts[:steps]))

    def letter_before_rotation(self, letter: str, steps: int) -> str:
        """The letter that the option had, which has this letter after `rotated(steps)`."""
        return self.letters[(self.letters.index(letter) + steps) % len(self.letters)]

    def letter_of(self, answer: str | list[str], answer_format: AnswerFormat | None) -> str:
        """The letter of the right option. Raises `ValueError` unless the answer names exactly one."""
        if not isinstance(answer, str):
            raise ValueError(f"the answer {excerpt(answer)} is a list, but one option has to be right")
        readings = self._readings(answer.strip())
        found = readings[answer_format or "letter"]
        if len(found) > 1:
            raise ValueError(
                f"the answer {excerpt(answer)} is the text of both {found[0]} and {found[1]}. "
                "Give letters or positions, and set `answer_format` to match"
            )
        if not found:
            raise ValueError(self._mismatch(answer, answer_format or "letter", readings))
        if answer_format is None and readings["text"] not in ([], found):
            raise ValueError(
                f"the answer {excerpt(answer)} is the letter of one option and the text of another. "
                "Set `answer_format: letter` or `answer_format: text`"
            )
        return found[0]

    def _readings(self, answer: str) -> dict[AnswerFormat, list[str]]:
        """The letters that the answer names in each format."""
        written = _LETTER.fullmatch(answer)
        digits = answer.removesuffix(".0")
        number = int(digits) if digits.isdecimal() and len(digits) < 6 else -1
        named: dict[AnswerFormat, list[str]] = {
            "letter": [(written[1] or written[2]).upper()] if written else [],
            "position": [letter_at(number)] if number >= 0 else [],
            "position_from_1": [letter_at(number - 1)] if number >= 1 else [],
            "text": [
                each for each, text in zip(self.letters, self.texts, strict=False) if text.strip() == answer
            ],
        }
        return {form: [each for each in found if each in self.letters] for form, found in named.items()}

    def _mismatch(self, answer: str, form: AnswerFormat, readings: dict[AnswerFormat, list[str]]) -> str:
        problem = (
            f"as a {form}, the answer {excerpt(answer)} names none of the options {', '.join(self.letters)}"
        )
        others = [
            f"`answer_format: {other}` (it is then {found[0]})" for other, found in readings.items() if found
        ]
        return f"{problem}. Set {' or '.join(others)}" if others else problem


def letters_in_question(question: str, letters: Sequence[str]) -> Sequence[str]:
    """As many of the letters as the question lists in order, as `(A)`, `A.` or `A:`. Without a list, none."""
    position, count = 0, 0
    for letter in letters:
        found = re.compile(rf"\({letter}\)|(?<!\S){letter}[.:)]").search(question, position)
        if not found:
            break
        position, count = found.end(), count + 1
    return letters[:count] if count > 1 else ()
