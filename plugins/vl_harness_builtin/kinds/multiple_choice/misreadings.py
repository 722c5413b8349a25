"""Tells when a benchmark's own rule misreads many of a model's answers."""

from collections.abc import Iterator, Sequence

from vl_harness_builtin.kinds.multiple_choice.choices import Choices
from vl_harness_builtin.kinds.multiple_choice.reading import NO_FRAME
from vl_harness_builtin.parsers.choices import multiple_choice
from vl_tasks.errors import count_of, excerpt
from vl_tasks.kind import SampleLine
from vl_tasks.tools import without_reasoning

_MOST_LINES = 200
_SHARE_TO_WARN_OF = 0.05


def misreading_warnings(lines: Sequence[SampleLine], default_letters: str | None) -> Iterator[str]:
    """Compares the task's reader with our own, on evenly spread rows."""
    looked_at = lines[:: 1 + len(lines) // _MOST_LINES]
    misread = []
    for line in looked_at:
        letters = "".join(Choices.of_cells(line["inputs"].get("choices", ())).letters) or default_letters
        is_open = line["target"] and "open_match" in line["target"]
        if (
            letters
            and not is_open
            and isinstance(line["output"], str)
            and line["output"] != line["prediction"]
        ):
            ours = multiple_choice(without_reasoning(line["output"]), NO_FRAME, letters).text
            if ours and ours != line["prediction"] and "cut_off_in_reasoning" not in line["counts"]:
                misread.append((line, ours))
    if misread and len(misread) >= _SHARE_TO_WARN_OF * len(looked_at):
        line, ours = misread[0]
        yield (
            f"the task's parser and the general one read {len(misread)} of "
            f"{count_of(len(looked_at), 'checked answer')} "
            f"differently: {excerpt(line['output'])} counts as {line['prediction'] or 'no option'}, and not as {ours}. "
            "To see what that costs, score again with --task_args parser=multiple_choice."
        )
