"""Labels, answers and workbooks as people, pandas and Excel write them."""

import csv
import datetime
import io
import random
import zipfile

import openpyxl
import pytest

import fuzz_seeds
from support.fakes import embedding
from support.files import image_bytes, jsonl, parquet_bytes, write, write_task, write_yaml, zip_bytes
from vl_tasks import UsageError, evaluate, score

HEADER = ["image", "question", "answers"]


def task(file, kind="vqa", options=None, **keys):
    write("a.png", image_bytes())
    dataset = {"path": str(file), "options": options or {}}
    return write_yaml("t", task="t", kind=kind, dataset=dataset, **keys)


def answers_in(file, **keys):
    return [line["target"]["answers"] for line in evaluate("random", task(file, **keys))["samples"]["t"]]


def table(rows, delimiter=","):
    stream = io.StringIO()
    csv.writer(stream, delimiter=delimiter).writerows(rows)
    return stream.getvalue()


def workbook(name="rows.xlsx", formats=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for address, number_format in (formats or {}).items():
            sheet[address].number_format = number_format
    book.save(name)
    return name


@pytest.mark.parametrize(
    ("cell", "answers"),
    [
        (14.0, ["14"]),
        ([7.0, 2.5], ["7", "2.5"]),
        ("2.0", ["2.0"]),
        ("[-3, 2.5]", ["[-3, 2.5]"]),
        ("[5]", ["[5]"]),
        ("[1/2; ∞]", ["[1/2; ∞]"]),
        ("[[1, 0], [0, 1]]", ["[[1, 0], [0, 1]]"]),
        ('["1", "one"]', ["1", "one"]),
    ],
)
@pytest.mark.parametrize("name", ["rows.jsonl", "rows.parquet"])
def test_answers_in_a_format_with_types(name, cell, answers):
    rows = [{"image": "a.png", "question": "?", "answers": cell}]
    assert answers_in(write(name, jsonl(rows) if name == "rows.jsonl" else parquet_bytes(rows))) == [answers]


def test_bare_numbers_in_a_table_stay_a_list_with_one_warning(caplog):
    rows = [HEADER, *(["a.png", "?", cell] for cell in ("[4, 5]", "[6]", '["[0, 1]"]', "[[1], [2]]"))]
    expected = [["4", "5"], ["6"], ["[0, 1]"], ["[[1], [2]]"]]
    assert answers_in(write("rows.csv", table(rows))) == expected
    assert caplog.text.count("is read as a list") == 1
    assert answers_in(workbook(rows=rows)) == expected


def test_a_template_that_gives_a_list_of_numbers_gives_several_answers():
    file = write("rows.jsonl", jsonl([{"image": "a.png", "question": "?", "low": 3, "high": 4}]))
    assert answers_in(file, columns={"answers": "{{ [low, high] }}"}) == [["3", "4"]]


def test_a_whole_number_that_pandas_wrote_to_a_table_is_pointed_out(caplog):
    assert answers_in(write("rows.csv", table([HEADER, ["a.png", "?", "3.0"]]))) == [["3.0"]]
    assert "without its '.0'" in caplog.text


def test_a_number_is_an_answer_in_a_predictions_file():
    write_task("t", "vqa", [{"image": "a.png", "question": "?", "answers": "12"}])
    results = score("t.yaml", write("p.jsonl", jsonl([{"id": 0, "output": 12.0}])))
    assert results["results"]["t"]["exact_match,none"] == 1


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_stray_quote_that_swallows_rows_is_named(delimiter):
    lines = [
        "image|question|answers",
        "a.png|Why?|so",
        'a.png|"Exit means?|out',
        "a.png|How?|so",
        'a.png|Is it 5"|no',
    ]
    file = write("rows.csv", "\n".join(lines).replace("|", delimiter))
    with pytest.raises(UsageError, match=r"rows\.csv:3: a quote opens a cell that ends in line 5"):
        answers_in(file)
    assert answers_in(file, options={"quotes": False}) == [["so"], ["out"], ["so"], ["no"]]
    assert answers_in(file, options={"quotes": True}) == [["so"], ["no"]]


def test_a_quote_that_is_never_closed_is_named_by_its_own_line():
    with pytest.raises(UsageError, match=r"rows\.csv:2: not valid CSV"):
        answers_in(write("rows.csv", 'image,question,answers\na.png,"Why,so\na.png,How,so\n'))


@pytest.mark.parametrize("seed", range(5))
def test_predictions_of_any_text_come_back_from_a_table(seed):
    rng, pieces = random.Random(seed), ["so", " it is", ",", "\t", '"', "\n", "7", ";", "a.png"]
    texts = ["x" + "".join(rng.choices(pieces, k=rng.randint(0, 9))) + "1" for _ in range(30)]
    write_task(
        "t", "vqa", [{"image": "a.png", "question": "?", "answers": "a"}] * 30, metrics=["exact_match"]
    )
    rows = [["id", "output"], *enumerate(texts)]
    file = workbook(rows=rows) if seed < 2 else write("p.csv", table(rows, rng.choice(",;\t")))
    assert [line["output"] for line in score("t.yaml", file)["samples"]["t"]] == texts


@pytest.mark.parametrize("options", [{"names": "image"}, {"quotes": "no"}, {"encoding": 8}])
def test_an_option_of_the_wrong_type_is_named(options):
    with pytest.raises(UsageError, match=f"the option '{min(options)}'"):
        answers_in(write("rows.csv", table([HEADER])), options=options)


def labelled(labels, **keys):
    file = write("rows.csv", table([["image", "label"], *(["a.png", label] for label in labels)]))
    return task(file, "classification", **keys)


def test_spellings_of_one_label_are_one_class(caplog):
    spec = labelled(["ice cream", "Ice Cream", "ice_cream", "ice-cream", "ice  cream", "café", "cafe\u0301"])
    assert [line["target"] for line in evaluate("random", spec)["samples"]["t"]] == [0] * 5 + [1] * 2
    assert "taken for one class" in caplog.text


@pytest.mark.parametrize("labels", [["1.0", "2.0"], ["-1", "+1"], ["0,5", "1,5"], ["1e0", "2"]])
def test_labels_that_are_any_numbers_are_no_names(labels):
    with pytest.raises(UsageError, match="only numbers"):
        evaluate("random", labelled(labels))


@pytest.mark.parametrize("classes", [["ant", "bee"], {"0": "ant", "1": "bee"}])
def test_a_float_label_is_its_whole_number(classes):
    lines = evaluate("random", labelled(["1.0", "0.0"], classes=classes))["samples"]["t"]
    assert [line["details"]["true_class_name"] for line in lines] == ["bee", "ant"]


@pytest.mark.parametrize(("labels", "warns"), [(["1", "2"], True), (["0", "1"], False)])
def test_outputs_that_could_be_labels_are_pointed_out(caplog, labels, warns):
    score(labelled(labels), write("p.csv", "id,output\n0,1\n1,1\n"))
    assert ("positions from 0" in caplog.text) == warns


def test_zero_shot_is_refused_for_a_model_without_text():
    model = embedding(lambda _: [1.0, 0.0])
    model.takes_text = False
    with pytest.raises(UsageError, match="linear_probe"):
        evaluate(model, labelled(["ant", "bee"]))
    assert model.loads == 0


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


def test_predictions_in_a_workbook(cli):
    write_task("t", "vqa", [{"image": "a.png", "question": "?", "answers": each} for each in ("4", "b", "c")])
    workbook("p.xlsx", rows=[["id", "output"], [0, 4], [1.0, "b"], [2, None]])
    results = cli("score --tasks t.yaml --predictions p.xlsx").results()
    assert results["results"]["t"]["exact_match,none"] == pytest.approx(2 / 3)


def test_one_of_several_sheets(caplog):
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
