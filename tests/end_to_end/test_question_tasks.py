"""Every built-in question benchmark: from an empty cache, with the prompts that it had, and in another harness.

With VL_HARNESS_TEST_ALL the loopback Hub holds as many rows as the real one, and every task is exported. After a
deliberate change of a prompt, VL_HARNESS_WRITE_PROMPTS=1 writes the snapshots anew.
"""

import math
import os
from pathlib import Path

import pyarrow.parquet
import pytest
import yaml

from conftest import ROOT
from support import fakes
from support.files import write
from support.hub import Hub
from support.question_sets import GQA_IMAGES, SETS, local_task, repositories
from vl_harness_builtin.models.random import RandomModel
from vl_tasks import evaluate
from vl_tasks._export import hosted
from vl_tasks._spec.catalog import Catalog
from vl_tasks.hosting import HostedModel, HostQuestion
from vl_tasks.types import LoadedImage

SNAPSHOTS = Path(__file__).with_name("question_prompts")
ROWS = None if os.environ.get("VL_HARNESS_TEST_ALL") else 84
REFUSED = {
    "mmmu_val": "an image placed inside the text|several images",
    "mmmu_pro": "an image placed inside the text|several images",
    "mmbench_dev": "grader",
    "blink": "grader",
    "mathvista": "grader",
    "hallusionbench": "grader",
    "videomme": "video",
}
EXPORTED = ("mmstar", "realworldqa", "chartqa", "pope", "mme") if ROWS else SETS.keys() - REFUSED.keys()


def headline(scores):
    return next(value for name, value in scores.items() if name.endswith(",none"))


def standard_error(name, rows):
    if name == "mme":  # ten categories of at least 3 or 20 pairs, whose scores have a deviation of 75
        return 75 * math.sqrt(10 / (3 if ROWS else 20))
    chance, questions = SETS[name].chance, rows / 3 if name == "mmbench_dev" else rows
    return math.sqrt(chance * (1 - chance) / questions)


@pytest.mark.slow
def test_every_task_runs_from_an_empty_cache_and_random_is_near_chance(child, cli, tmp_path):
    hub, command = Hub(), f"--tasks {','.join(SETS)} --model random"
    for name, files in repositories(ROWS).items():
        hub.put_dataset(name, "a" * 40, files)
    try:
        outcome = child(command, **hub.environment, HF_HOME=str(tmp_path / "home"), HF_HUB_OFFLINE="0")
    finally:
        hub.close()
    results = outcome.results()
    assert hub.foreign == []
    assert "left out" not in outcome.err  # as a slice is whose column has another name
    for name, each in SETS.items():
        rows = ROWS or each.real_count
        assert results["n-samples"][name] == {"original": each.real_count, "effective": rows}, name
        assert (f"only {rows} of the task's {each.real_count} rows" in outcome.err) == bool(ROWS), name
        assert headline(results["results"][name]) == pytest.approx(
            each.chance, abs=3 * standard_error(name, rows)
        ), name
    assert len({line["inputs"]["image"] for line in outcome.samples("gqa")}) == len(GQA_IMAGES)

    offline = cli("--tasks blink,gqa,videomme --model random --skip_missing --output_path again").results(
        "again"
    )
    assert offline["results"] == {name: results["results"][name] for name in offline["results"]}
    assert [each["computed"] for each in offline["requests"].values()] == [0, 0, 0]


def shown(item):
    def part(each):
        if isinstance(each, str):
            return each
        return "[image]" if isinstance(each, LoadedImage) else f"[{len(each.frames)} frames]"

    return [{turn.role: "".join(map(part, turn.parts))} for turn in item.conversation]


@pytest.fixture(scope="module")
def built_in():
    return Catalog([ROOT / "task_yamls"]).select(list(SETS)).tasks


@pytest.mark.parametrize("name", SETS)
def test_each_prompt_set_asks_as_in_its_snapshot(built_in, name):
    task, asked = local_task(name, {"blink": 14, "mme": 28}.get(name, 6), group_by=None), {}
    for prompt_set in built_in[name].document.data["prompt_sets"]:
        model = fakes.saying("A")
        model.accepts = RandomModel.accepts
        evaluate(model, task, task_args={"prompt_set": prompt_set}, limit=4 if name == "mathvista" else 3)
        turns = sorted({str(shown(item)): shown(item) for item in model.inputs}.values(), key=str)
        asked[prompt_set] = {"settings": dict(model.inputs[0].settings), "rows": turns}
    if os.environ.get("VL_HARNESS_WRITE_PROMPTS"):
        write(SNAPSHOTS / f"{name}.yaml", yaml.dump(asked, Dumper=_Quoting, sort_keys=False, width=math.inf))
    assert asked == yaml.safe_load((SNAPSHOTS / f"{name}.yaml").read_bytes())


