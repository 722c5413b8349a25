"""Task files: what they can say, and that each mistake in one is named."""

from pathlib import Path

import pytest

from support import fakes
from support.files import foil_rows, foil_task, grounding_task, jsonl, write, write_yaml
from vl_tasks import UsageError, evaluate

BASE = "task: t\nkind: foil\ndataset:\n  path: pairs.jsonl\n"
BOXES = "task: t\nkind: grounding\ndataset: boxes.jsonl\nbox_format: xyxy\n"


@pytest.mark.parametrize(
    ("text", "phrases"),
    [
        (BASE + "  spilt: test\n", ["t.yaml:5", "dataset.spilt", "Did you mean 'split'"]),
        (BASE + "  split: a\n  split: b\n", ["t.yaml:6", "'split' is repeated", "t.yaml:5"]),
        (BASE + "  split: test\n", ["t.yaml:3", "jsonl file has no 'split'"]),
        (BASE + "  revision: abc\n", ["'revision' applies only"]),
        (BASE + "  format: jsnol\n", ["t.yaml:5", "Did you mean 'jsonl'"]),
        (BASE + "  options: {encodng: latin1}\n", ["Did you mean 'encoding'"]),
        (BASE + "  filter: votes >= 2\n", ["row 1", "'votes' is undefined"]),
        (BASE + "  filter: caption ==\n", ["t.yaml:5", "not valid Jinja"]),
        (BASE + "  filter: caption == 'none'\n", ["no rows that pass the filter"]),
        (BASE + "  rows: 2\n", ["t.yaml:5", "gives 3 rows"]),
        (BASE + "  rows: many\n", ["t.yaml:5", "dataset.rows", "'many'"]),
        (BASE + "  media_root: [{pth: x}]\n", ["dataset.media_root[0].pth", "Did you mean 'path'"]),
        (BASE + "metric: [auroc]\n", ["t.yaml:5", "Did you mean 'metrics'"]),
        (BASE + "metrics: [auroc, pairwise_acuracy]\n", ["metrics[1]", "Did you mean 'pairwise_accuracy'"]),
        (BASE + "metrics: [p_c]\n", ["metrics[0]", "needs a match probability"]),
        (BASE + "likelihod: sum\n", ["Did you mean 'likelihood'"]),
        (BASE + "box_format: xywh\n", ["unknown key 'box_format'"]),
        (BASE + "parser: florence2\n", ["t.yaml:5", "has no text to parse"]),
        (BASE + "generation: {num_beams: 2}\n", ["t.yaml:5", "generates no text"]),
        (BASE + "columns: {caption: captoin}\n", ["t.yaml:5", "columns.caption", "Did you mean 'caption'"]),
        (BASE + "columns: {captoin: caption}\n", ["t.yaml:5", "unknown foil column 'captoin'"]),
        (BASE + "columns: [image\n", ["t.yaml:6", "not valid YAML"]),
        (BASE + "prompt: !function utils.prompt\n", ["t.yaml:5", "runs no code"]),
        (BASE + "prompt: !!python/object/apply:os.getcwd []\n", ["runs no code"]),
        (BASE + "include: t.yaml\n", ["a cycle"]),
        (BASE + "include: absent.yaml\n", ["t.yaml:5", "no such file"]),
        (BASE + "expand: {split: [a, b]}\n", ["every expansion is named 't'"]),
        (BASE + "description: ${splt}\nexpand: {split: [a]}\n", ["t.yaml:5", "Did you mean 'split'"]),
        (BASE.replace("foil", "foils"), ["t.yaml:2", "Did you mean 'foil'"]),
        (BASE.replace("task:", "tsak:"), ["Did you mean 'task'"]),
        (BASE.replace("task: t", "task: ../t"), ["t.yaml:1", "pattern"]),
        (BASE.replace("pairs.", "pair."), ["t.yaml:3", "no such file", "Did you mean 'pairs.jsonl'"]),
        (BASE.replace("pairs.", "boxes."), ["row 1", "column 'caption'", "columns: {caption: NAME}"]),
        (BOXES.replace("box_format: xyxy\n", ""), ["the key 'box_format' is missing"]),
        (BOXES + "metrics: [accuracy@50]\n", ["metrics[0]", "at most 1"]),
        (BOXES + "prompt: 'find {{ expresion }}'\n", ["t.yaml:5", "Did you mean 'expression'"]),
        (BOXES + "prompt: 'is it {{ box }}?'\n", ["would show the model its target"]),
        (BOXES + "prompt: {florence: x}\n", ["prompt.florence", "Did you mean 'florence2'"]),
        (BOXES + "prompt: '{{ expression.__class__.__mro__ }}'\n", ["t.yaml:5", "unsafe"]),
        (BOXES + "parser: qwen2vl\n", ["Did you mean 'qwen2_vl'"]),
        (BOXES + "parser: {name: florence2, options: {shape: quads}}\n", ["Did you mean 'shapes'"]),
        (BOXES + "generation: {max_tokens: 5}\n", ["Did you mean 'max_new_tokens'"]),
        (BOXES + "generation: {temperature: 0.7}\n", ["need do_sample=true"]),
        ("group: g\ntasks: [demo]\n", ["'aggregate' is missing", "weighted_mean"]),
        (
            "group: g\naggregate: mean\ntasks: [demo, valsee]\n",
            ["t.yaml:3", "tasks[1]", "Did you mean 'valse'"],
        ),
        ("group: g\naggregate: mean\ntasks: [t.yaml]\n", ["contains itself"]),
        ("- a list\n", ["expected keys and values"]),
        ("a: " + "[" * 2000 + "]" * 2000, ["nested more than"]),
        ("a: &a [*a]\n", ["nested more than"]),
    ],
)
def test_a_mistake_is_named_before_weights_load(text, phrases):
    foil_task(), grounding_task()
    model = fakes.scoring() if "grounding" not in text else fakes.saying()
    with pytest.raises(UsageError) as raised:
        evaluate(model, write("t.yaml", text))
    for phrase in phrases:
        assert phrase in str(raised.value)
    assert model.loads == 0


