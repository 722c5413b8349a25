"""From a response to a short answer, and from that to the form in which MathVista compares it.

The rules are those of evaluation/extract_answer.py and calculate_score.py in lupantech/MathVista.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from string import ascii_uppercase

from vl_harness_builtin.kinds.common.edit_distance import edit_distance
from vl_harness_builtin.parsers.choices import multiple_choice
from vl_tasks.kind import Prediction
from vl_tasks.types import Frame

_GUESSES = {
    "integer": [str(number) for number in range(100)],
    "float": [str(number / 10) for number in range(100)],
    "list": [f"[{number}, {number + 1}]" for number in range(100)],
}
_LETTER_IN_BRACKETS = re.compile(r"\(([a-zA-Z])\)")
_NUMBER = r"-?(?:[0-9]{1,3}(?:,[0-9]{3})+|[0-9]+)(?:\.[0-9]+)?"
_LIST = r"\[[^][]*\]"
_MARKUP = r"[\s*$:]*+"
_STATED = r"(?:\banswer(?: is|:)|\\boxed\{)"
_NOT_PART_OF_A_TERM = (
    r"(?![0-9]|[.,][0-9]|\s*(?:[-+/^=:\u00d7\u221a\u03c0\\]|\*\s*[0-9]|(?:or|to|and)\s+[0-9]))"
)


@dataclass(frozen=True)
class AnswerForm:
    """What a question asks for: one of its `choices`, or else an integer, a float or a list."""

    choices: Sequence[str]
    answer_type: str
    precision: int | None

    @property
    def guesses(self) -> Sequence[str]:
        """What the model `random` picks from. The numbers are many, so that a guess is seldom right."""
        return list(self._letters) or _GUESSES[self.answer_type]

    def bare_answer(self, response: str) -> str | None:
        """The response, if it is one that the official scorer takes without asking a language model."""
        if not response or response in self.choices:
            return response
        with suppress(ValueError):
            if self.answer_type == "integer":
                return str(int(response))
            if self.answer_type == "float":
                return str(float(response))
        return None

    def stated_answer(self, response: str) -> str | None:
        """Our own rule, for runs without a grader: what the response gives alone, or calls its answer."""
        if self.choices:
            if letter := multiple_choice(response, Frame(1, 1), choices=self._letters).text:
                return letter
            said = response.removesuffix(".").casefold()
            named = {each for each in self.choices if each.strip().removesuffix(".").casefold() == said}
            return self._letters[self.choices.index(named.pop())] if len(named) == 1 else None
        value = _LIST if self.answer_type == "list" else _NUMBER
        found = re.findall(rf"\A{_MARKUP}({value})[\s*$.%\u00b0]*+\Z", response) or re.findall(
            rf"{_STATED}{_MARKUP}({value}){_NOT_PART_OF_A_TERM}", response, re.IGNORECASE
        )
        if not found:
            return None
        return found[-1] if self.answer_type == "list" else found[-1].replace(",", "")

    def normalised(self, extracted: str) -> Prediction:
        """The text that has to equal the row's answer."""
        if self.choices:
            return self._option(extracted.strip())
        try:
            if self.answer_type == "integer":
                return Prediction(str(int(float(extracted))))  # cut towards zero, not rounded
            if self.answer_type == "float":
                return Prediction(str(round(float(extracted), self.precision)))
        except (ValueError, OverflowError):
            return Prediction(None, {"unparsed": 1})
        return Prediction(extracted or None, {"unparsed": not extracted})

    @property
    def _letters(self) -> str:
        return ascii_uppercase[: len(self.choices)]

    def _option(self, text: str) -> Prediction:
        if bracketed := _LETTER_IN_BRACKETS.search(text):
            text = bracketed[1].upper()
        if len(text) == 1 and text in self._letters:
            return Prediction(self.choices[self._letters.index(text)])
        nearest = min(self.choices, key=lambda choice: edit_distance(text, choice))
        return Prediction(nearest, {"nearest_option": nearest != text})
