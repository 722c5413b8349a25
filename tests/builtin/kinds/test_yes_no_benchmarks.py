"""Yes/no metrics, scores over groups and categories, and POPE, MME and HallusionBench."""

import random
from statistics import fmean

import pytest

from support import fakes
from support.files import write_task
from support.lmms_scorers import functions_of_lmms_eval
from support.short_answers import on_file, on_rows, row_scores, scored, values
from vl_tasks import UsageError, evaluate, score

PERCEPTION = {
    "existence": 185.00, "count": 155.00, "position": 133.33, "color": 170.00, "posters": 160.54,
    "celebrity": 152.94, "scene": 161.25, "landmark": 170.50, "artwork": 117.75, "OCR": 125.00,
}  # fmt: skip
COGNITION = {
    "commonsense_reasoning": 127.86, "numerical_calculation": 42.50, "text_translation": 77.50,
    "code_reasoning": 47.50,
}  # fmt: skip


def figures(results):
    return values(results["results"]["t"])


def predictions(results):
    return [line["prediction"] for line in results["samples"]["t"]]


def counted(results, event):
    return [line["counts"].get(event, 0) for line in results["samples"]["t"]]


def test_the_yes_no_metrics_equal_scikit_learns():
    from sklearn import metrics

    rng = random.Random(0)
    rows = [
        {"answer": rng.choice(["yes", "no"]), "output": rng.choice(["Yes.", "no", "no"]), "category": name}
        for name in "a" * 15 + "b" * 45
    ]

    def reference(function, categories="ab"):
        own = [row for row in rows if row["category"] in categories]
        return function([row["answer"] == "yes" for row in own], [row["output"] == "Yes." for row in own])

    names = ["f1", "accuracy", "precision", "recall"]
    means = [f"category_mean:{name}" for name in names]
    results = scored("pope", rows, {"parser": "default", "metrics": [*names, *means, "yes_ratio"]})
    for name, mean in zip(names, means, strict=True):
        function = getattr(metrics, f"{name}_score")
        assert figures(results)[name] == pytest.approx(reference(function))
        assert figures(results)[mean] == pytest.approx(fmean(reference(function, each) for each in "ab"))
        assert 0 < figures(results)[f"{mean}_stderr"] < 0.3
    assert figures(results)["yes_ratio"] == reference(lambda _, said: fmean(said))


def test_pope_reads_anything_but_a_no_as_yes_and_counts_that(caplog):
    noes = ["No", "No, there is a cat.", "There is not", "Yes, no doubt", "<s>no</s>"]
    fallbacks = ["", "NO", "No!", "I see a cat. No dog.", "no\n"]
    outputs = [*noes, "Yes.", *fallbacks, "<think>Yes"]
    results = scored("pope", [{"answer": "yes", "category": "random", "output": each} for each in outputs])
    assert predictions(results) == ["no"] * 5 + ["yes"] * 6 + [None]
    assert counted(results, "fallback") == [0] * 6 + [1] * 5 + [0]
    assert "found no answer in 5 of 12 outputs" in caplog.text


def test_a_model_that_never_says_yes_has_an_f1_of_zero_and_no_precision():
    found = figures(scored("pope", [{"answer": "yes", "category": "a", "output": "No"}] * 2))
    assert (found["category_mean:f1"], found["recall"], found["precision"]) == (0, 0, None)


def test_sentences_under_a_yes_no_metric_are_warned_of(caplog):
    task = write_task("t", "vqa", [{"image": "a.png", "question": "?", "answers": "yes"}], metrics=["f1"])
    assert figures(evaluate(fakes.saying("Yes, it is."), task))["f1"] == 0
    assert "`parser: yes_no` reads sentences" in caplog.text


def test_groups_of_your_own_count_if_every_row_is_right(caplog):
    rows = [
        {"image": f"{n}.png", "question": "?", "answers": answer, "twin": twin}
        for n, (answer, twin) in enumerate(zip(["cat", "cat", "cat", "dog", "cat"], "ababc", strict=True))
    ]
    task = write_task("t", "vqa", rows, group_column="twin", metrics=["all_right:exact_match"])
    assert figures(evaluate(fakes.saying("Cat"), task))["all_right:exact_match"] == pytest.approx(2 / 3)
    assert "1 of 3 groups has a single row" in caplog.text


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"yes_no": True}, "row 1.*has to be yes or no"),
        ({"group_column": "image"}, "one of the kind's own columns"),
        ({"category_column": "topic"}, "topic"),
        ({"metrics": ["all_right:f1"]}, "all_right:f1"),
    ],
)
def test_a_faulty_task_is_refused_before_the_model_is_asked(keys, message):
    model = fakes.saying("cat")
    with pytest.raises(UsageError, match=message):
        evaluate(
            model, write_task("t", "vqa", [{"image": "a.png", "question": "?", "answers": "cat"}], **keys)
        )
    assert not model.inputs


def mme_rows(categories, images=1):
    """Rows that are all right. The two of a pair are not adjacent, and every category has the same ids."""
    return [
        {"question_id": f"{image}.jpg", "category": category, "answer": answer, "output": answer}
        for answer in ("Yes", "No")
        for category in categories
        for image in range(images)
    ]


def test_mme_reads_the_first_four_characters():
    outputs = ["Yes, it is", "None", "not so", "Eyes", "I know", "  yes", "The answer is yes", "y"]
    rows = [row | {"output": said} for row, said in zip(mme_rows(["OCR"], 4), outputs, strict=True)]
    assert predictions(scored("mme", rows)) == ["yes", "no", "no", "yes", None, None, None, None]


