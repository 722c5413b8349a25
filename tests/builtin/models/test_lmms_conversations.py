"""The turns that `lmms:` gives a back end of lmms-eval, and those that it refuses."""

import json

import pytest

from support.files import image_bytes, jsonl, write, write_task

pytestmark = pytest.mark.slow

ECHO = """
import json
from lmms_eval.api.model import lmms
from lmms_eval.models.registry_v2 import ModelManifest
from lmms_eval.protocol import ChatMessages

class Echo(lmms):
    is_simple = False
    loglikelihood = generate_until_multi_round = None

    def generate_until(self, requests):
        answers = []
        for _, to_messages, _, doc_id, task, split in (request.args for request in requests):
            turns = ChatMessages(messages=to_messages(self.task_dict[task][split][doc_id])).to_hf_messages()
            shown = [[turn["role"], *(p.get("text") or p["image"].width for p in turn["content"])] for turn in turns]
            answers.append(json.dumps(shown))
        return answers

MANIFEST = ModelManifest(model_id="echo_turns", chat_class_path="echo_turns.Echo")
"""


@pytest.fixture
def quiz():
    for name, width in {"a.png": 56, "b.png": 84, "c.png": 112}.items():
        write(name, image_bytes(size=(width, 56)))
    write("train.jsonl", jsonl([{"images": ["c.png"], "question": "What?", "answers": ["tiles"]}]))
    row = {"images": ["a.png", "b.png"], "question": "Is <image 2> like <image 1>?", "answers": ["no"]}
    return write_task(
        "quiz", "vqa", [row], prompt="{{ question }}", fewshot={"n": 0, "dataset": "train.jsonl"}
    )


def test_a_chat_back_end_gets_every_turn_and_no_back_end_gets_what_it_would_drop(
    cli, install, quiz, monkeypatch
):
    monkeypatch.setattr("PIL.ImageFile.LOAD_TRUNCATED_IMAGES", False)
    from lmms_eval import models

    install("echo-turns", {}, ECHO)
    from echo_turns import MANIFEST

    models.MODEL_REGISTRY_V2.register_manifest(MANIFEST, overwrite=True)
    command = f"--tasks {quiz} --model lmms:echo_turns --num_fewshot 1 --system_instruction Briefly."
    [line] = cli(command).samples("quiz")
    assert json.loads(line["output"]) == [
        ["system", "Briefly."],
        ["user", 112, "What?"],
        ["assistant", "tiles"],
        ["user", "Is ", 84, " like ", 56, "?"],
    ]
    for flags, lacking in {
        "lmms:echo_turns --task_args reply_start=So": "a begun reply",
        "lmms:qwen3_vl --system_instruction Briefly.": "a system turn",
        "lmms:huggingface --system_instruction Briefly. --model_args system_prompt=Hi": "a system turn",
        "lmms:llava_hf --model_args force_simple=true": "several images",
        "lmms:qwen2_vl": "an image placed inside the text",
    }.items():
        cli(f"--tasks {quiz} --model {flags} --output_path refused").failed_with(f"does not take {lacking}")
