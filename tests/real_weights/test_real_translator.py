"""`translate` with the released T5."""

import json
from pathlib import Path

import pytest

from support.files import foil_task
from vl_tasks.testing import check_model

pytestmark = pytest.mark.slow


def test_t5_translates_a_task_into_german(cli):
    task = foil_task(rows=[{"image": "a.png", "caption": "The house is small.", "foil": "The house is big."}])
    command = f"translate --tasks {task} --model google-t5/t5-small --languages"
    cli(command, "ta").failed_with("unknown language 'ta'", "de, fr, ro")
    cli(command, "de").succeeded()
    assert json.loads(Path("translations.jsonl").read_text())["caption"] == "Das Haus ist klein."
    cli(command, "de").failed_with("does not exist yet")
    outcome = cli(f"--tasks {task} --model random --task_args translations=translations.jsonl")
    assert outcome.samples("pairs_de")[0]["inputs"]["foil"] == "Das Haus ist groß."


def test_t5_translates_with_the_beams_that_its_checkpoint_asks_for(cli):
    import transformers as tf

    name, text = "google-t5/t5-small", "a woman sits on a bench holding a guitar. is this in a park? yes."
    task = foil_task(rows=[{"image": "a.png", "caption": text, "foil": "The house is big."}])
    cli(f"translate --tasks {task} --model {name} --languages de").succeeded()
    tokenizer, network = (
        tf.AutoTokenizer.from_pretrained(name),
        tf.AutoModelForSeq2SeqLM.from_pretrained(name),
    )
    inputs = tokenizer(f"translate English to German: {text}", return_tensors="pt")
    [ids] = network.generate(**inputs, num_beams=4, early_stopping=True, max_new_tokens=256)
    expected = tokenizer.decode(ids, skip_special_tokens=True)
    assert json.loads(Path("translations.jsonl").read_text())["caption"] == expected


def test_a_translator_conforms():
    check_model("hf:google-t5/t5-small")
