"""`vllm:` on a real vLLM, against `hf:`. $VL_HARNESS_TEST_VLLM names its command."""

import os

import numpy as np
import pytest

from support.conversations import question_task
from support.files import write_task

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not os.environ.get("VL_HARNESS_TEST_VLLM"), reason="set VL_HARNESS_TEST_VLLM to vLLM's command"
    ),
]


def on_both(cli, choice, model, options="", serving=""):
    """The local run, in `local`, and the served one, in `out`."""
    local = cli(
        f"{choice} --model hf:{model} --output_path local --model_args dtype=float32{options}"
    ).succeeded()
    executable = os.environ["VL_HARNESS_TEST_VLLM"]
    served = f"dtype=float32{options},executable={executable},server_args=--enforce-eager {serving}"
    return local, cli(f"{choice} --model vllm:{model} --model_args", served).succeeded()


def test_smolvlm_gives_the_local_answers_and_likelihoods(cli, shared):
    first, second = map(str, sorted((shared / "data/coco/val2017").glob("*.jpg"))[:2])
    keys = {"generation": {"max_new_tokens": 12}}
    asked = {"image": first, "question": "What is this?"}
    example = {"image": second, "question": "Is it a photo?", "answers": ["It is indeed."]}
    quiz = [{"image": first, "question": "Where is it?", "choices": ["in a café", "at sea"], "answer": "A"}]
    conversations = {
        "two": question_task(
            "two", [{"images": [first, second], "question": "Compare them."}], system="Be brief.", **keys
        ),
        "shots": question_task("shots", [asked], [example], **keys),
        "begun": question_task("begun", [asked], reply_start="The photo shows", **keys),
        "quiz": write_task("quiz", "multiple_choice", quiz, method="likelihood", reply_start="Answer:"),
    }
    tasks = ",".join(["vqav2_val", "valse_relations", *conversations.values()])
    choice = f"--tasks {tasks} --limit 6 --data_dir {shared / 'data'} --skip_missing"
    small = "--max-num-seqs 16 --max-num-batched-tokens 1024 --limit-mm-per-prompt.image 2"
    local, served = on_both(cli, choice, "smolvlm", ",do_image_splitting=false", small)

    def outputs(task):
        return [
            [line["output"] for line in lines]
            for lines in (local.samples(task, "local"), served.samples(task))
        ]

    for task, count in {"vqav2_val": 6, "two": 1, "shots": 1, "begun": 1}.items():
        expected, actual = outputs(task)
        assert actual == expected
        assert len([text for text in actual if text.strip()]) == count
    for task, count in {"valse_relations": 12, "quiz": 2}.items():
        expected, actual = (np.array([numbers_in(each) for each in side]) for side in outputs(task))
        print(f"{task}: likelihoods differ by at most {abs(actual - expected).max():.1e}")
        assert actual.size == count
        assert abs(actual - expected).max() < 1e-4


def numbers_in(output):
    values = output.values() if isinstance(output, dict) else output
    return [value for value in values if isinstance(value, float)]


def test_two_copies_of_smolvlm_give_the_local_answers(cli, shared):
    photos = sorted((shared / "data/coco/val2017").glob("*.jpg"))[:2]
    rows = [
        {"image": str(path), "question": each} for path in photos for each in ("What is it?", "Is it day?")
    ]
    choice = f"--tasks {question_task('asked', rows, generation={'max_new_tokens': 6})}"
    small = "--max-num-seqs 4 --max-num-batched-tokens 512 --limit-mm-per-prompt.image 1"
    serving = f"{small},max_model_len=512,data_parallel_size=2"
    local, served = on_both(cli, choice, "smolvlm", ",do_image_splitting=false", serving)
    expected = [line["output"] for line in local.samples("asked", "local")]
    assert [line["output"] for line in served.samples("asked")] == expected
    assert len(set(expected)) > 2


@pytest.mark.parametrize("parts", [1, 2])
def test_siglip_gives_the_local_cosines_whole_and_split_by_tensor(cli, shared, parts):
    photos = sorted((shared / "data/coco/val2017").glob("*.jpg"))[:3]
    texts = [("A Red Bus, parked!", "two cats"), ("a kitchen " * 60, "a"), ("Crème brûlée", "a dog's bowl")]
    rows = [{"image": str(path), "caption": a, "foil": b} for path, (a, b) in zip(photos, texts, strict=True)]
    small = f"--max-num-seqs 4 --max-num-batched-tokens 256,tensor_parallel_size={parts}"
    local, served = on_both(cli, f"--tasks {write_task('pairs', 'foil', rows)}", "siglip", serving=small)
    expected, actual = (
        np.array([numbers_in(line["output"]) for line in lines])
        for lines in (local.samples("pairs", "local"), served.samples("pairs"))
    )
    print(f"cosines differ by at most {abs(actual - expected).max():.1e}")
    assert actual.size == 6
    assert abs(actual - expected).max() < 1e-4
