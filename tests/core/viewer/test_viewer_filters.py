"""Which rows an address gives."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from support import fakes
from support.browser import viewing
from support.files import read_jsonl, write, write_task
from support.viewer_pages import get
from vl_tasks import evaluate
from vl_tasks.types import Generation

ANSWERS = {
    "Is it red?": "yes",
    "Is it an Äpfel (a.k.a. apple)?": "no",
    'Say "two"\nplease': "maybe",
    "Is it long?": Generation("<think>the IMAGE is", truncated=True),
    "Is it blank?": "",
    "Is it C:\\cut?": Generation("yes", truncated=True),
}


def questions(name="quiz", ids=range(6), **keys):
    rows = [
        {"id": id, "image": "a.png", "question": question, "answers": ["yes"] * 9 + ["maybe"]}
        | {"tags": ["x", "y"][: n % 3]}
        for n, (id, question) in enumerate(zip(ids, ANSWERS, strict=True))
    ]
    return write_task(
        name, "vqa", rows, prompt="{{ question }}", metrics=["vqa_accuracy"], group_by=["tags"], **keys
    )


@pytest.fixture
def url():
    evaluate(fakes.saying(lambda item: ANSWERS[item.prompt]), questions(), output_path="a")
    evaluate(fakes.saying("maybe"), questions(), output_path="b")
    with viewing("a", "b") as url:
        yield url


def test_filters_and_orders(url):
    expected = {
        "is=right": "05",
        "is=partly": "2",
        "is=wrong": "134",
        "b_is=partly&is=right": "05",
        "flip=better": "134",
        "flip=worse": "05",
        "flip=same": "2",
        "a=2&b=1&flip=worse": "134",
        "event=unread": "34",
        "event=cut_off": "35",
        "event=cut_off_in_reasoning": "3",
        "by.tags=x": "1245",
        "by.tags=y&is=right": "5",
        "by.tags=(empty)": "03",
        "order=worst": "134205",
        "order=best": "052134",
        "order=change": "051342",
    }
    assert {query: "".join(get(url, f"/samples?{query}").ids) for query in expected} == expected


def test_a_search_looks_at_texts_and_ids_but_not_at_keys_or_escapes(url):
    expected = {
        "äPFEL (a.k": "1",
        "a.k.a..": "",
        '"two"\npl': "2",
        "nplease": "",
        "c:\\cut": "5",
        "image": "3",
        "question": "",
        "4": "4",
        "a.png": "012345",
        ".*": "",
    }
    assert {text: "".join(get(url, "/samples", q=text).ids) for text in expected} == expected


def test_a_search_finds_what_python_finds():
    texts = ["ab\\", 'a"b', "b\na", '", "', '":', "\\n", "n]}", "É*a", "a\tb", "[n$", '"scores": {']
    rows = [
        {"id": f"#{n}", "image": "_", "question": text + "?", "answers": ["_"]}
        for n, text in enumerate(texts)
    ]
    task = write_task("odd", "vqa", rows, prompt="_", metrics=["exact_match"])
    evaluate(fakes.saying("_"), task, output_path="out")
    with viewing("out") as url:

        @settings(max_examples=60)
        @given(st.text('ab\\"n,:]}é*[$\n', min_size=1, max_size=3).map(str.strip).filter(bool))
        def check(text):
            wanted = [row["id"] for row in rows if text in row["question"].lower()]
            assert get(url, "/samples", q=text).ids == wanted

        check()


def test_an_address_that_does_not_fit_is_refused_and_not_widened(url):
    for query, words in {
        "task=quizz": "Did you mean 'quiz'",
        "is=bad": "'bad'",
        "by.tags=z": "'z'",
        "by.other=x": "by.other",
        "b=none&flip=any": "flip",
        "a=3": "'3'",
        "page=2": "The last one is 1",
        f"q={'x' * 501}": "500 characters",
    }.items():
        page = get(url, f"/samples?{query}")
        assert (page.status, words in page.notices[0]) == (404, True), query
    assert "no row with the id '9'" in get(url, "/sample", id=9).notices[0]


def test_runs_of_other_rows_are_paired_only_where_the_row_is_the_same():
    evaluate(fakes.saying("no"), questions(), output_path="a")
    evaluate(fakes.saying("yes"), questions(ids=[0, "one", 3, 2, 7, 5]), output_path="b")
    with viewing("a", "b") as url:
        page = get(url, "/samples")
        assert page.all("<mark>(.*?)</mark>") == ["not in B"] * 4
        assert "the rows differ" in page.notices[0]
        assert "2 of A's rows are among B's 6" in page.notices[1]
        assert get(url, "/samples", flip="any").ids == ["0", "5"]
        assert get(url, "/samples", a=2, q="one").ids == ["one"]
        assert "not comparable: the rows differ" in get(url, "/").text


def test_runs_of_the_same_rows_with_other_settings_say_only_that():
    evaluate(fakes.saying("no"), questions(), output_path="a")
    evaluate(fakes.saying("yes"), questions(), gen_kwargs="max_new_tokens=2", output_path="b")
    with viewing("a", "b") as url:
        page = get(url, "/samples")
    [notice] = page.notices
    assert "differ in more than the model" in notice
    assert len(page.ids) == 6


def test_a_samples_file_saved_in_another_style_or_read_in_many_blocks_gives_the_same_rows(url, monkeypatch):
    monkeypatch.setattr("vl_tasks._viewer.line_file._BLOCK_BYTES", 700)
    path = Path("a/samples/quiz.jsonl")
    lines = [json.dumps(line, separators=(",", ":")) for line in read_jsonl(path)]
    write(path, "\ufeff" + "\r\n\r\n".join(lines))
    with viewing("a") as other:
        assert get(other, "/samples", q="äpfel").ids == ["1"]
        assert get(other, "/samples?is=wrong&by.tags=x").ids == ["1", "4"]
        assert json.loads(get(other, "/line", id=5).content) == json.loads(lines[5])


def test_the_best_rank_is_right_although_lower_is_better():
    rows = [{"image": f"{n}.png", "captions": f"text {n}"} for n in range(4)]
    task = write_task("search", "retrieval", rows, metrics=["t2i_mean_rank"])
    pictures = [Image.open(row["image"]).tobytes() for row in rows]
    vectors = {"text 0": [1, 2, 3, 4], "text 1": [1, 4, 3, 2], "text 2": [1, 2, 3, 4], "text 3": [1, 2, 3, 4]}
    model = fakes.embedding(lambda i: vectors.get(i.text) or [i.image.tobytes() == each for each in pictures])
    evaluate(model, task, output_path="out")
    with viewing("out") as url:
        assert get(url, "/samples?is=right").ids == ["1", "3"]
        assert get(url, "/samples?order=worst").ids == ["0", "2", "1", "3"]


def test_the_table_of_three_runs_says_which_is_unlike_and_each_ones_rows():
    evaluate(fakes.saying("no"), questions(), output_path="a")
    evaluate(fakes.saying("yes"), questions(), gen_kwargs="max_new_tokens=2", output_path="b")
    evaluate(fakes.saying("yes"), questions(), limit=2, output_path="c")
    with viewing("a", "b", "c") as url:
        page = get(url, "/")
    unlike = re.findall(r'(\d)</span> not comparable with <span class="run">1</span>: (.{15})', page.text)
    assert unlike == 2 * [("2", "'generation.max"), ("3", "the rows differ")]  # the slices repeat it
    assert page.all(r'<td class="number"[^>]*>([\d /]+)</td>') == ["6 / 6 / 2", "4 / 4 / 1", "2", "2 / 2 / 1"]


def test_slices_that_only_the_second_run_has_are_shown_and_lead_to_its_rows():
    evaluate(fakes.saying("no"), questions(), task_args="group_by=[]", output_path="a")
    evaluate(fakes.saying("yes"), questions(), output_path="b")
    with viewing("a", "b") as url:
        [link] = get(url, "/").all(r'href="([^"]*by.tags=y)"')
        assert get(url, link).ids == ["2", "5"]


def test_a_run_without_the_metric_is_not_said_to_have_no_flips():
    evaluate(fakes.saying("no"), questions(), output_path="a")
    evaluate(fakes.saying("yes"), questions(), task_args="metrics=exact_match", output_path="b")
    with viewing("a", "b") as url:
        page = get(url, "/samples")
        assert page.notices == ["B has no scores for vqa_accuracy, so it is not known which rows flipped."]
        assert "0 better in B" not in page.text
        assert get(url, "/samples", flip="any").status == 404
