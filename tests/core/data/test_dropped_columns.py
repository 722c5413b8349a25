"""A Hub dataset's unused images are not kept, but their column is still seen."""

import pytest

from support.files import image_bytes, parquet_bytes, write_yaml

COMMIT = "a" * 40


@pytest.mark.slow
def test_images_in_a_misnamed_column_are_not_passed_over(cli, child, server):
    rows = [{"picture": {"bytes": image_bytes(), "path": "a.png"}, "question": "What?", "answers": ["a"]}]
    server.put_dataset("org/set", COMMIT, {"data/test-00000-of-00001.parquet": parquet_bytes(rows)})
    dataset = {"path": "org/set", "split": "test", "revision": COMMIT}
    command = f"--tasks {write_yaml('t', task='t', kind='vqa', dataset=dataset)} --model random"
    child(command, **server.environment).failed_with("'picture' seems to hold images")
    cli(f"{command} --skip_missing").failed_with("'picture' seems to hold images")