def test_words_that_yaml_1_1_takes_for_booleans_stay_text():
    write("pairs.jsonl", jsonl([{"image": "a.png", "no": "first", "on": "second!"}]))
    model = fakes.scoring()
    model.uses_images = False
    evaluate(model, write("t.yaml", BASE + "columns: {caption: no, foil: on}\n"))
    assert {item.text for item in model.inputs} == {"first", "second!"}


def test_two_files_with_one_name_are_both_named(cli):
    write("mine/a.yaml", BASE), write("mine/deeper/b.yaml", BASE)
    cli("--tasks t --model random --include_path mine").failed_with("a.yaml", "b.yaml", "'t'")


def test_a_file_can_take_the_name_of_a_built_in_task(cli):
    outcome = cli("run --model random --tasks", foil_task("demo_grounding"))
    assert outcome.results()["configs"]["demo_grounding"]["kind"] == "foil"
    assert "takes the place of the built-in" in outcome.err


def test_a_folder_in_the_working_directory_does_not_shadow_a_task(cli):
    Path("demo_grounding").mkdir()
    assert list(cli("--tasks demo_grounding --model random --limit 1").results()["results"]) == [
        "demo_grounding"
    ]


def test_a_broken_file_blocks_only_its_own_task(cli):
    write("mine/bad.yaml", "task: [oops\n")
    assert (
        "bad.yaml"
        in cli("--tasks demo_grounding --model random --limit 1 --include_path mine").succeeded().err
    )
    cli("--tasks oops --model random --include_path mine").failed_with("unknown task", "bad.yaml")


def test_an_included_path_starts_at_the_file_that_states_it(monkeypatch):
    Path("base").mkdir()
    with monkeypatch.context() as inside:
        inside.chdir("base")
        foil_task(metrics=["auroc"], dataset={"filter": "image != '0.png'"})
    task = write(
        "variant.yaml", "include: base/pairs.yaml\ntask: variant\ndataset: {filter: null, rows: 3}\n"
    )
    results = evaluate("random", task)
    assert results["n-samples"]["variant"] == {"original": 3, "effective": 3}
    assert list(results["intervals"]["variant"]) == ["auroc"]


