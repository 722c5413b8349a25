"""An installed task is pointed at a user's file, which holds the answers too but not all that a model needs."""

import gzip
from pathlib import Path

import pytest

import vl_tasks
from support.files import jsonl, write, write_yaml
from support.sliced import PLUGIN, Plugin, YesOrNo, guesser

ROWS = [
    {"id": n, "index": 3 - n, "answer": "yes", "output": output}
    for n, output in enumerate(["yes", "no", "no", "no"])
]
NULLS = {"name": None, "split": None, "revision": None, "rows": None}


class Folder:
    @vl_tasks.hookimpl
    def vl_task_folders(self):
        return [Path("installed").absolute()]


def own_task(rows=ROWS, dataset=NULLS, **columns):
    write_yaml(
        "installed/quiz",
        task="quiz",
        kind="yes_or_no",
        dataset={"path": "org/quiz", "name": "en", "split": "dev", "revision": "a" * 40, "rows": 3},
        columns={"id": "index", "image": "picture", "question": "{{ hint }} {{ text }}"} | columns,
        metrics=["right"],
    )
    write("rows.jsonl.gz", gzip.compress(jsonl(rows)))
    return write_yaml("mine", task="mine", include="quiz", dataset={"path": "rows.jsonl.gz", **dataset})


def scored(task, predictions="rows.jsonl.gz", plugin=PLUGIN):
    return vl_tasks.score(task, predictions, plugins=[plugin, Folder()])


def outputs(results):
    return {line["id"]: line["output"] for line in results["samples"]["mine"]}


def test_score_needs_neither_images_nor_the_prompts_columns_but_run_does(caplog):
    task = own_task(dataset=NULLS | {"files": None, "media_root": None, "options": None})
    results = scored(task)
    assert (results["results"]["mine"]["right,none"], results["partial"]["mine"]) == (0.25, False)
    assert caplog.text.count("has no column 'picture'") == 1
    with pytest.raises(vl_tasks.UsageError, match="unknown column 'picture'"):
        vl_tasks.evaluate(guesser(), task, plugins=[PLUGIN, Folder()])


def test_a_kind_that_reads_such_a_column_after_all_gets_an_error_that_names_it():
    class Curious(YesOrNo):
        def target(self, sample, answer):
            return sample["image"].name

    with pytest.raises(vl_tasks.UsageError, match=r"row 1 \(id 3\): scoring needs the column 'picture'"):
        scored(own_task(), plugin=Plugin(Curious))


def test_a_target_is_still_needed():
    with pytest.raises(vl_tasks.UsageError, match="unknown column 'gold'"):
        scored(own_task(answer="gold"))


def test_a_row_of_the_dataset_gets_its_own_output_whatever_its_id_column_holds():
    assert outputs(scored(own_task())) == {3: "yes", 2: "no", 1: "no", 0: "no"}
    assert outputs(scored(own_task(dataset=NULLS | {"filter": "index > 1"}))) == {3: "yes", 2: "no"}


def test_another_file_is_joined_by_the_tasks_column_of_ids_unless_that_is_in_doubt():
    write("p.jsonl", jsonl(ROWS))
    with pytest.raises(
        vl_tasks.UsageError, match="'id' and 'index' both hold ids of mine, but they disagree"
    ):
        scored(own_task(), "p.jsonl")
    rows = [row | {"index": 10 + row["index"]} for row in ROWS]
    for keys in (("id", "index", "output"), ("index", "output")):
        write("p.jsonl", jsonl({key: row[key] for key in keys} for row in rows))
        assert outputs(scored(own_task(rows), "p.jsonl"))[13] == "yes"
    write("p.jsonl", jsonl({"id": row["index"], "index": row["id"], "output": row["output"]} for row in rows))
    assert outputs(scored(own_task(rows), "p.jsonl"))[13] == "yes"
    write("p.jsonl", jsonl({"id": row["id"], "output": row["output"]} for row in rows))
    with pytest.raises(vl_tasks.UsageError, match=r"look like positions\. Write each row's 'index'"):
        scored(own_task(rows), "p.jsonl")


def test_what_is_left_of_the_included_task_is_named_with_its_cure():
    with pytest.raises(
        vl_tasks.UsageError, match="add `revision: null, name: null, split: null` to 'dataset'"
    ):
        scored(own_task(dataset={}))
    with pytest.raises(vl_tasks.UsageError, match=r"unknown column 'pid'.*`columns: \{id: null\}`"):
        scored(own_task(id="pid"))


@pytest.mark.parametrize(("count", "notice"), [(4, "gives 4 rows, but the task has 3"), (2, "only 2 of the")])
def test_another_number_of_rows_is_reported_and_marked(caplog, count, notice):
    results = scored(own_task(ROWS[:count], {"name": None, "split": None, "revision": None}))
    assert (results["partial"]["mine"], results["n-samples"]["mine"]["effective"]) == (True, count)
    assert notice in caplog.text
    assert "`rows: null`" in caplog.text
