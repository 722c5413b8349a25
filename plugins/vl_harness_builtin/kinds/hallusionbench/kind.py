"""HallusionBench's protocol: a grader compares every answer with the explanation of the true one."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from vl_harness_builtin.kinds.common.media import MEDIA_COLUMNS, MediaOptions
from vl_harness_builtin.kinds.common.text import TextKind
from vl_harness_builtin.kinds.hallusionbench.metrics import Graded, Target
from vl_harness_builtin.kinds.vqa.chance import all_right_by_coin
from vl_harness_builtin.possible_answers import settings_with_answers
from vl_tasks.errors import by_count, count_of, excerpt
from vl_tasks.kind import Answer, Column, Prediction, SampleLine, Setup, as_filled_text, as_text
from vl_tasks.types import Request, Sample

_GRADER_PROMPT = """\
You are marking an answer to a question about a picture. You cannot see the picture, so rely on the reference.

Question: {question}
Reference answer: {gt_answer_details}
Answer to mark: {response}

Reply with one word: "correct" if the answer agrees with the reference, "incorrect" if it contradicts the \
reference, or "unclear" if it does not commit itself."""

_VERDICTS = ("incorrect", "correct", "unclear")
"""In the order in which the official scorer looks for them in the grader's reply."""
_ANSWERS = {"1": "yes", "0": "no", "yes": "yes", "no": "no"}


def _as_yes_or_no(value: object) -> str:
    if (text := as_text(value).strip().lower()) not in _ANSWERS:
        raise ValueError(f"expected 1 or yes, or 0 or no, not {excerpt(value)}")
    return _ANSWERS[text]


class HallusionBench(TextKind):
    """Does the model answer from the figure, also where that was edited to contradict what it knows?"""

    default_metrics = ("average", "accuracy", "figure_accuracy", "question_accuracy")
    default_prompt = "{{ question }}"
    prompt_name = "vqa"
    texts_column, separators = "answer", ""

    class Options(MediaOptions):
        """It has no keys of its own."""

    @property
    def columns(self) -> Mapping[str, Column]:
        return {
            **MEDIA_COLUMNS,
            "question": Column(as_filled_text, for_prompt_only=True),
            "answer": Column(_as_yes_or_no, is_target=True),
            "gt_answer_details": Column(as_text, is_target=True, required=False),
            **dict.fromkeys(
                ("category", "subcategory", "set_id", "figure_id", "question_id"), Column(as_filled_text)
            ),
        }

    def row_group(self, sample: Sample) -> str:
        """A set holds every figure of its questions, and every question on its figures."""
        return "/".join(sample[name] for name in ("category", "subcategory", "set_id"))

    def request_for(self, sample: Sample, setup: Setup) -> Request:
        request = super().request_for(sample, setup)
        return replace(request, settings=settings_with_answers(setup, ("Yes", "No")))

    def target(self, sample: Sample, answer: Answer) -> Target:
        own_set = self.row_group(sample)
        has_no_figure = sample["category"] == "VS" and sample["figure_id"] == "0"
        return Target(
            answer=sample["answer"],
            figure=None if has_no_figure else f"{own_set}/{sample['figure_id']}",
            question=f"{own_set}/{sample['question_id']}",
        )

    def example_reply(self, sample: Sample, setup: Setup) -> str:
        return str(sample["answer"]).capitalize()

    @property
    def protocol_has_grader(self) -> bool:
        return True

    def grader_prompt_for(self, sample: Sample, response: str, by_rule: Prediction) -> str:
        texts = {name: sample.values.get(name, "") for name in ("question", "gt_answer_details")}
        return _GRADER_PROMPT.format(**texts, response=response)

    def read_grader_reply(self, sample: Sample, reply: str, by_rule: Prediction) -> Prediction:
        """A reply without a verdict counts as `unclear`, as it does officially."""
        if missing := {"question", "gt_answer_details"} - sample.values.keys():
            raise ValueError(f"a grader needs the column '{min(missing)}'")
        verdict = next((word for word in _VERDICTS if word in reply.lower()), None)
        counts = {"unclear": verdict in ("unclear", None), "without_verdict": verdict is None}
        return Prediction(Graded(verdict=verdict or "unclear"), counts)

    def answer_warnings(self, lines: Sequence[SampleLine], metrics: Collection[str]) -> Iterable[str]:
        if count := sum("without_verdict" in line["counts"] for line in lines):
            replies = count_of(len(lines), "reply", "replies")
            has, counts = by_count(count, ("has", "counts"), ("have", "count"))
            yield f"{count} of {replies} of the grader {has} no verdict, and {counts} as unclear."

    def chance_of(self, metric: str, samples: Sequence[Sample]) -> float | None:
        targets = [self.target(sample, Answer(None)) for sample in samples]
        chances = {
            "accuracy": 1 / 2,
            "figure_accuracy": all_right_by_coin(target["figure"] for target in targets),
            "question_accuracy": all_right_by_coin(target["question"] for target in targets),
        }
        known = [chance for chance in chances.values() if chance is not None]
        if metric == "average" and len(known) == len(chances):
            return sum(known) / len(known)
        return chances.get(metric)

    def report_merits(self, lines: Sequence[SampleLine], headline: str) -> Sequence[float | None] | None:
        return [line["scores"].get("accuracy") for line in lines]
