"""Slips that would otherwise end in a believable number."""

import pytest

from support import fakes
from support.files import foil_task, image_bytes, jsonl, read_jsonl, write, write_task
from vl_tasks import UsageError, evaluate, score


def pictures(*names):
    for n, name in enumerate(names):
        write(name, image_bytes(n))


def grounding(box, **keys):
    pictures("a.png")
    rows = [{"image": "a.png", "expression": "the cat", "box": box}]
    return write_task("t", "grounding", rows, box_format="xyxy", **keys)


def retrieval(*names):
    pictures(*names)
    return write_task("t", "retrieval", [{"image": name, "captions": f"of {name}"} for name in names])


def classification(classes):
    pictures("a.png")
    return write_task("t", "classification", [{"image": "a.png", "label": "cat"}], classes=classes)


@pytest.mark.parametrize(("box", "scale"), [([0.1, 0.2, 0.5, 0.9], "pixels"), ([10, 10, 50, 50], 1)])
def test_a_target_on_another_scale_is_refused(box, scale):
    with pytest.raises(UsageError, match="check box_scale"):
        evaluate("random", grounding(box, box_scale=scale))


def test_fractions_scored_as_pixels_are_counted():
    predictions = write("p.jsonl", jsonl([{"id": 0, "output": [0.1, 0.1, 0.5, 0.5]}]))
    assert score(grounding([10, 10, 50, 50]), predictions)["counts"]["t"]["under_one_pixel"] == 1


def test_a_list_in_a_csv_cell_is_a_list():
    task = write_task("t", "foil", [{"image": "a.png", "caption": "x", "foil": "y"}])
    results = score(task, write("p.csv", 'id,output\n0,"[2, 1]"\n'))
    assert results["results"]["t"]["pairwise_accuracy,none"] == 1


def test_single_braces_in_a_prompt_are_refused():
    with pytest.raises(UsageError, match="double braces"):
        evaluate("random", grounding([10, 10, 50, 50], prompt="Find {expression}"))


def test_saved_ranks_are_not_scored_among_fewer_candidates():
    task = retrieval("a.png", "b.png", "c.png")
    first = evaluate("random", task, output_path="out")
    assert score(task, "out")["results"] == first["results"]
    with pytest.raises(UsageError, match="among other rows"):
        score(task, "out", limit=2)


def test_saved_indices_are_not_scored_under_other_classes():
    evaluate("random", classification(["cat", "dog"]), output_path="out")
    with pytest.raises(UsageError, match="or classes"):
        score(classification(["dog", "cat"]), "out")


def test_saved_outputs_are_not_scored_against_other_images():
    pictures("a.png", "b.png")
    rows = [{"image": name, "references": ["a cat"]} for name in ("a.png", "b.png")]
    evaluate("random", write_task("t", "captioning", rows), output_path="out")
    with pytest.raises(UsageError, match="another copy of the data"):
        score(write_task("t", "captioning", rows[::-1]), "out")


def test_a_class_cannot_be_named_twice():
    with pytest.raises(UsageError, match="distinct indices"):
        score(classification(["cat", "dog"]), write("p.jsonl", jsonl([{"id": 0, "output": [0, 0]}])))


def test_an_image_in_two_rows_is_reported(cli):
    outcome = cli(f"--tasks {retrieval('a.png', 'b.png', 'a.png')} --model random")
    assert "repeats the image" in outcome.err


def test_split_folders_are_not_classes():
    pictures("birds/train/owl/a.png", "birds/test/owl/b.png")
    write("t.yaml", "task: t\nkind: classification\ndataset: birds\n")
    with pytest.raises(UsageError, match="holds the splits test, train"):
        evaluate("random", "t.yaml")


def test_a_local_copy_does_not_stand_in_for_another_dataset():
    pictures("a.png", "data/a.png")
    for path, caption in (("data/old.jsonl", "old"), ("new.jsonl", "new")):
        write(path, jsonl([{"image": "a.png", "caption": caption, "foil": "x"}]))
    layouts = "local_layouts: [{dataset: {local: old.jsonl}}]"
    write(
        "base.yaml", f"task: base\nkind: foil\ndataset: {{path: gone.jsonl, local: old.jsonl}}\n{layouts}\n"
    )
    write("t.yaml", "include: base.yaml\ntask: t\ndataset: {path: new.jsonl}\n")
    evaluate("random", "t.yaml", data_dir="data", output_path="out")
    assert read_jsonl("out/samples/t.jsonl")[0]["inputs"]["caption"] == "new"
    with pytest.raises(UsageError, match=r"absent\.jsonl"):
        evaluate("random", "base.yaml", data_dir="data", task_args={"dataset.path": "absent.jsonl"})


def test_python_arguments_of_the_wrong_sort_are_refused():
    with pytest.raises(UsageError, match="one row or all"):
        evaluate("random", foil_task(), limit=1.0)
    with pytest.raises(UsageError, match="Pass an object"):
        evaluate(type(fakes.scoring(len)), foil_task())
    with pytest.raises(UsageError, match="not a list"):
        score(foil_task(), [{"id": 0, "output": [1, 0]}])
