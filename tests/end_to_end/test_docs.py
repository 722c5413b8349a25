"""The docs' links lead somewhere, and the examples that no command of their page uses work too."""

import re

import pytest

import write_reference
from conftest import ROOT
from support.doc_pages import PAGES, name_of
from support.files import image_bytes, jsonl, write


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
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
    shown = blocks("docs/tasks.md", "yaml") + blocks("docs/kinds.md", "yaml")
    examples = [text for text in shown if re.search(r"(?m)^(task|group): ", text)]
    for number, text in enumerate(examples):
        write(f"mine/{number or 'shop'}.yaml", text)
    write("mine/images/a.png", image_bytes())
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
