"""A text-only language model with a chat template answers questions, as a grader has to."""

import shutil

import pytest
import transformers

from vl_harness_builtin.models.hf.factory import from_checkpoint
from vl_tasks.types import Input

TEMPLATE = "{% for turn in messages %}{{ eos_token }}Q:\n{{ turn.content }}{% endfor %}{{ '\\n' }}A:"
SETTINGS = {"max_new_tokens": 6}


@pytest.fixture(scope="module")
def folder(checkpoint, tmp_path_factory):
    folder = shutil.copytree(checkpoint("gpt2"), tmp_path_factory.mktemp("chat") / "model")
    (folder / "chat_template.jinja").write_text(TEMPLATE)
    return folder


def test_only_a_checkpoint_with_a_template_generates(checkpoint, folder):
    assert from_checkpoint(str(checkpoint("gpt2"))).protocols == {"score"}
    assert from_checkpoint(str(folder)).protocols == {"score", "generate"}


def test_a_batch_is_answered_as_transformers_answers_each_question(folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    network = transformers.AutoModelForCausalLM.from_pretrained(folder)
    end = tokenizer.eos_token
    questions, expected = ["a cat", "is there a dog in the picture", f"stop {end} now"], []
    for question in questions:
        words = tokenizer(
            f"Q:\n{question}\nA:", add_special_tokens=False, split_special_tokens=True
        ).input_ids
        inputs = tokenizer.pad({"input_ids": [[tokenizer.eos_token_id, *words]]}, return_tensors="pt")
        reply = network.generate(**inputs, do_sample=False, **SETTINGS)[0, len(words) + 1 :]
        expected.append(tokenizer.decode(reply).partition(end)[0])
    model = from_checkpoint(str(folder))
    model.load("cpu")
    answers = model.generate([Input(prompt=question, settings=SETTINGS) for question in questions])
    assert [answer.text for answer in answers] == expected
    assert len(set(expected)) > 1
