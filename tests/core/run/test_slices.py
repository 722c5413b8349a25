"""`group_by` breaks any kind's scores down by any column, and changes nothing else."""

import json
from pathlib import Path

import pytest

import vl_tasks
from support.files import read_jsonl, write, write_task, write_yaml
from support.sliced import Plugin, YesOrNo, guess, guesser, rows_of_topics, yes_or_no_task


@pytest.fixture(autouse=True)
def _installed(install, monkeypatch):
    install("sliced", {"vl_harness": {"sliced": "support.sliced:PLUGIN"}})
    monkeypatch.setattr("vl_tasks._stats.estimates.RESAMPLES", 50)


def run(task, salt="", **arguments):
    return vl_tasks.evaluate(guesser(salt), task, **arguments)


def without(scores, *keys):
    return {key: value for key, value in scores.items() if key not in keys}


def test_a_slice_has_the_scores_and_intervals_of_the_task_filtered_to_its_rows():
    rows = rows_of_topics()
    task = yes_or_no_task(rows, group_by=["topic"])
    results = run(task)
    assert list(results["slices"]["quiz"]["topic"]) == ["art", "law", "maths"]
    for topic, own in results["slices"]["quiz"]["topic"].items():
        alone = run(task, task_args={"dataset.filter": f"topic == '{topic}'"})
        assert own.keys() == {*results["results"]["quiz"], "rows"}
        assert without(own, "alias", "rows") == without(alone["results"]["quiz"], "alias")
        assert results["slice_intervals"]["quiz"]["topic"][topic] == alone["intervals"]["quiz"]
        hits = [guess(row["question"]) == row["answer"] for row in rows if row["topic"] == topic]
        assert (own["right,none"], own["rows"]) == (sum(hits) / len(hits), len(hits))


def test_slices_can_be_added_to_a_cached_run_and_leave_it_comparable(cli):
    task = yes_or_no_task(rows_of_topics())
    plain = run(task, output_path="a")
    sliced = run(task, task_args="group_by=topic", output_path="b")
    assert sliced["requests"]["quiz"]["computed"] == 0
    for section in ("results", "task_hashes", "column_hashes", "media_hashes"):
        assert sliced[section] == plain[section]
    before, after = (read_jsonl(f"{folder}/samples/quiz.jsonl") for folder in "ab")
    assert [without(line, "slices") for line in after] == before
    assert [line["slices"] for line in after] == [{"topic": [row["topic"]]} for row in rows_of_topics()]
    assert "0 of 3 slices differ" in cli("compare a b").succeeded().out
    scored = cli(f"score --tasks {task} --predictions a --task_args group_by=[topic]").results()
    assert scored["slices"] == sliced["slices"]


def test_chunks_and_blind_twins_have_the_same_slices(monkeypatch):
    task = yes_or_no_task(rows_of_topics(), group_by="topic")
    whole = run(task)
    monkeypatch.setattr("vl_tasks._data.spooled_samples.CHUNK_ROWS", 7)
    parted = run(task, blind=True)
    for section in ("slices", "slice_intervals"):
        assert parted[section]["quiz"] == parted[section]["quiz_blind"] == whole[section]["quiz"]


def sizes(results, column):
    return [(value, own["rows"]) for value, own in results["slices"]["quiz"][column].items()]


def test_cells_of_every_type_name_their_slices():
    cells = [10, 2, 2.0, 0.5, True, False, None, " ", "b ", ["b", "a", "a"], "['a', 'c']", [], "[0, 10]"]
    rows = [row | {"meta": {"cell": cell}} for row, cell in zip(rows_of_topics(), cells, strict=False)]
    rows.append(rows_of_topics()[-1])
    group_by = ["meta.cell", {"initial": "{{ topic[0] }}"}]
    results = run(yes_or_no_task(rows, group_by=group_by, metrics=["right"]))
    assert sizes(results, "meta.cell") == [
        *[("0.5", 1), ("2", 2), ("10", 1), ("[0, 10]", 1), ("a", 2), ("b", 2), ("c", 1)],
        *[("false", 1), ("true", 1), ("(empty)", 4)],
    ]
    assert dict(sizes(results, "initial")) == {c: sum(row["topic"][0] == c for row in rows) for c in "alm"}


