"""The question and annotation files of VQA v2."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from vl_harness_builtin.datasets.reading import Row, expecting
from vl_tasks.data import load_json
from vl_tasks.errors import UsageError


def read_vqa(path: Path, annotations: Path | None = None, all_questions: Path | None = None) -> Iterator[Row]:
    """VQA's questions, with their `answers`, or with the `submission_ids` of the whole test set."""
    answers: Mapping[int, Row] = {}
    shared: Row = {}
    if annotations:
        with expecting(annotations, "a VQA annotation file"):
            answers = {
                each["question_id"]: each | {"answers": [answer["answer"] for answer in each["answers"]]}
                for each in load_json(annotations)["annotations"]
            }
    if all_questions:
        shared["submission_ids"] = [row["id"] for row in read_vqa(all_questions)]
    with expecting(path, "a VQA question file"):
        for question in load_json(path)["questions"]:
            identifier = question["question_id"]
            if annotations and identifier not in answers:
                raise UsageError(f"{annotations} has no answers to the question {identifier}.")
            yield {"id": identifier, **answers.get(identifier, {}), **question, **shared}