def test_an_error_in_an_included_file_names_that_file():
    write("_base.yaml", "kind: foil\ndataset: {path: x.jsonl}\nmetrcs: [auroc]\n")
    with pytest.raises(UsageError, match=r"_base\.yaml:3"):
        evaluate("random", write("t.yaml", "include: _base.yaml\ntask: t\n"))


def test_a_task_can_include_another_by_name():
    write("mine/a.yaml", "include: middle\ntask: top\nmetrics: [mean_iou]\n")
    write("mine/b.yaml", "include: demo_grounding\ntask: middle\ndataset: {options: {count: 2}}\n")
    results = evaluate("random", "top", include_path="mine")
    assert results["n-samples"]["top"]["effective"] == 4
    assert list(results["intervals"]["top"]) == ["mean_iou"]


def test_expansion_gives_a_task_for_each_combination():
    rows = [row | {"part": part} for part in ("x-1", "y") for row in foil_rows(2)]
    foil_task(rows=rows)
    text = BASE.replace("task: t", "task: t_${part}_${size}") + (
        "  filter: part == '${part}'\nexpand:\n  part: [x-1, y]\n  size: {any: , stated: {dataset: {rows: 9}}}\n"
    )
    sizes = evaluate("random", write("t.yaml", text))["n-samples"]
    assert {name: size["original"] for name, size in sizes.items()} == {
        "t_x_1_any": 2,
        "t_x_1_stated": 9,
        "t_y_any": 2,
        "t_y_stated": 9,
    }


@pytest.mark.parametrize(("aggregate", "expected"), [("mean", 0.5), ("weighted_mean", 0.1), ("none", None)])
def test_a_group_is_averaged_as_it_states(aggregate, expected):
    won = foil_task("won", foil_rows(1))
    lost = foil_task("lost", [row | {"foil": "a much longer foil"} for row in foil_rows(9)])
    results = evaluate(fakes.scoring(), write_yaml("g", group="g", tasks=[won, lost], aggregate=aggregate))
    assert results["results"]["g"].get("pairwise_accuracy,none") == expected
    assert results["group_subtasks"] == {"g": ["won", "lost"]}


def test_wildcards_choose_tasks_once():
    assert list(evaluate("random", "demo_foil_*,demo_foil_shape", limit=1)["results"]) == [
        "demo_foil_colour",
        "demo_foil_shape",
    ]


def test_a_task_argument_goes_to_the_kinds_that_have_the_key():
    results = evaluate("random", [foil_task(), grounding_task()], task_args="likelihood=sum,box_format=xywh")
    assert results["configs"]["pairs"]["likelihood"] == "sum"
    assert results["samples"]["boxes"][0]["target"] == [10, 20, 50, 80]


@pytest.mark.parametrize(
    ("task_prompt", "dialect", "expected"),
    [
        ({"default": "D {{ expression }}", "florence2": "F {{ expression }}"}, "florence2", "F thing 0"),
        ({"default": "D {{ expression }}", "florence2": "F {{ expression }}"}, "kosmos2", "D thing 0"),
        ({"florence2": "F {{ expression }}"}, "kosmos2", "own thing 0"),
    ],
)
def test_the_prompt_follows_the_dialect(task_prompt, dialect, expected):
    model = fakes.saying()
    model.dialect, model.prompts = dialect, {"grounding": "own {{ expression }}"}
    evaluate(model, grounding_task(prompt=task_prompt), limit=1)
    assert model.inputs[0].prompt == expected


def test_text_in_a_row_is_never_run_as_a_template():
    model, rows = fakes.saying(), [{"image": "a.png", "expression": "{{ 7 * 7 }} ${x}", "box": [0, 0, 1, 1]}]
    evaluate(model, grounding_task(rows=rows, prompt="{{ expression }}"))
    assert model.inputs[0].prompt == "{{ 7 * 7 }} ${x}"