def test_a_spreadsheet_gives_its_lists_and_its_text_as_written(score):
    write("rows.csv", 'question,answers,Sub Topic\nq,a,"[1, 2]"\nq,a,007\nq,a,\nq,a,2\n')
    task = write_yaml("quiz", task="quiz", kind="vqa", dataset="rows.csv", group_by=["Sub Topic"])
    assert sizes(score(task, "aaba").results(), "Sub Topic") == [
        ("1", 1),
        ("2", 2),
        ("007", 1),
        ("(empty)", 1),
    ]


@pytest.mark.parametrize(
    ("source", "notice"),
    [
        ("topics", "unknown column 'topics'. Did you mean 'topic'?"),
        ("{{ subject | lower }}", "unknown column 'subject'"),
        ("nothing", "empty in every row"),
        ("record", "is no text or number"),
        ("{{ topic + 1 }}", "row 1 (id q0)"),
        ("question", "more than 20 distinct values"),
    ],
)
def test_a_column_that_gives_no_slices_is_left_out_with_a_notice(cli, monkeypatch, source, notice):
    monkeypatch.setattr("vl_tasks._data.slice_labels.MOST_VALUES", 20)
    rows = [row | {"nothing": None, "record": {"a": 1}, "output": "yes"} for row in rows_of_topics()]
    task = yes_or_no_task(rows, group_by={"odd": source, "topic": "topic"}, metrics=["right"])
    outcome = cli(f"score --tasks {task} --predictions quiz.jsonl")
    assert list(outcome.results()["slices"]["quiz"]) == ["topic"]
    assert outcome.err.count("the slices by 'odd' are left out") == 1
    assert notice in outcome.err


def test_labels_that_differ_only_in_case_stay_apart_with_a_warning(caplog):
    rows = [row | {"place": ["Indoor", "indoor", "out"][n % 3]} for n, row in enumerate(rows_of_topics())]
    slices = run(yes_or_no_task(rows, group_by="place"))["slices"]["quiz"]["place"]
    assert sorted(slices) == ["Indoor", "indoor", "out"]
    assert "'Indoor' and 'indoor' are separate slices of 'place'" in caplog.text


def test_a_metric_that_fails_on_a_slice_is_undefined_there(caplog):
    slices = run(yes_or_no_task(rows_of_topics(), group_by="answer"))["slices"]["quiz"]["answer"]
    assert slices["no"]["yeses,none"] is None
    assert slices["yes"]["yeses,none"] > 0
    assert "no row is a yes" in caplog.text


def test_retrieval_keeps_all_candidates_within_a_slice(cli):
    rows = [{"image": f"{n}.png", "captions": [f"a {n}", f"b {n}"], "half": n % 2} for n in range(8)]
    outcome = cli(f"--tasks {write_task('quiz', 'retrieval', rows, group_by='half')} --model random")
    results = outcome.results()
    recalls = [metric for metric in results["intervals"]["quiz"] if "@" in metric]
    assert recalls
    for metric in recalls:
        halves = [own[f"{metric},none"] for own in results["slices"]["quiz"]["half"].values()]
        assert sum(halves) / 2 == pytest.approx(results["results"]["quiz"][f"{metric},none"])


@pytest.mark.parametrize("aggregate", ["mean", "weighted_mean"])
def test_a_groups_slice_is_the_group_filtered_to_its_rows(cli, aggregate):
    keys = {"group_by": "topic", "metrics": ["right"]}
    yes_or_no_task(rows_of_topics(), "one", **keys)
    yes_or_no_task(rows_of_topics(25, ("art", "law"), seed=1), "two", **keys)
    write_yaml("both", group="both", tasks=["one", "two"], aggregate=aggregate)
    on_law = {"dataset.filter": "topic == 'law'"}
    for salt in "ab":
        results = run("both", salt, include_path=".", output_path=salt)
        alone = run("both", salt, include_path=".", task_args=on_law, output_path=f"law_{salt}")
    slices = results["slices"]["both"]["topic"]
    assert ("maths" in slices) == (aggregate == "weighted_mean")
    assert without(slices["law"], "alias", "rows") == pytest.approx(
        without(alone["results"]["both"], "alias")
    )
    assert slices["law"]["rows"] == alone["n-samples"]["both"]["effective"]
    [found] = [each for each in compared(cli, "a b --tasks both")["slices"] if each["value"] == "law"]
    [expected] = compared(cli, "law_a law_b --tasks both")["comparisons"]
    for key in ("scores", "difference", "interval", "p_value"):
        assert found[key] == pytest.approx(expected[key])


def compared(cli, arguments):
    cli(f"compare {arguments} --output_path c.json").succeeded()
    return json.loads(Path("c.json").read_bytes())