class _Quoting(yaml.SafeDumper):
    """Writes a prompt on one line, so that its spaces and line ends show."""

    def represent_scalar(self, tag, value, style=None):
        return super().represent_scalar(tag, value, '"' if " " in value else style)


def by_host(host, answer):
    """The exported task's figures, where the host's model gives these answers to a row."""
    rows = pyarrow.parquet.read_table("export/vl_mine.parquet").to_pylist()
    marker = "<image>" if host == "lm-eval" else ""
    assert all(row["prompt"].startswith(marker) and len(hosted.images(row)) == 1 for row in rows)
    items = [hosted.process_results(row, answer(row, marker)) for row in rows]
    return {metric: hosted.aggregate([each[metric] for each in items]) for metric in items[0]}


def figures(results):
    scores = results["results"]["mine"].items()
    found = {name.removesuffix(",none"): value for name, value in scores if name.endswith(",none")}
    return {
        name: math.nan if value is None else value for name, value in found.items() if "_stderr" not in name
    }


def reply_to(prompt):
    """One that changes with any change of the prompt, and is often right. A tokenizer may put a space first."""
    replies = ["A", "Yes", "gold", "B", "no", "140", "The answer is (C).", "CENTRE", "Answer: D", "golf"]
    return " " + replies[sum(prompt.encode()) % len(replies)]


@pytest.mark.parametrize(
    ("name", "host", "task_args"),
    [
        *(
            (name, ("lmms-eval", "lm-eval")[n % 2], "prompt_set=vlmevalkit")
            for n, name in enumerate(SETS)
            if name in EXPORTED
        ),
        ("mmbench_dev", "lm-eval", "ask_grader=false"),
        ("chartqa", "lm-eval", "prompt_set=own.txt"),
    ],
)
def test_an_exported_task_gives_the_figures_that_it_gives_here(cli, monkeypatch, name, host, task_args):
    task = local_task(name, 56 if name == "mme" else 24, group_by=None)
    write("own.txt", "Be brief. {{ question }}")
    ours = figures(evaluate(fakes.saying(lambda item: reply_to(item.prompt)), task, task_args=task_args))
    cli(f"export --tasks {task} --to {host} --task_args {task_args} --output_path export").succeeded()
    Path("elsewhere").mkdir()
    Path("elsewhere/export").symlink_to(Path("export").absolute())
    monkeypatch.chdir("elsewhere")
    theirs = by_host(host, lambda row, marker: [reply_to(row["prompt"].removeprefix(marker))])
    assert theirs == pytest.approx({metric: ours[metric] for metric in theirs}, nan_ok=True)
    assert next(iter(theirs)) == next(iter(ours))
    assert any(theirs.values())


@pytest.mark.parametrize(("host", "sign"), [("lm-eval", 1), ("lmms-eval", -1)])
def test_a_choice_by_likelihood_is_exported_with_its_options(cli, host, sign):
    task, model = (
        local_task("scienceqa", 24, method="likelihood", prompt="{{ question }}"),
        HostedModel("random"),
    )
    cli(f"export --tasks {task} --to {host} --output_path export").succeeded()

    def scores(row, marker):
        assert row["choices"] == ["red", "green", "blue"]
        question = HostQuestion("", row["prompt"], list, row, image_marker=marker)
        return [(sign * score, False) for score in model.score([question] * 3, row["choices"], {})]

    assert 0 < by_host(host, scores)["accuracy"] == figures(evaluate("random", task))["accuracy"] < 1


@pytest.mark.parametrize("name", REFUSED)
def test_a_task_that_a_host_cannot_run_is_refused_with_the_reason(cli, name):
    """Those with a grader or with videos are refused before any data is fetched."""
    task = local_task(name, 3) if name.startswith("mmmu") else name
    outcome = cli(f"export --tasks {task} --to lmms-eval --output_path export")
    outcome.failed_with("cannot be exported to lmms-eval")
    assert any(reason in outcome.err for reason in REFUSED[name].split("|"))
    assert not Path("export").exists()
