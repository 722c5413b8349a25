"""The three methods of scoring a caption: the model's own score, VQAScore, and likelihood less a blank's."""

import math
from pathlib import Path

import pytest

from support import fakes
from support.files import foil_rows, foil_task, write_task
from vl_tasks import Model, evaluate
from vl_tasks.errors import UsageError
from vl_tasks.types import Score

METHODS = ("vqascore", "likelihood_minus_blank")


def replying(likelihood, **attributes):
    model = fakes.scoring(likelihood)
    model.generate = lambda batch: [""] * len(batch)
    vars(model).update(attributes)
    return model


def is_blank(item):
    return item.image.getcolors() == [(item.image.width * item.image.height, (128, 128, 128))]


def test_the_default_method_leaves_no_trace_in_the_record():
    results = evaluate(model := fakes.scoring(), foil_task())
    assert not [key for key in results["configs"]["pairs"] if "score" in key]
    assert results["samples"]["pairs"][0]["details"].keys() <= {"prompt", "truncated"}
    assert all(item.settings == {} for item in model.inputs)


def test_vqascore_is_the_probability_of_yes_and_serves_the_metrics_that_need_one():
    chances = {"caption 0": 0.9, "foil 0": 0.6, "caption 1": 0.4, "foil 1": 0.1}
    model = replying(lambda item: math.log(chances[item.prompt.split('"')[1]]))
    task = foil_task(rows=foil_rows(2), score_by="vqascore", metrics=["pairwise_accuracy", "p_c", "p_f"])
    results = evaluate(model, task)
    assert ('Does this figure show "foil 1"? Please answer Yes or No.', "Yes") in {
        (item.prompt, item.text) for item in model.inputs
    }
    output = results["samples"]["pairs"][0]["output"]
    assert output["match_probability"] == pytest.approx({"caption": 0.9, "foil": 0.6})
    scores = results["results"]["pairs"]
    assert [scores[f"{name},none"] for name in ("pairwise_accuracy", "p_c", "p_f")] == [1, 0.5, 0.5]
    assert results["configs"]["pairs"].items() >= {"score_by": "vqascore", "vqascore_answer": "Yes"}.items()


def test_a_caption_stays_text_inside_the_question_and_the_models_own_prompt():
    model = replying(lambda _: -1, prompts={"vqa": "answer en {{ question }}"})
    rows = [{"image": "0.png", "caption": " a {} {{ 7 * 7 }}\n", "foil": "b"}]
    evaluate(model, foil_task(rows=rows, score_by="vqascore", vqascore_question="{}?", vqascore_answer="yes"))
    assert ("answer en a {} {{ 7 * 7 }}?", "yes") in {(item.prompt, item.text) for item in model.inputs}


def test_subtracting_the_blank_removes_a_preference_for_fluent_text():
    def likelihood(item):
        is_true = item.text.startswith("caption")
        return -5 * is_true + (0 if is_blank(item) else is_true)

    task = foil_task()
    assert evaluate(replying(likelihood), task)["results"]["pairs"]["pairwise_accuracy,none"] == 0
    model = replying(likelihood)
    results = evaluate(model, task, task_args="score_by=likelihood_minus_blank", blind=True)
    assert results["samples"]["pairs"][0]["output"] == {"caption": 1, "foil": 0}
    assert results["samples"]["pairs_blind"][0]["output"] == {"caption": 0, "foil": 0}
    assert len(model.inputs) == 12  # the blind twin asks nothing new
    assert {item.image.size for item in model.inputs} == {(200, 100)}


def test_a_row_that_fails_with_its_image_is_counted_and_not_asked_with_the_blank():
    model = replying(lambda item: -1 // (item.text != "foil 1"))
    results = evaluate(model, foil_task(score_by="likelihood_minus_blank"), count_failures=True)
    assert [line["counts"].get("failed", 0) for line in results["samples"]["pairs"]] == [0, 1, 0]


class Matcher(Model):
    gives_match_probability = True

    def score(self, batch):
        return [Score(0, match_probability=0.5)] * len(batch)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (fakes.Constant, "cosine"),
        (Matcher, "matching head"),
        (fakes.scoring, "writes no replies"),
        (lambda: replying(lambda _: -1, uses_images=False), "sees no image"),
    ],
)
def test_a_model_without_likelihoods_about_an_image_is_refused(method, make, reason):
    with pytest.raises(UsageError, match=f"score_by={method} needs .* {reason}"):
        evaluate(make(), foil_task(score_by=method))


