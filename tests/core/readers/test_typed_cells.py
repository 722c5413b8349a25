"""Answers as people, pandas and Excel write them."""

import random

import pytest

from support.files import jsonl, parquet_bytes, write, write_task
from support.tables import HEADER, answers_in, table, workbook
from vl_tasks import UsageError, score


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
def test_answers_in_a_format_with_types_become_text(name, cell, answers):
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