def test_a_part_of_mme_does_not_pass_for_the_whole(caplog):
    found = figures(scored("mme", mme_rows([*list(PERCEPTION)[1:], *COGNITION])))
    assert (found["perception"], found["cognition"]) == (None, 800)
    assert figures(scored("mme", mme_rows(COGNITION, 2)[1:]))["cognition"] is None
    assert figures(scored("mme", mme_rows(["count"])))["perception"] == 200
    assert "score out of 200, and not the total out of 2,000" in caplog.text


def test_a_limit_keeps_mmes_pairs_whole_and_random_answers_yes_or_no():
    lines = evaluate("random", on_rows("mme", mme_rows(["count"], 4)), limit=3)["samples"]["t"]
    groups = [line["target"]["group"] for line in lines]
    assert len(groups) < 8
    assert {groups.count(group) for group in groups} == {2}
    assert {line["output"] for line in lines} <= {"Yes", "No"}


def hallusion_rows():
    return [
        {"category": category, "subcategory": "chart", "set_id": str(number), "figure_id": str(figure)}
        | {"question_id": str(question), "gt_answer": str((figure + question) % 2)}
        | {"question": f"Is it {question}?", "gt_answer_details": f"It is {figure}."}
        for category in ("VD", "VS")
        for number in range(4)
        for figure in range(3)
        for question in range(2)
    ]


def grader_saying(reply):
    grader = fakes.saying(lambda item: reply(item.conversation[-1].text))
    grader.accepts = ("no_image",)
    return grader


def test_hallusionbench_has_every_answer_judged_and_adds_up_as_lmms_eval_does():
    replies, rng = ["Incorrect.", "correct", "unclear"], random.Random(0)
    rows = [row | {"verdict": rng.choices(range(3), [1, 5, 1])[0]} for row in hallusion_rows()]
    rows = [row | {"output": f"Yes #{row['verdict']}#"} for row in rows]
    grader = grader_saying(lambda prompt: replies[int(prompt.split("#")[1])])
    results = scored("hallusionbench", rows, grader=grader)
    assert all(counted(results, "graded"))
    prompt = results["samples"]["t"][0]["details"]["grader"]["prompt"]
    assert all(rows[0][name] in prompt for name in ("question", "gt_answer_details", "output"))

    theirs = functions_of_lmms_eval("hallusion_bench/utils.py")
    marked = theirs["assign_correctness"](rows, "verdict")
    by_figure, by_question = theirs["get_eval_fig"](marked), theirs["get_eval_pair_all"](marked, "verdict")
    expected = {
        "accuracy": fmean(row["correct"] for row in marked),
        "figure_accuracy": by_figure["correct"] / by_figure["total"],
        "question_accuracy": by_question["correct"] / by_question["total"],
    }
    expected["average"] = fmean(expected.values())
    assert {name: figures(results)[name] for name in expected} == pytest.approx(expected)


def test_hallusionbench_without_a_grader_scores_by_rule_and_says_so(caplog):
    outputs = ["No, it is not.", "I would say yes.", "Yes and no", "Yes"]
    rows = [row | {"output": said} for row, said in zip(hallusion_rows(), outputs, strict=False)]
    for row in rows:
        del row["question"], row["gt_answer_details"]
    results = scored("hallusionbench", rows)
    assert row_scores(results, "accuracy") == [1, 1, 0, 0]
    assert counted(results, "unparsed") == [0, 0, 1, 0]
    assert "not the official figure" in caplog.text
    with pytest.raises(UsageError, match="a grader needs the column 'gt_answer_details'"):
        scored("hallusionbench", rows, grader=grader_saying(lambda _: "correct"))


def test_a_graders_reply_without_a_verdict_is_unclear_and_warned_of(caplog):
    rows = [hallusion_rows()[0] | {"output": "No"}]
    assert figures(scored("hallusionbench", rows, grader=grader_saying(lambda _: "Fine.")))["accuracy"] == 0
    assert "1 of 1 reply of the grader has no verdict" in caplog.text


def test_the_recorded_pope_answers_give_the_published_figures(shared):
    file = shared / "data/recorded/pope.llava-1.5-13b.jsonl.gz"
    results = score(on_file("pope", file), file)
    expected = {"category_mean:f1": 85.95, "f1": 85.93, "accuracy": 86.97}
    expected |= {"precision": 94.48, "recall": 78.80, "yes_ratio": 42.12}
    assert {name: round(100 * figures(results)[name], 2) for name in expected} == expected
    sets = {
        name: round(100 * values(own)["f1"], 2) for name, own in results["slices"]["t"]["category"].items()
    }
    assert sets == {"random": 87.14, "popular": 86.25, "adversarial": 84.46}


def test_the_recorded_mme_answers_give_the_published_figures(shared):
    file = shared / "data/recorded/mme.llava-1.5-13b.jsonl.gz"
    results = score(on_file("mme", file), file)
    found, slices = figures(results), results["slices"]["t"]["category"]
    assert (round(found["perception"], 2), round(found["cognition"], 2)) == (1531.32, 295.36)
    assert (found["accuracy"], found["all_right:accuracy"]) == (1924 / 2374, 774 / 1187)
    assert sum(counted(results, "unparsed")) == 11
    for total, categories in (("perception", PERCEPTION), ("cognition", COGNITION)):
        assert {name: round(values(slices[name])[total], 2) for name in categories} == categories
