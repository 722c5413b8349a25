"""The files that benchmarks' servers take for their test splits."""

from collections.abc import Sequence

from vl_harness_builtin.kinds.multiple_choice.metrics import Predictions
from vl_harness_builtin.kinds.multiple_choice.options import ChoiceOptions
from vl_harness_builtin.parsers.letter_rules import NONE_OF_THEM
from vl_tasks.types import Sample


def submission_of(samples: Sequence[Sample], predictions: Predictions, options: ChoiceOptions) -> object:
    """Each id with its letter, or for MMBench the rows of its table."""
    firsts = ((each[0] if isinstance(each, list) else each) or "" for each in predictions)
    pairs = zip(samples, firsts, strict=True)
    if options.submission == "mmbench":
        return [_mmbench_row(sample, letter, options) for sample, letter in pairs]
    if options.submission == "bracketed_letters":
        return {str(sample.id): f"({letter or NONE_OF_THEM})" for sample, letter in pairs}
    return {str(sample.id): letter for sample, letter in pairs}


def _mmbench_row(sample: Sample, letter: str, options: ChoiceOptions) -> dict[str, object]:
    choices = options.choices_of(sample)
    return {
        "index": sample.id,
        "question": sample.values.get("question"),
        **dict.fromkeys("ABCD"),
        **dict(zip(choices.letters, choices.texts, strict=False)),
        "prediction": letter or NONE_OF_THEM,
    }
