"""The examples in the docs run, and their links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import write_reference
from conftest import ROOT
from support.files import image_bytes, jsonl, write

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_page_and_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        assert (page.parent / path).exists(), path
        target = (page.parent / path if path else page).read_text() if anchor else ""
        headings = [
            re.sub(r"[^\w -]", "", each).lower().replace(" ", "-")
            for each in re.findall("(?m)^#+ (.*)", target)
        ]
        assert not anchor or anchor in headings, f"{path}#{anchor}"


@pytest.mark.parametrize("name", write_reference.PAGES)
def test_the_reference_is_up_to_date(name):
    assert (write_reference.FOLDER / name).read_text() == write_reference.PAGES[name](), "Run: make docs"


def test_the_readmes_python_example_runs(capsys):
    exec(blocks("README.md", "python")[0])
    assert 0 <= float(capsys.readouterr().out) <= 1


def test_the_task_file_examples_run(cli):
    examples = [text for text in blocks("docs/tasks.md", "yaml") if re.search(r"(?m)^(task|group): ", text)]
    for number, text in enumerate(examples):
        write(f"mine/{number or 'shop'}.yaml", text)
    write("mine/photos/a.png", image_bytes())
    for name in ("rows", "val", "test"):
        write(f"mine/{name}.jsonl", jsonl([{"file": "a.png", "text": "a hat", "bbox": [1, 2, 3, 4]}]))
    results = cli("--tasks shop_grounding,shop --model random --include_path mine").results()
    assert results["n-samples"]["shop"] == {"original": 600, "effective": 2}
    for name in ("jay/a.png", "wren/b.png"):
        write(f"mine/birds/{name}", image_bytes(name))
    for name in ("queries", "corpus"):
        write(f"mine/{name}.jsonl", jsonl([{"id": 1, "text": "a hat"}]))
    write("mine/qrels.tsv", "query-id\tcorpus-id\tscore\n1\t1\t2\n")
    cli("validate existence_by_sum my_birds my_search --include_path mine").succeeded()


def test_the_plugin_examples_run(cli, install):
    [entry_points] = tomllib.loads(blocks("docs/plugins.md", "toml")[0])["project"].values()
    install("acme-eval", entry_points, "\n".join(blocks("docs/plugins.md", "python")))
    [line] = cli("--tasks demo_grounding --model acme:one --limit 1 --task_args metrics=box_width").samples(
        "demo_grounding"
    )
    assert line["scores"] == {"box_width": line["inputs"]["width"]}


def test_the_transfer_examples_run(cli):
    for number, text in enumerate(blocks("docs/transfer.md", "yaml") + blocks("docs/benchmarks.md", "yaml")):
        write(f"mine/{number}.yaml", text)
    for name in (
        f"{split}/{label}/{n}.png" for split in ("train", "test") for label in "ab" for n in range(20)
    ):
        write(f"mine/birds/{name}", image_bytes(name))
    cli("validate birds_tuned eurosat --include_path mine").succeeded()
    assert (
        cli("--tasks birds_probe --model random --include_path mine").results()["facts"]["birds_probe"][
            "training_rows"
        ]
        == 32
    )


def test_the_walk_through_for_contributors_runs_in_order(child, install):
    """Each file is written and each command run, in order. Only pip is stood in for."""
    for language, text in re.findall(
        r"```(\w+)\n(.*?)```", (ROOT / "CONTRIBUTING.md").read_text(), re.DOTALL
    ):
        if language != "sh":
            name, appends, content = re.fullmatch(r"# (\S+)( \(append\))?\n(.*)", text, re.DOTALL).groups()
            write(name, (Path(name).read_text() if appends else "") + content)
        for line in text.splitlines() if language == "sh" else ():
            if line.startswith("vl-harness"):
                outcome = child(line.removeprefix("vl-harness")).succeeded()
                shutil.rmtree("out", ignore_errors=True)
            elif line == "pip install --editable ./acme":
                site = install(
                    "acme", tomllib.loads(Path("acme/pyproject.toml").read_text())["project"]["entry-points"]
                )
                (site / "vl_harness_acme").symlink_to(Path("acme/vl_harness_acme").absolute())
            elif line != "pip install pytest":
                assert line.startswith("python ")
                subprocess.run(
                    [sys.executable, *line.split()[1:]],
                    env=os.environ | {"PYTHONPATH": str(site)},
                    check=True,
                )
    assert re.search(r"exact_box +\| +100.00", outcome.out)
