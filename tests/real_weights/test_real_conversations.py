"""SmolVLM's real weights in conversations, against plain transformers."""

import pytest

from support.conversations import Plain, clip, question_task, turn
from vl_harness_builtin.datasets.scenes import make_scene

pytestmark = pytest.mark.slow

TOKENS = 8
VIDEO_MODEL = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"


def test_smolvlm_writes_what_plain_transformers_writes_in_conversations(cli, unsplit_smolvlm):
    images = [f"{number}.png" for number in range(3)]
    for number, name in enumerate(images):
        make_scene("conversations", number).image.save(name)
    system, question, start = "You describe drawings.", "What is in the first image?", "The shapes are"
    orders = [images[:2], images[1::-1]]
    examples = [
        {"image": images[0], "question": "Is it a photo?", "answers": ["Not at all."]},
        {"image": images[1], "question": "Is it a drawing?", "answers": ["It is indeed."]},
    ]
    last, keys = {"image": images[2], "question": "Is it a map?"}, {"generation": {"max_new_tokens": TOKENS}}
    tasks = [
        question_task(
            "orders", [{"images": each, "question": question} for each in orders], system=system, **keys
        ),
        question_task("shots", [last], examples, **keys),
        question_task("begun", [last], reply_start=start, **keys),
    ]
    outcome = cli(f"--tasks {','.join(tasks)} --model hf:{unsplit_smolvlm}")
    ours = [line["output"] for name in ("orders", "shots", "begun") for line in outcome.samples(name)]
    assert "stock path" not in outcome.err

    shots = []
    for row in examples:
        shots += [turn("user", row["image"], row["question"]), turn("assistant", *row["answers"])]
    asked = turn("user", *last.values())
    conversations = [
        *([turn("system", system), turn("user", *each, question)] for each in orders),
        [*shots, asked],
        [asked, turn("assistant", start)],
    ]
    reference = Plain(unsplit_smolvlm)
    assert ours == [reference.reply(turns, max_new_tokens=TOKENS) for turns in conversations]
    assert len(set(ours)) == len(ours)


def test_smolvlm2_writes_what_plain_transformers_writes_for_a_clip(cli, shared):
    file, question = shared / "data/msvd/YouTubeClips/WTf5EgVY5uU_124_128.avi", "What happens in the video?"
    rows = [{"video": str(file), "question": question}]
    task = question_task("clip", rows, frames=2, generation={"max_new_tokens": TOKENS})
    outcome = cli(f"--tasks {task} --model hf:{VIDEO_MODEL}")
    [line] = outcome.samples("clip")
    assert "stock path" not in outcome.err
    video, metadata = clip(file, 2)
    assert line["output"] == Plain(VIDEO_MODEL).reply([turn("user", video, question)], [metadata], TOKENS)
    assert len(line["output"].split()) > 3
