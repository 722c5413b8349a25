"""A prompt cannot show the model its target, however the task maps it."""

import pytest

from support.files import write_task

ROWS = [{"image": "a.png", "question": "Which?", "answer": "red", "options": ["red", "blue"], "label": 0}]


@pytest.mark.parametrize("source", ["answer", ["answer"], "{{ answer }}"])
def test_the_targets_source_column_is_refused_in_a_prompt(cli, source):
    task = write_task("quiz", "vqa", ROWS, columns={"answers": source}, prompt="{{ question }} {{ answer }}")
    cli(f"validate {task}").failed_with("'answer' would show the model its target")


def test_a_column_that_the_target_is_picked_from_may_be_shown(cli):
    task = write_task(
        "quiz", "vqa", ROWS, columns={"answers": "{{ options[label] }}"}, prompt="{{ options }}"
    )
    cli(f"validate {task}").succeeded()
