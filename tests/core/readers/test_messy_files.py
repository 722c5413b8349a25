"""A file as people save it gives the clean file's result, or a message that names the cause."""

import csv
import io
import json

import pytest

from support.files import image_bytes, jsonl, write, write_yaml
from vl_tasks import UsageError, evaluate, score

ROWS = [
    {"id": "007", "image": "photos/a.png", "expression": "the café, left", "box": [10.5, 20, 40, 60.25]},
    {"id": "None", "image": "photos/b.png", "expression": 'a "big" one; €5', "box": [0, 1, 150.5, 90]},
    {"id": "NaN", "image": "photos/a.png", "expression": "NaN", "box": [1, 2, 30, 40]},
]
NAMES = list(ROWS[0])


def table(rows=ROWS, delimiter=",", header=NAMES, ending="\n", **cells):
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter=delimiter, lineterminator=ending)
    writer.writerow(header)
    writer.writerows(
        [cells.get(name, lambda value: value)(value) for name, value in row.items()] for row in rows
    )
    return stream.getvalue()


def with_commas(separator):
    return lambda numbers: separator.join(str(number).replace(".", ",") for number in numbers)


def lines_of(name, content, kind="grounding", **keys):
    for photo in "ab":
        write(f"photos/{photo}.png", image_bytes(photo))
    keys |= {"box_format": "xyxy"} if kind == "grounding" else {}
    return evaluate(
        "random", write_yaml("t", task="t", kind=kind, dataset=str(write(name, content)), **keys)
    )["samples"]["t"]


SAVED_AS = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 without a mark": lambda text: text.encode("utf-16-be"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n \n"),
}
TABLES = {
    "CR": table(ending="\r"),
    "semicolons": table(delimiter=";"),
    "tabs": table(delimiter="\t"),
    "Excel's hint": "sep=;\n" + table(delimiter=";"),
    "decimal commas": table(delimiter=";", box=with_commas(" ")),
    "decimal commas in a list": table(delimiter="\t", box=lambda box: f"[{with_commas('; ')(box)}]"),
    "a title": "My boxes\n" + table(),
    "a title with a comma": "Boxes, second draft\nby the lab\n\n" + table(),
    "a padded title": "Boxes, second draft;;;\n;;;\n" + table(delimiter=";"),
    "empty rows and columns": table(ending=",,\n") + ",,,,,\n",
    "other case": table(header=["ID", "Image", "EXPRESSION", "Box"]),
    "spaces around names": table(header=[" id", "image ", "expression\xa0", " box "]),
    "a tuple": table(box=tuple),
    "bare numbers": table(box=lambda box: ",".join(map(str, box))),
    "NumPy's print": table(box=lambda box: f"[ {'  '.join(map(str, box))} ]"),
    "backslashes": table(image=lambda path: path.replace("/", "\\")),
}


@pytest.mark.parametrize("form", TABLES)
def test_a_table_in_any_form_gives_the_clean_files_samples(form):
    assert lines_of("rows.csv", TABLES[form]) == lines_of("rows.jsonl", jsonl(ROWS))


@pytest.mark.parametrize("form", SAVED_AS)
@pytest.mark.parametrize("name", ["rows.csv", "rows.jsonl", "rows.json"])
def test_any_text_file_may_be_saved_so(name, form):
    records = [json.dumps(row, ensure_ascii=False) for row in ROWS]
    text = {"rows.csv": table(), "rows.jsonl": "\n".join(records), "rows.json": f"[{','.join(records)}]"}[
        name
    ]
    lines = lines_of(name, SAVED_AS[form](text))
    assert [line["id"] for line in lines] == ["007", "None", "NaN"]
    assert lines == lines_of("clean.jsonl", jsonl(ROWS))


def test_a_space_after_each_comma_is_no_part_of_a_cell():
    text = 'id, image, expression, box\n1, photos/a.png, "a, b", "1, 2, 3, 4"\n'
    assert lines_of("rows.csv", text)[0]["inputs"] == {"image": "photos/a.png", "expression": "a, b"}


def test_a_mapped_column_and_a_template_find_a_header_in_another_case():
    text = table(header=["id", "Image File", "Some Text", "box"])
    columns = {"image": "image file", "expression": "{{ some_text }}"}
    assert lines_of("rows.csv", text, columns=columns) == lines_of("rows.jsonl", jsonl(ROWS))


@pytest.mark.parametrize(
    "cell",
    [
        '["007", "None", "it\'s"]',
        "['007', 'None', \"it's\"]",
        "['007' 'None'\n \"it's\"]",
        " ['007','None',\"it's\",] ",
    ],
)
def test_a_list_of_texts_may_be_written_by_json_python_or_numpy(cell):
    rows = [{"image": "photos/a.png", "question": "?", "answers": cell}]
    assert lines_of("rows.csv", table(rows, header=rows[0]), "vqa")[0]["target"] == {
        "answers": ["007", "None", "it's"]
    }


