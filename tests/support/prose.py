"""What models write around an answer, as Hypothesis strategies."""

from hypothesis import strategies as st

from vl_tasks import Frame
from vl_tasks._registry import Registry
from vl_tasks._types.reasoning import without_reasoning

PARSERS = Registry().parsers

FRAME = Frame(200, 100, input_size=(400, 200))


REASONING = st.sampled_from(
    [
        "",
        "<think>{}</think>",
        "<think>\n{}\n</think>\n\n",
        "{}\n</think>\n\n",
        "<think>{}</think><think>Once more.</think> ",
        "<thinking>{}</thinking>\n",
    ]
)

ASIDES = st.lists(
    st.sampled_from(
        [
            "### Step 1: look at the picture\n",
            "- **Left:** a red block\n- *Right:* a blue one\n",
            "The ratio is \\( \\frac{60}{40} = 1.5 \\).\n",
            "\\[\nA = \\pi r^{2} \\approx 12.6 \\, \\text{cm}^2\n\\]\n",
            "A block stands there, and I can see no other thing.\n",
            "| width | height |\n|---|---|\n| 60 | 40 |\n",
        ]
    ),
    max_size=3,
).map("".join)

EMPHASIS = st.sampled_from(
    [
        "{}",
        "**{}**",
        "*{}*",
        "`{}`",
        "${}$",
        "\\( {} \\)",
        "\\(\\text{{{}}}\\)",
        "$\\boxed{{{}}}$",
        "\\textbf{{{}}}",
    ]
)

STATEMENTS = st.sampled_from(
    [
        "Answer: {}",
        "**Answer:** {}",
        "ANSWER: {}.",
        "The answer is {}.",
        "So the correct answer is {} because it fits.",
        "### Final answer\n\n{}",
        "Therefore, the final answer is:\n\n{}",
        "<answer>{}</answer>",
    ]
)


def read(parser, text, **options):
    return PARSERS[parser](without_reasoning(text), FRAME, **options)


LETTER_READERS = (
    "ai2d",
    "blink",
    "lmms_eval",
    "mmmu",
    "mmmu_pro",
    "mmstar",
    "scienceqa",
    "videomme",
    "vlmevalkit",
)
YES_NO_READERS = ("lone_yes_no", "mme", "pope")
