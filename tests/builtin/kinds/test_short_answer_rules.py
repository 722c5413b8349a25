"""ChartQA, DocVQA, InfoVQA, TextVQA, OCRBench and GQA score an answer as their official scorers do."""

import json
import math
import random
import runpy
import statistics
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

import pytest

from support import fakes
from support.files import write_task
from support.lmms_scorers import functions_of_lmms_eval, generated_texts
from support.short_answers import on_file, on_rows, row_scores, scored, values
from vl_tasks import evaluate, score

PIECES = "Yes|no|a|the|dog|it's|dont|two|0|0.0|14|1,000|50|0.5|%|.|,|?|\n|  |-|(|/|Stra\u00dfe|nan|.\u0665"


def near_misses(count=250):
    """Pairs of true answers and an output, which often starts with one of them."""
    rng, texts = random.Random(0), list(generated_texts(PIECES, 4 * count))
    short = [text[: rng.randrange(1, 9)] for text in texts]
    truths = [text for text in short if text.strip()]
    for _ in range(count):
        answers = rng.sample(truths, 2)
        near = answers[0] + rng.choice(short)[:2]
        yield answers, rng.choice([near, near.upper(), f" {answers[1]}", rng.choice(texts)])


def test_chartqa_follows_the_examples_of_its_protocol():
    right = [
        ("100", "105"),
        ("2019", "2015"),
        ("0.5", "50%"),
        ("14", "14."),
        ("[Peru, Chad]", "[peru, chad]"),
    ]
    wrong = [("50", "50%"), ("0", "0.0"), ("1000", "1,000"), ("Yes", "Yes."), ("100", "105.1")]
    results = scored("chartqa", [{"answer": answer, "output": output} for answer, output in right + wrong])
    assert row_scores(results, "relaxed_accuracy") == [1] * 5 + [0] * 5


def test_anls_follows_the_examples_of_its_protocol_and_warns_of_outer_spaces(caplog):
    pairs = [("ab", "ac"), ("abc", "abd"), ("abc", "abd  "), ("0.28", "0.28."), ("abc", "axy")]
    rows = [{"questionId": n, "answers": [answer], "output": said} for n, (answer, said) in enumerate(pairs)]
    assert row_scores(scored("docvqa_val", rows), "anls") == pytest.approx([0.5, 2 / 3, 0.8, 0.8, 0])
    assert "outer spaces change anls for 1 of 5 answers" in caplog.text


def test_chartqa_equals_lmms_eval_on_generated_answers():
    theirs = functions_of_lmms_eval("chartqa/utils.py")["relaxed_correctness"]
    rows = [{"answer": answers[0], "output": output} for answers, output in near_misses()]
    expected = [theirs(row["output"], row["answer"]) for row in rows]
    assert row_scores(scored("chartqa", rows), "relaxed_accuracy") == expected
    assert sum(expected) > 10


def test_anls_equals_lmms_eval_on_generated_answers():
    def unregistered(*_, **__):
        return lambda function: function

    decorators = dict.fromkeys(["register_metric", "register_aggregation"], unregistered)
    theirs = functions_of_lmms_eval("../api/metrics.py", **decorators)["anls"]
    rows = [
        {"questionId": str(n), "answers": answers, "answer_type": ["single span"], "output": output}
        for n, (answers, output) in enumerate(near_misses())
    ]
    expected = [theirs(row["answers"], [row["output"]])["anls"] for row in rows]
    assert row_scores(scored("infovqa_val", rows), "anls") == expected
    assert len(set(expected)) > 10


def test_ocrbench_equals_lmms_eval_on_generated_answers():
    theirs = functions_of_lmms_eval("ocrbench/utils.py")["ocrbench_process_results"]
    rows = [
        {"answer": answers, "dataset": ["HME100k", "IIIT5K"][n % 2], "question_type": "any", "output": output}
        for n, (answers, output) in enumerate(near_misses())
    ]
    expected = [theirs(row, [row["output"]])["ocrbench_accuracy"]["score"] for row in rows]
    results = scored("ocrbench", rows, {"metrics": ["ocrbench_accuracy", "contains"]})
    assert row_scores(results, "ocrbench_accuracy") == expected != row_scores(results, "contains")
    assert row_scores(results, "contains")[1::2] == expected[1::2]