@pytest.mark.parametrize(
    ("cell", "ratings"),
    [
        ("3,5", [3.5]),
        ("[3,5]", [3, 5]),
        ("[3,5, 4,5]", [3.5, 4.5]),
        ("1; 2,5", [1, 2.5]),
        ("[1. nan 2.]", [1, 2]),
        ("0,125", [0.125]),
    ],
)
def test_ratings_may_be_written_as_text(cell, ratings):
    rows = [{"image": "photos/a.png", "caption": "a", "ratings": cell}]
    assert lines_of("rows.csv", table(rows, ";", rows[0]), "correlation")[0]["target"] == ratings


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (table(delimiter=";", box=lambda _: "1 2 1,234 40"), "could mark thousands or decimals"),
        (table(box=with_commas(",")), "expected four numbers"),
        (
            "id,image,expression,box\n" + "1,photos/a.png,cat,1,2,30,40\n" * 3,
            r"rows\.csv:2: 7 cells .* needs quotes",
        ),
        (table(expression=lambda _: "кошка слева").encode("cp1251"), "name its encoding"),
        (table(expression=lambda _: "左の猫です").encode("shift_jis"), "name its encoding"),
        (table().encode() + "4,photos/a.png,é,1 2 3 4\n".encode("cp1252"), "not wholly UTF-8"),
        (table(header=["id", "Image", "IMAGE", "box"]), "unknown column 'image'"),
    ],
)
def test_what_is_truly_ambiguous_is_named(content, cause):
    with pytest.raises(UsageError, match=cause):
        lines_of("rows.csv", content)


def test_a_list_without_quotes_is_not_taken_for_one_answer():
    with pytest.raises(UsageError, match="starts like a list"):
        lines_of("rows.csv", 'image,question,answers\nphotos/a.png,?,"[cat, dog]"\n', "vqa")


ANSWERS = [{"id": name, "output": name} for name in ("NaN", "007", "None")] + [{"id": "é", "output": "é, ja"}]


@pytest.mark.parametrize(
    "content",
    [
        *(save(table(ANSWERS, header=["id", "output"])) for save in SAVED_AS.values()),
        "My model\n\n" + table(ANSWERS, ";", [" ID", "Output "]),
        table(ANSWERS, "\t", ["id", "output"], id=lambda name: f"{name} "),
    ],
)
def test_predictions_in_any_form_stay_text(content):
    rows = [
        {"id": row["id"], "image": "photos/a.png", "question": "?", "answers": row["output"]}
        for row in ANSWERS
    ]
    lines_of("rows.jsonl", jsonl(rows), "vqa")
    results = score("t.yaml", write("answers.csv", content))
    assert [line["output"] for line in results["samples"]["t"]] == ["NaN", "007", "None", "é, ja"]
    assert results["results"]["t"]["exact_match,none"] == 1


@pytest.mark.parametrize(
    "cell", ["[0.75, 0.5]", "[0,75; 0,5]", "(0,75, 0,5)", "{'caption': 0.75, 'foil': 0.5}"]
)
def test_a_pair_of_scores_may_be_written_as_text(cell):
    lines_of("rows.jsonl", jsonl([{"image": "photos/a.png", "caption": "a", "foil": "b"}]), "foil")
    file = write("scores.csv", table([{"id": 0, "output": cell}], ";", ["id", "output"]))
    assert score("t.yaml", file)["samples"]["t"][0]["prediction"] == {"caption": 0.75, "foil": 0.5}


@pytest.mark.parametrize("kind", ["grounding", "retrieval"])
def test_an_unreadable_image_is_skipped_on_request_and_the_result_is_partial(cli, kind):
    lines_of("rows.jsonl", jsonl(row | {"captions": row["id"]} for row in ROWS), kind)
    write("photos/b.png", image_bytes(format="JPEG")[:-300])
    cli("--tasks t.yaml --model random").failed_with("(id None)", "photos/b.png", "--skip_unreadable")
    outcome = cli("--tasks t.yaml --model random --skip_unreadable")
    assert [line["id"] for line in outcome.samples("t")] == ["007", "NaN"]
    assert (outcome.results()["partial"]["t"], outcome.results()["counts"]["t"]["unreadable"]) == (True, 1)
    assert "photos/b.png" in outcome.err


def test_a_terminal_that_knows_only_ascii_still_gets_the_rows(child):
    lines_of("rows.csv", table())
    assert "the caf\\xe9" in child("validate t.yaml", PYTHONIOENCODING="ascii").succeeded().out


def test_an_empty_one_of_several_answer_columns_is_no_answer():
    text = "image,question,a,b,c\nphotos/a.png,?,2,,two\n"
    [line] = lines_of("rows.csv", text, "vqa", columns={"answers": ["a", "b", "c"]})
    assert line["target"] == {"answers": ["2", "two"]}


def test_answers_that_look_joined_are_pointed_out(caplog):
    lines_of("rows.csv", "image,question,answers\nphotos/a.png,?,2;two\n", "vqa")
    assert "'2;two' is read as one text" in caplog.text


@pytest.mark.parametrize("cell", ["10.5 20 40 60.25", "10,5; 20; 40; 60,25", "[10.5, 20, 40, 60.25]"])
def test_a_predicted_box_in_a_cell_is_read_on_the_parsers_scale(cell):
    lines_of("rows.jsonl", jsonl(ROWS[:1]))
    file = write("boxes.csv", table([{"id": "007", "output": cell}], header=["id", "output"]))
    assert score("t.yaml", file, parser="xyxy_pixels")["samples"]["t"][0]["prediction"] == ROWS[0]["box"]
    with pytest.raises(UsageError, match="--parser"):
        score("t.yaml", file)
