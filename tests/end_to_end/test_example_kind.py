"""The example plugin's own kind gets all that a built-in one gets."""

import json
import re
import tomllib
from pathlib import Path

import pytest
from pyarrow.parquet import read_table

from conftest import ROOT
from support.files import read_jsonl
from vl_tasks.testing import check_kind

EXAMPLE = ROOT / "plugins/example"
PACKAGE = EXAMPLE / "vl_harness_example"
TASK = "example_spotting"
RUN = f"--tasks {TASK} --model colour_finder"


@pytest.fixture(autouse=True)
def _installed(install):
    entry_points = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]["entry-points"]
    (install("vl-harness-example", entry_points) / PACKAGE.name).symlink_to(PACKAGE)


def test_the_kind_has_under_80_lines():
    assert len((PACKAGE / "spotting.py").read_text().splitlines()) < 80


def gallery_of(folder):
    return json.loads(Path(folder, "gallery", f"{TASK}.json").read_bytes())


def test_it_gets_an_interval_and_its_chance_level_in_the_table(cli):
    boxes = [row["box"] for row in read_jsonl(PACKAGE / "tasks/spotting/rows.jsonl")]
    chance = 100 * sum((x2 - x1) * (y2 - y1) for x1, y1, x2, y2 in boxes) / (len(boxes) * 160 * 120)
    row = re.search(r"hit_rate \| 75.00 \| ([\d.]+) to ([\d.]+) \| +([\d.]+) \|", cli(RUN).succeeded().out)
    low, high, shown = map(float, row.groups())
    assert 0 < low < 75 < high < 100
    assert shown == round(chance, 1)


def test_two_runs_are_compared_row_by_row(cli):
    cli(RUN, "--output_path", "sharp").succeeded()
    cli(RUN, "--model_args", "distance=0", "--output_path", "dull").succeeded()
    assert re.search(r"hit_rate.*75\.00.*-75\.00", cli("compare sharp dull").succeeded().out)


def test_a_blind_run_falls_to_about_chance(cli):
    """The blank grey passes for purple, and the middle of the image lies on the purple square."""
    results = cli(RUN, "--blind").results()["results"]
    assert {name: each["hit_rate,none"] for name, each in results.items()} == {
        TASK: 0.75,
        f"{TASK}_blind": 1 / 8,
    }


def test_the_report_shows_its_picture(cli):
    first = cli(RUN).samples(TASK)[0]
    [picture] = next(card for card in gallery_of("out")["worst"] if card["id"] == "0")["pictures"]
    assert first["prediction"] == [30, 30]
    assert {each["role"]: each["box"] for each in picture["boxes"]} == {
        "true": [10, 10, 50, 50],
        "predicted": [28, 28, 32, 32],
    }
    assert picture["uri"] in Path("out/report.html").read_text()


@pytest.mark.slow
def test_two_processes_give_the_same_samples(cli, child):
    alone = cli(RUN, "--no_cache", "--output_path", "alone").samples(TASK, "alone")
    assert child(RUN, "--no_cache", "--num_processes", 2).samples(TASK) == alone


def test_saved_answers_are_scored_again(cli):
    first = cli(RUN, "--output_path", "first").results("first")
    again = cli(f"score --tasks {TASK} --predictions first/samples/{TASK}.jsonl").results()
    assert again["results"] == first["results"]


def test_its_skeleton_runs(cli):
    cli("new task mine --kind spotting").succeeded()
    assert (
        cli("--tasks mine/mine.yaml --model colour_finder").results()["results"]["mine"]["hit_rate,none"] == 1
    )


def test_it_is_exported(cli):
    cli(f"export --tasks {TASK} --to lmms-eval --output_path export").succeeded()
    [rows] = Path("export").rglob("*.parquet")
    assert read_table(rows)["prompt"][0].as_py().startswith("Spot the red square")
    assert any("hit_rate" in path.read_text() for path in Path("export").glob("*.yaml"))


def test_the_core_runs_it_without_the_built_in_plugin(child):
    code = (
        "import sys; from vl_tasks._cli import main; status = main(sys.argv[1:]);"
        "assert 'vl_harness_builtin' not in sys.modules; sys.exit(status)"
    )
    outcome = child(RUN, launcher=("-c", code), VL_HARNESS_NO_BUILTINS="1")
    assert outcome.results()["results"][TASK]["hit_rate,none"] == 0.75
    assert gallery_of("out")["worst"][0]["pictures"]


def test_it_passes_the_conformance_check():
    check_kind("spotting", TASK)
