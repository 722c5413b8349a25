"""An adapter on the released SmolVLM, against peft's own merged model."""

import pytest

from support.adapters import outputs, save_adapter
from support.files import foil_task, write_task

pytestmark = pytest.mark.slow


def test_an_adapter_on_the_real_smolvlm_answers_as_its_merged_model(unsplit_smolvlm):
    save_adapter(unsplit_smolvlm, lora_alpha=2)
    row = {
        "image": "a.png",
        "question": "What is this?",
        "answers": ["a"],
        "caption": "a cat",
        "foil": "a dog",
    }
    tasks = [write_task("q", "vqa", [row], generation={"max_new_tokens": 6}), foil_task(rows=[row])]
    assert outputs("adapter", tasks) == outputs("merged", tasks) != outputs(unsplit_smolvlm, tasks)