def test_a_score_above_zero_is_no_log_probability():
    with pytest.raises(UsageError, match="needs a log-probability"):
        evaluate(replying(lambda _: 2), foil_task(score_by="vqascore"))


def test_an_answer_that_the_model_never_gives_is_warned_of(caplog):
    evaluate(replying(lambda _: -9), foil_task(rows=foil_rows(20), score_by="vqascore"))
    assert "set vqascore_answer" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ("vqascore_answer=yes", "only with `score_by: vqascore`"),
        ("score_by=vqascore,vqascore_question=Right?", "one {}"),
        ("score_by=yes", "likelihood_minus_blank"),
    ],
)
def test_a_mistaken_option_is_explained(cli, arguments, phrase):
    cli(f"--tasks {foil_task()} --model random --task_args {arguments}").failed_with(phrase)


def test_a_run_is_not_rescored_compared_or_exported_as_another_method(cli):
    task = foil_task()
    run = cli(f"--tasks {task} --model random --task_args score_by=vqascore --output_path yes").succeeded()
    assert "by vqascore" in run.out
    cli(f"--tasks {task} --model random --output_path own").succeeded()
    cli(f"score --tasks {task} --predictions yes").failed_with("--task_args score_by=vqascore")
    cli(f"score --tasks {task} --predictions own --task_args score_by=vqascore").failed_with("score_by=model")
    again = cli(f"score --tasks {task} --predictions yes --task_args score_by=vqascore").results()
    assert again["results"] == run.results("yes")["results"]
    cli("compare yes own").failed_with("score_by")
    yes = write_task("yes", "foil", foil_rows(), score_by="vqascore")
    cli(f"export --tasks {yes} --to lmms-eval --output_path exported").failed_with("by vqascore")
    assert not Path("exported").exists()


@pytest.mark.slow
def test_a_chat_model_gets_the_scores_of_plain_transformers_by_both_methods(checkpoint):
    from PIL import Image

    from support.conversations import Plain, turn

    folder, task = checkpoint("idefics3"), foil_task(rows=foil_rows(1))
    plain = Plain(folder)
    Image.new("RGB", (200, 100), (128, 128, 128)).save("grey.png")

    def ours(method):
        [line] = evaluate(f"hf:{folder}", task, task_args=f"score_by={method}")["samples"]["pairs"]
        return line["output"]["caption"]

    def direct(image, question, reply):
        asked = turn("user", image, question)
        return plain.mean_logprob([asked], [asked, turn("assistant", reply)])

    yes = direct("0.png", 'Does this figure show "caption 0"? Please answer Yes or No.', "Yes")
    assert math.log(ours("vqascore")) == pytest.approx(yes, abs=1e-5)
    seen, unseen = (
        direct(image, "Describe this image in one sentence.", "caption 0") for image in ("0.png", "grey.png")
    )
    assert ours("likelihood_minus_blank") == pytest.approx(seen - unseen, abs=1e-5)


@pytest.mark.slow
def test_florence2_scores_yes_with_its_end_token(checkpoint):
    import torch
    from PIL import Image
    from transformers import AutoModelForImageTextToText, AutoProcessor

    folder = checkpoint("florence2")
    task = foil_task(rows=foil_rows(1), score_by="vqascore", likelihood="sum")
    [line] = evaluate(f"hf:{folder}", task)["samples"]["pairs"]
    processor = AutoProcessor.from_pretrained(folder)
    labels = processor.tokenizer("Yes", return_tensors="pt").input_ids
    inputs = processor(text=line["details"]["prompt"], images=Image.open("0.png"), return_tensors="pt")
    with torch.no_grad():
        logits = AutoModelForImageTextToText.from_pretrained(folder)(**inputs, labels=labels).logits
    direct = -torch.nn.functional.cross_entropy(logits[0, 1:], labels[0, 1:], reduction="sum").item()
    assert math.log(line["output"]["caption"]) == pytest.approx(direct, abs=1e-4)
