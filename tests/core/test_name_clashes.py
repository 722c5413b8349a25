"""A third party's name wins over a built-in one, and built-in tasks keep the built-in one."""

import pytest

from support import fakes
from support.files import grounding_task, write_task
from vl_tasks import evaluate

PLUGIN = """
import vl_tasks

class Model(vl_tasks.Model):
    def generate(self, batch):
        return ["theirs"] * len(batch)

class Kind(vl_tasks.Kind):
    protocols = ("generate",)
    columns = {{}}
    default_metrics = ("sevens",)

    def infer(self, samples, asking):
        yield []
        return [vl_tasks.Answer("theirs") for _ in samples]

    def predict(self, sample, answer, parse):
        return vl_tasks.Prediction(answer.output)

    def target(self, sample, answer):
        return None

def parser(text, frame):
    return vl_tasks.Parsed(text="theirs", regions=(vl_tasks.Region(box=(1, 2, 3, 4)),))

def reader(path):
    yield {{"image": "a.png", "question": "Whose?", "answers": ["theirs"]}}

def metric(name, kind, **more):
    return [vl_tasks.Metric(name=name, kinds=[kind], compute=lambda *_: 7, **more)]

{hooks}
"""


@pytest.fixture
def plugin(install):
    def add(models=(), **hooks):
        source = "".join(
            f"@vl_tasks.hookimpl\ndef vl_{name}():\n    return {value}\n" for name, value in hooks.items()
        )
        entry_points = {"vl_harness": {"old": "old"}, "vl_harness.models": dict.fromkeys(models, "old:Model")}
        install("old", entry_points, PLUGIN.format(hooks=source))

    return add


def questions(**keys):
    rows = [{"image": "a.png", "question": "Whose?", "answers": ["ours"]}]
    return write_task("t", "vqa", rows, **{"metrics": ["exact_match"]} | keys)


def test_a_metric_wins_with_one_notice(cli, plugin):
    plugin(metrics="metric('normalized_match', 'vqa')")
    outcome = cli(f"--tasks {questions(metrics=['normalized_match'])} --model random")
    assert outcome.results()["results"]["t"]["normalized_match,none"] == 7
    assert outcome.err.count("'normalized_match' (vqa) of old") == 1


def test_a_metrics_prefix_wins_over_a_built_in_name_that_starts_with_it(cli, plugin):
    plugin(metrics="metric('normalized_', 'vqa', argument=str)")
    outcome = cli(f"--tasks {questions(metrics=['normalized_match'])} --model random")
    assert outcome.results()["results"]["t"]["normalized_match,none"] == 7


def test_a_dialect_wins_and_keeps_the_prompt_that_it_had(plugin, caplog):
    plugin(parsers="{'gemini': parser}")
    model = fakes.saying()
    model.dialect = "gemini"
    assert evaluate(model, grounding_task())["samples"]["boxes"][0]["prediction"] == [1, 2, 3, 4]
    assert "[x1, y1, x2, y2]" in model.inputs[0].prompt
    assert "takes the place of the built-in one" in caplog.text


def test_a_third_partys_model_wins_over_a_built_in_one(cli, plugin):
    plugin(models=["random"])
    assert cli(f"--tasks {questions()} --model random").samples("t")[0]["output"] == "theirs"


def test_a_third_partys_kind_wins_over_a_built_in_one(cli, plugin):
    plugin(kinds="{'vqa': Kind}", metrics="metric('sevens', 'vqa')")
    assert (
        cli(f"--tasks {questions(metrics=['sevens'])} --model random").samples("t")[0]["output"] == "theirs"
    )


def test_a_third_partys_format_wins_over_a_built_in_one(cli, plugin):
    plugin(dataset_formats="{'jsonl': reader}")
    [line] = cli(f"--tasks {questions(dataset={'format': 'jsonl'})} --model random").samples("t")
    assert line["target"]["answers"] == ["theirs"]


def test_built_in_tasks_give_the_same_figures_whatever_is_installed(cli, plugin):
    before = cli("--tasks demo_grounding --model random --limit 3").results()["results"]
    plugin(
        kinds="{'grounding': Kind}",
        parsers="{'default': parser}",
        metrics="metric('mean_iou', 'grounding')",
        dataset_formats="{'drawn_scenes': reader}",
    )
    assert cli("--tasks demo_grounding --model random --limit 3").results()["results"] == before