def test_textvqa_equals_lmms_eval_on_generated_answers():
    folder = Path((find_spec("lmms_eval") or pytest.skip("needs lmms-eval")).origin).parent
    processor = runpy.run_path(str(folder / "tasks/_task_utils/vqa_eval_metric.py"))["EvalAIAnswerProcessor"]
    theirs = functions_of_lmms_eval(
        "textvqa/utils.py", EvalAIAnswerProcessor=processor, statistics=statistics
    )
    rows = [
        {
            "question_id": n,
            "answers": [answers[0]] * (n % 11) + [answers[1]] * (10 - n % 11),
            "output": output,
        }
        for n, (answers, output) in enumerate([*near_misses(), (["a", "A"], "")])
    ]
    ours = row_scores(scored("textvqa_val", rows), "textvqa_accuracy")
    expected = [theirs["textvqa_process_results"](row, [row["output"]])["exact_match"] for row in rows]
    assert ours == pytest.approx(expected)
    assert len(set(ours)) == 5


def test_gqa_gives_the_converted_figure_and_the_strict_one():
    outputs = ["t-shirt", "T-shirt.", "t shirt", "a t-shirt"]
    results = scored("gqa", [{"answer": "t-shirt", "output": output} for output in outputs])
    assert row_scores(results, "gqa_accuracy") == [1, 1, 0, 0]
    assert row_scores(results, "strict_match") == [1, 0, 0, 0]


def test_framing_and_reasoning_are_no_part_of_an_answer_whatever_the_dialect():
    outputs = ["</s><s>Peru</s><pad>", "<think>Chad?</think>\n\nPeru", " Peru", "<answer>Peru</answer>"]
    model = fakes.saying(lambda item: outputs[int(item.prompt.split()[1][0])])
    model.dialect = "florence2"
    results = evaluate(model, on_rows("chartqa", [{"answer": "Peru"}] * 4), output_path="out")
    assert row_scores(results, "relaxed_accuracy") == [1, 1, 1, 0]
    assert row_scores(score("t.yaml", "out/samples/t.jsonl"), "relaxed_accuracy") == [1, 1, 1, 0]


@pytest.mark.parametrize(
    ("benchmark", "record"),
    [
        ("docvqa_test", {"questionId": 57344, "answer": "The Two, Ltd."}),
        ("infovqa_test", {"questionId": 57344, "answer": "The Two, Ltd."}),
        ("textvqa_test", {"question_id": 57344, "answer": "2 ltd"}),
    ],
)
def test_a_test_split_writes_its_servers_file(benchmark, record):
    task = on_rows(benchmark, [{"questionId": "57344", "question_id": 57344, "answers": None}])
    evaluate(fakes.saying(" The Two, Ltd."), task, output_path="out")
    assert json.loads(Path("out/submissions/t.json").read_bytes()) == [record]


def test_a_task_without_the_keys_for_groups_records_nothing_of_them():
    row = {"image": "a.png", "question": "?", "answers": ["no"], "category": "a", "group": "b"}
    results = evaluate(fakes.saying("no"), write_task("t", "vqa", [row]))
    [line] = results["samples"]["t"]
    assert (line["inputs"], line["target"]) == ({"image": "a.png", "question": "?"}, {"answers": ["no"]})
    assert set(results["configs"]["t"]) == {"task", "kind", "dataset", "normalize_submission"}


@pytest.mark.parametrize("binding", ["kinds=['vqa']", "prediction_type='answer'"])
def test_a_plugins_own_anls_serves_its_tasks_and_not_the_built_in_ones(install, binding):
    source = (
        "from vl_tasks import Metric, hookimpl\n@hookimpl\n"
        f"def vl_metrics(): return [Metric(name='anls', {binding}, compute=lambda p, t: [0.25] * len(p))]"
    )
    install("own-anls", {"vl_harness": {"own": "own_anls"}}, source)
    rows = [{"questionId": 0, "answers": ["a"], "output": "a"}]
    assert row_scores(scored("docvqa_val", rows), "anls") == [1]
    assert row_scores(scored("docvqa_val", rows, {"metrics": ["anls"]}), "anls") == [0.25]


def test_the_recorded_chartqa_answers_give_the_published_halves(cli, shared):
    file = shared / "data/recorded/chartqa.qwen2.5-vl-7b.jsonl.gz"
    results = cli(f"score --tasks {on_file('chartqa', file)} --predictions", file).results()
    assert values(results["results"]["t"])["relaxed_accuracy"] == 2196 / 2500
    halves = {name: values(each)["relaxed_accuracy"] for name, each in results["slices"]["t"]["type"].items()}
    assert halves == {"human_test": 1009 / 1250, "augmented_test": 1187 / 1250}


def test_the_recorded_textvqa_answers_give_the_published_figure(shared):
    file = shared / "data/recorded/textvqa.llava-1.5-13b.jsonl.gz"
    scores = row_scores(score(on_file("textvqa_val", file), file), "textvqa_accuracy")
    assert math.fsum(scores) == pytest.approx(3062.7)
    assert Counter(round(each, 1) for each in scores) == {1: 2715, 0.9: 194, 0.6: 172, 0.3: 233, 0: 1686}
