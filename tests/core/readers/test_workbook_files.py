"""Workbooks as Excel writes them."""

import datetime
import zipfile

import pytest

import fuzz_seeds
from support.files import write, write_task, zip_bytes
from support.tables import HEADER, answers_in, task, workbook
from vl_tasks import UsageError


def test_a_workbook_gives_the_samples_of_the_same_rows_in_json(cli):
    cells = [2, 2.5, "007", "None", '["a", "b"]', 123456789012345, True]
    rows = [[None, "My quiz"], [], [None, " Image", "Question ", "ANSWERS"]]
    rows += [[None, "a.png", "Größe?", cell] for cell in cells] + [[], [None, " "]]
    expected = [["2"], ["2.5"], ["007"], ["None"], ["a", "b"], ["123456789012345"], ["TRUE"]]
    task(workbook("Rows.XLSX", empty=[], cover=[["Exported today"]], quiz=rows), metrics=["exact_match"])
    outcome = cli("--tasks t.yaml --model random")
    assert [line["target"]["answers"] for line in outcome.samples("t")] == expected
    assert outcome.samples("t")[0]["inputs"] == {"image": "a.png", "question": "Größe?"}
    assert "warning" not in outcome.err


def test_predictions_are_read_from_a_workbook(cli):
    write_task("t", "vqa", [{"image": "a.png", "question": "?", "answers": each} for each in ("4", "b", "c")])
    workbook("p.xlsx", rows=[["id", "output"], [0, 4], [1.0, "b"], [2, None]])
    results = cli("score --tasks t.yaml --predictions p.xlsx").results()
    assert results["results"]["t"]["exact_match,none"] == pytest.approx(2 / 3)


def test_one_of_several_sheets_is_chosen_by_name(caplog):
    file = workbook(dev=[HEADER, ["a.png", "?", "d"]], test=[HEADER, ["a.png", "?", "t"]])
    assert answers_in(file, options={"sheet": "test"}) == [["t"]]
    assert "sheets" not in caplog.text
    assert answers_in(file) == [["d"]]
    assert "only 'dev' is read" in caplog.text
    with pytest.raises(UsageError, match="Did you mean 'test'"):
        answers_in(file, options={"sheet": "tests"})


@pytest.mark.parametrize(
    ("cell", "shown", "warning"),
    [
        (0.25, "0%", "as percentages"),
        (0.25, "0.0%", "as percentages"),
        (datetime.date(2024, 1, 2), "d-mmm", "'2024-01-02'"),
        ("=1+1", "General", "never computed, and are read as empty: D2"),
        ("#N/A", "General", "read as empty: D2"),
    ],
)
def test_a_cell_that_is_not_read_as_excel_shows_it_is_pointed_out(caplog, cell, shown, warning):
    answers_in(workbook(rows=[[*HEADER, "note"], ["a.png", "?", "a", cell]], formats={"D2": shown}))
    assert warning in caplog.text


def changed_workbook(part, old, new):
    assert old in fuzz_seeds.WORKBOOK[part]
    return fuzz_seeds.WORKBOOK | {part: fuzz_seeds.WORKBOOK[part].replace(old, new)}


SHEET = "xl/worksheets/sheet1.xml"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"id,output\n", "not a readable .xlsx workbook"),
        (zip_bytes({"a.txt": "a"}), "no xl/workbook.xml"),
        (zip_bytes(fuzz_seeds.WORKBOOK, zipfile.ZIP_STORED)[:-30], "not a readable"),
        (zip_bytes(changed_workbook(SHEET, '"C2"', '"XFD1048576"')), "over the limit of 20,000,000"),
        (zip_bytes(changed_workbook(SHEET, "<v>1</v>", "<v>9</v>")), "not a readable"),
    ],
    ids=["text", "another zip", "cut off", "a stray cell", "no such text"],
)
def test_a_faulty_workbook_is_named(cli, content, cause):
    task(write("rows.xlsx", content))
    cli("validate t.yaml").failed_with("rows.xlsx", cause)


def test_one_long_text_in_many_cells_is_refused(cli):
    parts = changed_workbook(SHEET, "<row>", "<row>" + '<c t="s"><v>0</v></c>' * 2000)
    parts["xl/sharedStrings.xml"] = parts["xl/sharedStrings.xml"].replace(">id<", f">{'x' * 1_000_000}<")
    task(write("rows.xlsx", zip_bytes(parts)))
    cli("validate t.yaml").failed_with("1,000,000,000 characters")