@pytest.mark.parametrize("metric", ["right", "precise"])
def test_compare_tests_a_slice_as_it_would_the_filtered_task_also_if_one_run_has_no_slices(cli, metric):
    task = yes_or_no_task(rows_of_topics())
    for folder, salt, task_args in [
        *[("a", "a", ""), ("b", "b", "group_by=topic"), ("plain_b", "b", "")],
        *((f"law_{salt}", salt, {"dataset.filter": "topic == 'law'"}) for salt in "ab"),
    ]:
        run(task, salt, task_args=task_args, output_path=folder)
    sliced = compared(cli, f"a b --metric {metric}")
    assert sliced["comparisons"][0] | {"second": ""} == (
        compared(cli, f"a plain_b --metric {metric}")["comparisons"][0] | {"second": ""}
    )
    [expected] = compared(cli, f"law_a law_b --metric {metric}")["comparisons"]
    assert [each["value"] for each in sliced["slices"]] == ["art", "law", "maths"]
    for key in ("scores", "difference", "interval", "p_value"):
        assert sliced["slices"][1][key] == pytest.approx(expected[key])
    lowest = min(sliced["slices"], key=lambda each: each["p_value"])
    assert lowest["corrected_p_value"] == pytest.approx(min(1, 3 * lowest["p_value"]))


def test_compare_leaves_out_slices_that_hold_other_rows_in_each_run(cli):
    task = yes_or_no_task(rows_of_topics(), metrics=["right"])
    run(task, task_args="group_by.by=topic", output_path="a")
    run(task, task_args="group_by.by=answer", output_path="b")
    outcome = cli("compare a b").succeeded()
    assert "they hold other rows in each run" in outcome.err
    assert "Slice" not in outcome.out


def test_many_slices_are_cut_short_in_the_terminal_and_whole_in_the_report(cli):
    rows = [row | {"n": f"<b>{n}", "output": "yes"} for n, row in enumerate(rows_of_topics())]
    task = yes_or_no_task(rows, group_by=["topic", "n"], metrics=["right"])
    out = cli(f"score --tasks {task} --predictions quiz.jsonl").succeeded().out
    assert all(f"| {topic} " in out for topic in ("art", "law", "maths"))
    assert (out.count("<b>"), out.count("... 54 more")) == (6, 1)
    written = Path("out/report.html").read_text()
    assert written.count("&lt;b&gt;") == 60
    cli("report out").succeeded()
    assert Path("out/report.html").read_text() == written
    assert "These are the 12 with the lowest p" in cli("compare out out").out


def test_a_damaged_slice_is_named(cli):
    results = run(yes_or_no_task(rows_of_topics(), group_by="topic", metrics=["right"]), output_path="a")
    results["slices"]["quiz"]["topic"]["art"]["right,none"] = "high"
    write("a/results.json", json.dumps(without(results, "samples")))
    cli("report a").failed_with("'slices.quiz.topic.art.right,none' is not a number")


def test_a_kind_with_an_option_of_that_name_keeps_it(cli):
    class Older(YesOrNo):
        class Options(YesOrNo.Options):
            group_by: int = 0

    class OlderPlugin(Plugin):
        @vl_tasks.hookimpl
        def vl_kinds(self):
            return {"older": Older}

        @vl_tasks.hookimpl
        def vl_metrics(self):
            return [vl_tasks.Metric(name="one", kinds=["older"], compute=lambda said, _: [1.0] * len(said))]

    task = write_task("quiz", "older", rows_of_topics(), metrics=["one"], group_by=2)
    assert run(task, plugins=[OlderPlugin()], output_path="a")["slices"] == {}
    run(task, plugins=[OlderPlugin()], task_args="group_by=3", output_path="b")
    cli("compare a b").failed_with("'group_by' is 2 in one, and 3 in the other")


def test_a_snapshot_of_the_hub_is_told_to_keep_the_columns_of_slices(monkeypatch):
    rows, told = rows_of_topics(3), []
    yes_or_no_task(rows)

    def hub_reader(place, dataset, *, whole, used):
        told.extend(used)
        return lambda config: iter(rows)

    monkeypatch.setattr("vl_tasks._data.hub.hub_reader", hub_reader)
    group_by = ["meta.tags", {"level": "{{ grade | int }}"}]
    run(
        write_yaml(
            "quiz", task="quiz", kind="yes_or_no", dataset="org/set", group_by=group_by, metrics="right"
        )
    )
    assert {"meta", "grade"} <= set(told)
