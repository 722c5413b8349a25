import pytest

from support import fakes
from support.files import write_task
from vl_tasks import UsageError, evaluate

CAPTION = "A man in a red hat greets a man with two dogs ."
PHRASES = [("A man", 0), ("a red hat", 9), ("a man", 26), ("two dogs", 37)]


def box(n):
    return f"<loc_{100 * n}><loc_0><loc_{100 * n + 99}><loc_999>"


def run(answer, boxes=([[0, 0, 20, 100]],) * 4, phrases=PHRASES):
    rows = [
        {"image": "a.png", "caption": CAPTION, "phrase": phrase, "start": start, "boxes": each}
        for (phrase, start), each in zip(phrases, boxes, strict=False)
    ]
    model = fakes.saying(answer)
    results = evaluate(
        model, write_task("t", "phrase_grounding", rows, box_format="xyxy", parser="florence2")
    )
    assert len(model.inputs) == 1
    return results


@pytest.mark.parametrize(
    ("labels", "chosen"),
    [
        (["A man", "a red hat", "a man", "two dogs"], [0, 1, 2, 3]),
        (["man", "hat", "thethe man", "dogs"], [0, 1, 2, 3]),
        (["A man", "A man", "two dogs", "two dogs"], [0, None, None, 2]),
        (["two dogs", "A man"], [1, None, None, 0]),
        (["A man in a red hat greets a man", "a unicorn"], [None] * 4),
    ],
)
def test_each_phrase_gets_the_first_box_of_the_label_that_echoes_it(labels, chosen):
    results = run("".join(label + box(n) for n, label in enumerate(labels)))
    assert [
        line["prediction"] and int(line["prediction"][0] // 20) for line in results["samples"]["t"]
    ] == chosen
    assert results["counts"]["t"].get("unmatched_phrases", 0) == chosen.count(None)


def test_any_box_and_merged_box_differ_only_for_several_boxes():
    one, two = [[0, 0, 20, 100]], [[0, 0, 20, 100], [180, 0, 200, 100]]
    whole = "<loc_0><loc_0><loc_999><loc_999>"
    lines = run(f"A man{box(0)}a red hat{box(0)}a man{whole}", [one, two, two, one])["samples"]["t"]
    assert [list(line["scores"].values()) for line in lines] == [[1, 1], [1, 0], [0, 1], [0, 0]]


def test_a_phrase_that_is_not_where_the_row_says_is_an_error():
    with pytest.raises(UsageError, match=r"row 1 .*'two dogs' starts"):
        run("", phrases=[("two dogs", 3)])
