"""Which tasks `export` takes, and what a host then computes of them."""

import json
from pathlib import Path

import pyarrow.parquet
import pytest

from support.files import image_bytes, write, write_task, write_yaml
from support.own_kind import ROWS
from vl_tasks import evaluate
from vl_tasks._export import hosted
from vl_tasks.hosting import HostedModel, HostQuestion


def exported_rows(task):
    return pyarrow.parquet.read_table(f"export/vl_{task}.parquet").to_pylist()


@pytest.mark.parametrize(("host", "sign", "marker"), [("lm-eval", 1, "<image>"), ("lmms-eval", -1, None)])
def test_a_third_partys_kind_scores_in_the_host_as_it_does_here(cli, install, host, sign, marker):
    install("own-kind", {"vl_harness": {"own": "support.own_kind:PLUGIN"}})
    rows = [{"image": f"{n}.png", "options": ROWS[n % 4]} for n in range(12)]
    task = write_task("colours", "best_option", rows)
    cli(f"export --tasks {task} --to {host} --output_path export").succeeded()
    model, items = HostedModel("random"), []
    for row, own in zip(exported_rows("colours"), rows, strict=True):
        assert row["choices"] == own["options"]
        question = HostQuestion("", row["prompt"], list, row, image_marker=marker)
        scores = model.score([question] * len(row["choices"]), row["choices"], {})
        items.append(hosted.process_results(row, [(sign * score, False) for score in scores])["picked"])
    ours = evaluate("random", task, no_cache=True)
    assert [item["output"] for item in items] == [line["output"] for line in ours["samples"]["colours"]]
    assert 0 < hosted.aggregate(items) == ours["results"]["colours"]["picked,none"] < 1


def quiz(name, last_row, **keys):
    for image in ("a.png", "b.png"):
        write(image, image_bytes(image))
    rows = [{"images": ["a.png"], "question": "What?", "answers": ["a"]}]
    return write_task(name, "vqa", [*rows, rows[0] | last_row], **keys)


@pytest.mark.parametrize(
    ("last_row", "keys", "reason"),
    [
        ({"images": ["a.png", "b.png"]}, {}, "has several images"),
        ({"images": []}, {}, "has a question without an image"),
        ({"question": "Is <image 1> red?"}, {}, "has an image placed inside the text"),
        ({}, {"system": "Be brief."}, "it has a system turn"),
    ],
)
def test_a_conversation_is_refused_before_any_file_is_written(cli, last_row, keys, reason):
    tasks = f"{quiz('plain', {})},{quiz('talk', last_row, **keys)}"
    cli(f"export --tasks {tasks} --to lm-eval --output_path export").failed_with("talk cannot be", reason)
    assert not Path("export").exists()


def test_a_group_goes_without_its_conversation_and_without_a_mean(cli):
    quiz("plain", {})
    quiz("talk", {"images": ["a.png", "b.png"]})
    write_yaml("both", group="both", tasks=["plain", "talk"], aggregate="mean", skip_unsupported=True)
    outcome = cli("export --tasks both --include_path . --to lm-eval --output_path export").succeeded()
    assert outcome.out.split() == ["vl_plain", "vl_both"]
    assert "talk is left out" in outcome.err
    assert "aggregate" not in Path("export/vl_both.yaml").read_text()


def test_a_plugin_adds_a_harness(cli, install):
    source = """
import json
from vl_tasks import hookimpl
from vl_tasks.hosting import Exporter

class Listing(Exporter):
    image_marker = "[img]"
    write_group = read_score = None

    def write_task(self, task, folder):
        (folder / f"{task.name}.txt").write_text(json.dumps([task.protocol, task.rows.name, task.metrics]))

    def log_usage(self, tasks, folder):
        pass

@hookimpl
def vl_exporters():
    return {"listing": Listing()}
"""
    command = (
        f"export --tasks {quiz('plain', {}, metrics=['exact_match'], prompt='{{ question }}')} --to listing"
    )
    cli(command).failed_with("unknown harness 'listing'", "lm-eval, lmms-eval")
    install("listing-export", {"vl_harness": {"listing": "listing_export"}}, source)
    cli(command, "--output_path", "export").succeeded()
    written = json.loads(Path("export/vl_plain.txt").read_text())
    assert written == ["generate", "vl_plain.parquet", {"exact_match": True}]
    assert exported_rows("plain")[0]["prompt"] == "[img]What?"
