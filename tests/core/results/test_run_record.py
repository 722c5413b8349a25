"""The record of a run and `results.json` say the same, whichever release wrote the file."""

import json
import math
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conftest import ROOT
from support.files import foil_task, grounding_task, write_yaml
from vl_tasks import evaluate
from vl_tasks._results import layout
from vl_tasks._results.record import (
    GroupRecord,
    MetricRecord,
    ModelRecord,
    PublishedFigure,
    RunRecord,
    TaskRecord,
)

STORED = sorted((ROOT / "tests" / "released").rglob("results.json"))

texts = st.text("ab ,é\ud800", min_size=1, max_size=4)
numbers = st.integers(-5, 100) | st.floats(allow_nan=False, allow_infinity=False)
counts = st.integers(0, 10**6)


def by_name(values):
    return st.dictionaries(texts, values, max_size=3)


def metric(ranges):
    return st.builds(
        MetricRecord,
        value=st.none() | numbers,
        stderr=st.none() | numbers,
        interval=st.none() | st.tuples(numbers, numbers),
        higher_is_better=st.booleans(),
        table_scale=numbers,
        value_range=st.sampled_from(ranges),
        chance=st.none() | numbers,
        published=st.none() | st.builds(PublishedFigure, numbers, texts),
    )


data = by_name(st.none() | st.booleans() | numbers | texts | st.lists(texts, max_size=2) | by_name(numbers))
common = {
    "config": data,
    "rows": counts,
    "original_rows": st.none() | counts,
    "is_partial": st.booleans(),
    "translated_into": st.lists(texts, max_size=2).map(tuple),
    "blind_twin_of": st.none() | texts,
}
task_fields = st.fixed_dictionaries(
    common
    | {
        "metrics": by_name(metric([None, (0, 1), (1, math.inf), (-math.inf, 0.5), (-math.inf, math.inf)])),
        "version": counts | texts,
        "example_count": counts,
        "rows_hash": texts,
        "media_hash": st.none() | texts,
        "column_hashes": st.none() | by_name(texts),
        "counts": by_name(counts),
        "facts": data,
        "computed_requests": counts,
        "reused_requests": counts,
        "source": texts,
        "commits": by_name(st.lists(texts, max_size=2)),
    }
)
group_fields, group_metric = st.fixed_dictionaries(common), metric([None])


@st.composite
def records(draw):
    record = RunRecord(
        model=ModelRecord(draw(texts), draw(st.none() | texts), draw(data)),
        config=draw(data),
        environment=draw(by_name(texts)),
        date=draw(numbers),
        model_loaded_date=draw(st.none() | numbers),
        seconds=draw(st.none() | st.floats(0, 1e6)),
        is_complete=draw(st.booleans()),
        left_out=draw(by_name(texts)),
    )
    for name in draw(st.lists(texts, unique=True, max_size=4)):
        if record.scored and draw(st.booleans()):
            members = draw(st.lists(st.sampled_from(list(record.scored)), min_size=1, unique=True))
            shared = set.intersection(*(set(record.scored[member].metrics) for member in members))
            means = {each: draw(group_metric) for each in sorted(shared)}
            record.scored[name] = GroupRecord(name=name, members=members, metrics=means, **draw(group_fields))
        else:
            record.scored[name] = TaskRecord(name=name, **draw(task_fields))
    return record


@settings(max_examples=60)
@given(records())
def test_a_record_comes_back_from_its_file_and_gives_the_same_bytes(record):
    content = layout.encode(record)
    again = layout.decode(content)
    assert layout.encode(again) == content
    assert (again.other_release.added, list(again.other_release.lacking)) == ({}, [])
    again.other_release = record.other_release
    assert again == record


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.parent.name)
def test_a_released_file_opens_whole(path):
    stored = json.loads(path.read_bytes())
    record = layout.decode(path.read_bytes())
    written = layout.to_layout(record)
    assert record.other_release.added == {}
    assert json.dumps({key: written[key] for key in stored}) == json.dumps(stored)
    assert not any(written[key] for key in written.keys() - stored.keys())


def saved():
    return json.loads(Path("out/results.json").read_bytes())


def change_saved(change):
    document = saved()
    change(document)
    Path("out/results.json").write_text(json.dumps(document))


def test_keys_of_a_later_release_stay_until_their_task_is_scored_again():
    def add_keys(document):
        document["licence"] = "CC0"
        document["energy"] = {"pairs": {"joules": 3}, "boxes": {"joules": 4}}
        for task in ("pairs", "boxes"):
            document["requests"][task]["retried"] = 2
            document["results"][task]["x,strict"] = 0.5

    evaluate("random", [foil_task(), grounding_task()], output_path="out")
    change_saved(add_keys)
    before = saved()
    evaluate("random", "boxes.yaml", output_path="out")
    after = saved()
    assert (after["licence"], after["energy"]) == ("CC0", {"pairs": {"joules": 3}})
    for section in ("requests", "results"):
        assert after[section]["pairs"] == before[section]["pairs"]
        assert len(after[section]["boxes"]) == len(before[section]["boxes"]) - 1


def test_a_task_of_the_first_release_gains_no_entries_when_another_is_added():
    shutil.copytree(ROOT / "tests/released/v1", ".", dirs_exist_ok=True)
    Path("run").rename("out")
    evaluate("random", "pairs.yaml", output_path="out")
    for section in ("column_hashes", "ranges", "commits", "media_hashes", "published"):
        assert list(saved()[section]) == ["pairs"]


@pytest.mark.parametrize(
    ("damage", "phrase"),
    [
        (lambda file: file.pop("intervals"), "'intervals'"),
        (lambda file: file["n-samples"].pop("pairs"), "'pairs' is missing from 'n-samples'"),
        (lambda file: file["n-samples"]["pairs"].update(effective="3"), "n-samples.pairs.effective"),
        (lambda file: file["results"]["pairs"].update({"auroc,none": "high"}), "auroc,none' is not a number"),
        (lambda file: file["intervals"]["pairs"].update(auroc=[0.1]), "intervals.pairs.auroc"),
        (lambda file: file["group_subtasks"]["all"].append("all"), "before its group 'all'"),
        (lambda file: file["intervals"]["pairs"].pop("pairwise_accuracy"), "'pairwise_accuracy' is missing"),
        (lambda file: file.update(model=None), "'model'"),
    ],
)
def test_a_damaged_file_is_named_with_its_fault_and_never_overwritten(cli, damage, phrase):
    group = write_yaml("all", group="all", tasks=[foil_task()], aggregate="mean")
    evaluate("random", group, output_path="out")
    change_saved(damage)
    damaged = saved()
    for command in ("report out", "compare out out", "--tasks pairs.yaml --model random"):
        cli(command).failed_with("out", "results.json", "damaged", phrase)
    assert saved() == damaged
