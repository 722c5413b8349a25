"""From a text or from the options' scores to the letter that the model chose."""

from collections import Counter
from collections.abc import Sequence

from vl_harness_builtin.kinds.multiple_choice.choices import Choices
from vl_harness_builtin.kinds.multiple_choice.metrics import Reading
from vl_harness_builtin.parsers.choices import multiple_choice
from vl_tasks.errors import count_of, excerpt
from vl_tasks.kind import Parse, Prediction, as_number, as_numbers, from_json_text
from vl_tasks.types import Frame

NO_OPTION = ""
"""The reading of an answer that is understood, and chooses none of the options."""

NO_FRAME = Frame(1, 1)


def read_text(text: object, choices: Choices, parse: Parse) -> Prediction:
    """What the task's parser finds. If that is more than a letter, as a dialect's is, our reader finds the letter."""
    letters = "".join(choices.letters)
    parsed = parse(text, text_only=True, choices=letters, options=choices.texts)
    found = parsed.text
    if found and letters and found not in choices.letters:
        if len(found) == 1 and "A" <= found <= "Z":
            return Prediction(NO_OPTION, {"no_such_option": 1})
        found = multiple_choice(found, NO_FRAME, letters).text
    return Prediction(found or None, {"unparsed": not found, "fallback": parsed.is_fallback})


def read_scores(scores: Sequence[float], choices: Choices) -> Prediction:
    """The option with the highest score. A tie chooses none."""
    best = max(scores)
    if scores.count(best) > 1:
        return Prediction(NO_OPTION, {"ties": 1})
    return Prediction(choices.letters[scores.index(best)])


def as_scores(output: object, count: int) -> list[float]:
    """An output by likelihood. Raises `ValueError` unless it has so many scores."""
    scores = as_numbers(output)
    if not isinstance(scores, list) or len(scores) != count:
        raise ValueError(
            f"by likelihood an output is a list of {count_of(count, 'score')}, not {excerpt(output)}"
        )
    return [as_number(score) for score in scores]


def as_rotated_texts(output: object, count: int) -> list[object]:
    """The output of a row whose options were rotated. Raises `ValueError` unless it has so many texts."""
    texts = from_json_text(output)
    if not isinstance(texts, list) or len(texts) != count:
        raise ValueError(
            f"expected a list of {count_of(count, 'text')}, one for each rotation, not {excerpt(output)}"
        )
    return texts


def over_rotations(predictions: Sequence[Prediction], choices: Choices) -> Prediction:
    """The readings of all rotations, in the letters that the options have in the row."""
    readings: list[Reading] = []
    counts: Counter[str] = Counter()
    for steps, each in enumerate(predictions):
        letter = None if each.value is None else str(each.value)
        readings.append(choices.letter_before_rotation(letter, steps) if letter else letter)
        counts.update(each.counts)
    # A count is of rows, so that it can be set against their number.
    return Prediction(readings, {event: count > 0 for event, count in counts.items()})
