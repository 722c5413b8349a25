"""One request, one computation; and no failure becomes a score."""

import json
import math
from pathlib import Path

import pytest
import torch

from support import fakes
from support.files import foil_rows, foil_task, grounding_rows, grounding_task, image_bytes, read_jsonl, write
from vl_tasks import Embedding, Generation, HarnessError, UsageError, evaluate


def test_equal_requests_are_computed_once_across_tasks():
    write("copy.png", image_bytes("0.png"))
    again = [*grounding_rows(2), grounding_rows(1)[0] | {"image": "copy.png"}]
    model = fakes.saying()
    results = evaluate(model, [grounding_task("a"), grounding_task("b", again, metrics=["mean_iou"])])
    assert len(model.inputs) == 4
    assert results["requests"] == {"a": {"computed": 4, "reused": 0}, "b": {"computed": 0, "reused": 3}}
    assert results["results"]["b"]["mean_iou,none"] == 1


def test_an_images_requests_share_a_batch_and_one_decoding_across_tasks():
    first = grounding_rows(8, per_image=2)
    second = [row | {"expression": f"other {n}"} for n, row in enumerate(grounding_rows(4))]
    model = fakes.saying()
    evaluate(model, [grounding_task("a", first), grounding_task("b", second)], batch_size=7)
    assert [len(batch) for batch in model.batches] == [6, 6]
    assert [len({id(item.image) for item in batch}) for batch in model.batches] == [2, 2]


def test_batches_are_sorted_by_length_and_samples_stay_in_order():
    lengths = [3, 9, 1, 7, 5, 8]
    rows = [
        row | {"expression": "x" * length} for row, length in zip(grounding_rows(6), lengths, strict=True)
    ]
    model = fakes.saying(lambda item: item.prompt)
    results = evaluate(model, grounding_task(rows=rows, prompt="{{ expression }}"), batch_size=2)
    assert [[len(item.prompt) for item in batch] for batch in model.batches] == [[9, 8], [7, 5], [3, 1]]
    assert [len(line["output"]) for line in results["samples"]["boxes"]] == lengths


def test_images_are_decoded_only_a_little_ahead(monkeypatch):
    from vl_tasks._types.media import Media

    decoded, load = [], Media.load
    monkeypatch.setattr(Media, "load", lambda media: decoded.append(media) or load(media))
    seen = []
    evaluate(
        fakes.saying(lambda _: seen.append(len(decoded)) or ""),
        grounding_task(rows=grounding_rows(30)),
        batch_size=2,
    )
    assert seen[0] <= 6
    assert len(decoded) == 30


def test_a_cached_run_loads_no_weights_whatever_the_batch_size_name_or_metrics():
    evaluate(fakes.saying(identity={"weights": 1}), grounding_task(), batch_size=1)
    model = fakes.saying("never asked", identity={"weights": 1})
    results = evaluate(model, grounding_task("renamed", metrics=["accuracy@0.9"]), batch_size=3)
    assert model.loads == 0
    assert results["results"]["renamed"]["accuracy@0.9,none"] == 1


@pytest.mark.parametrize("change", ["model", "token limit", "prompt", "image", "no_cache", "no fingerprint"])
def test_a_stale_cache_answers_for_no_other_run(change):
    identity = None if change == "no fingerprint" else {"weights": 1}
    evaluate(fakes.saying(identity=identity), grounding_task(), gen_kwargs="max_new_tokens=8")
    for name in range(4 if change == "image" else 0):
        write(f"{name}.png", image_bytes(name + 100))
    results = evaluate(
        fakes.saying("new", identity={"weights": 2} if change == "model" else identity),
        grounding_task(**{"prompt": "Where is {{ expression }}?"} if change == "prompt" else {}),
        gen_kwargs={"max_new_tokens": 9 if change == "token limit" else 8},
        no_cache=change == "no_cache",
    )
    assert [line["output"] for line in results["samples"]["boxes"]] == ["new"] * 4


def test_the_seed_is_part_of_a_request_only_when_sampling():
    def computed(seed, sampling):
        model = fakes.saying(identity={})
        evaluate(model, grounding_task(), seed=seed, gen_kwargs={"do_sample": sampling})
        return len(model.inputs)

    assert [computed(0, False), computed(1, False), computed(0, True), computed(1, True)] == [4, 0, 4, 4]


@pytest.mark.slow
@pytest.mark.parametrize("processes", [1, 2])
def test_a_killed_run_resumes_and_recomputes_no_finished_batch(child, cache_dir, processes):
    command = f"--tasks {grounding_task(rows=grounding_rows(10))} --model scripted --batch_size 2"
    whole = child(f"{command} --no_cache --output_path whole").samples("boxes", "whole")
    Path("calls.jsonl").unlink()
    assert child(command, KILL_AFTER="3").status == -9
    finished = [prompt for call in read_jsonl("calls.jsonl") for prompt in call["prompts"]]
    [store] = cache_dir.glob("outputs/v1/*/*.jsonl")
    assert len(store.read_bytes().splitlines()) == len(finished) == 6
    store.write_bytes(store.read_bytes()[:-40])
    Path("calls.jsonl").unlink()

    resumed = child(f"{command} --num_processes {processes}")
    asked = [prompt for call in read_jsonl("calls.jsonl") for prompt in call["prompts"]]
    assert set(asked) & set(finished) == {finished[-1]}
    assert resumed.results()["requests"]["boxes"] == {"computed": 5, "reused": 5}
    assert resumed.samples("boxes") == whole


def test_a_late_failure_keeps_the_finished_tasks_results():
    late = [{"image": "late.png", "expression": "explode", "box": [0, 0, 1, 1]}]
    model = fakes.saying(lambda item: 1 / ("explode" not in item.prompt) and fakes.RIGHT_BOX)
    with pytest.raises(ZeroDivisionError):
        evaluate(model, [grounding_task("early"), grounding_task("late", late)], output_path="out")
    saved = json.loads(Path("out/results.json").read_text())
    assert saved["complete"] is False
    assert saved["results"]["early"]["accuracy@0.5,none"] == 1
    assert len(read_jsonl("out/samples/early.jsonl")) == 4


def _vector(item):
    return Embedding([1.0, len(item.text or ""), item.image_key is None], truncated=item.text == "foil 1")


@pytest.mark.parametrize("damage", ["none", "cut", "flipped", "zeros"])
@pytest.mark.parametrize("make", [lambda: fakes.embedding(_vector, {}), lambda: fakes.scoring(identity={})])
def test_a_damaged_record_is_computed_again_and_the_rest_is_kept(cache_dir, make, damage):
    first = evaluate(make(), foil_task(), batch_size=1)
    [store] = (path for path in cache_dir.glob("outputs/v1/*/*") if path.name != "model.json")
    content = bytearray(store.read_bytes())
    if damage == "cut":
        del content[-5:]
    elif damage == "flipped":
        content[20] ^= 1
    elif damage == "zeros":
        content[:10] = bytes(10)
    store.write_bytes(content)
    model = make()
    assert evaluate(model, foil_task())["samples"] == first["samples"]
    assert len(model.inputs) == (damage != "none")


def test_an_unparsable_answer_is_wrong_and_counted():
    results = evaluate(fakes.saying("sorry"), grounding_task())
    assert results["results"]["boxes"]["accuracy@0.5,none"] == 0
    assert results["counts"]["boxes"]["unparsed"] == results["n-samples"]["boxes"]["effective"] == 4
    half = evaluate(fakes.saying(lambda item: fakes.RIGHT_BOX * ("thing 1" in item.prompt)), grounding_task())
    assert half["results"]["boxes"]["accuracy@0.5,none"] == 0.25


@pytest.mark.parametrize(
    "model",
    [
        fakes.scoring(lambda _: math.nan),
        fakes.scoring(lambda _: "0.5"),
        fakes.embedding(lambda _: [1.0, math.inf]),
        fakes.embedding(lambda _: [0.0, 0.0]),
        fakes.embedding(lambda item: [1.0] * (2 if item.text else 3)),
    ],
)
def test_an_invalid_answer_fails_the_run(model):
    with pytest.raises(HarnessError, match="The model"):
        evaluate(model, foil_task())


def test_a_missing_answer_fails_the_run():
    class Forgetful:
        def generate(self, batch):
            return ["x"] * (len(batch) - 1)

    with pytest.raises(HarnessError, match="3 answers for 4 inputs"):
        evaluate(Forgetful(), grounding_task())


@pytest.mark.slow
def test_a_model_that_raises_gives_status_1_and_no_results(child):
    child("--model scripted --tasks", grounding_task(), RAISE_ON_RANK="0").failed_with(
        "a fault in the model", status=1
    )
    assert not list(Path().rglob("results.json"))


def test_a_constant_model_wins_no_tie():
    results = evaluate(fakes.embedding(lambda _: [1.0, 2.0]), foil_task())
    assert results["results"]["pairs"]["pairwise_accuracy,none"] == 0
    assert results["results"]["pairs"]["auroc,none"] == 0.5
    assert results["counts"]["pairs"]["ties"] == 3


@pytest.mark.slow
def test_similarities_of_a_half_precision_model_are_not_rounded_into_ties():
    vectors = {None: [1, 0, 0], "caption 0": [0.3, 0.953, 0], "foil 0": [0.3, 0.953, 0.05]}
    model = fakes.embedding(lambda item: torch.tensor(vectors[item.text], dtype=torch.bfloat16))
    results = evaluate(model, foil_task(rows=foil_rows(1)))
    scores = results["samples"]["pairs"][0]["output"]
    assert torch.tensor(scores["caption"]).bfloat16() == torch.tensor(scores["foil"]).bfloat16()
    assert results["results"]["pairs"]["pairwise_accuracy,none"] == 1


def test_a_model_that_cannot_do_a_task_is_refused_with_the_reason():
    model = fakes.embedding(_vector)
    with pytest.raises(UsageError, match="it needs a model that can generate, and Recording can only embed"):
        evaluate(model, [foil_task(), grounding_task()])
    with pytest.raises(UsageError, match="scores by cosine, which has no 'likelihood'"):
        evaluate(model, foil_task(likelihood="sum"))
    assert model.loads == 0


def test_the_demo_leaves_out_what_a_model_cannot_do():
    results = evaluate(fakes.embedding(_vector), "demo", limit=1)
    assert "demo_foil_shape" in results["results"]
    assert "generate" in results["left_out"]["demo_grounding"]


def test_a_text_only_model_needs_no_image_files():
    task, model = foil_task(), fakes.scoring()
    model.uses_images = False
    for path in Path().glob("*.png"):
        path.unlink()
    assert evaluate(model, task)["partial"] == {"pairs": False}
    assert {item.image for item in model.inputs} == {None}


@pytest.mark.slow
def test_the_automatic_batch_size_backs_off_and_a_fixed_one_does_not():
    class Small:
        def generate(self, batch):
            if len(batch) > 3:
                raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB")
            return [fakes.RIGHT_BOX] * len(batch)

    task = grounding_task(rows=grounding_rows(20))
    assert evaluate(Small(), task)["results"]["boxes"]["accuracy@0.5,none"] == 1
    with pytest.raises(torch.OutOfMemoryError):
        evaluate(Small(), task, batch_size=4)


def test_only_a_stated_stop_string_ends_an_answer():
    model = fakes.saying(Generation("one\n\ntwo", truncated=True))
    whole, cut = (evaluate(model, grounding_task(), gen_kwargs=each) for each in ({}, {"until": ["\n"]}))
    assert (whole["samples"]["boxes"][0]["output"], whole["counts"]["boxes"]["truncated"]) == (
        "one\n\ntwo",
        4,
    )
    assert (cut["samples"]["boxes"][0]["output"], cut["counts"]["boxes"]["truncated"]) == ("one", 0)


def test_the_random_model_is_seeded_and_at_chance():
    rows = [{"image": f"{n % 20}.png", "caption": f"c{n}", "foil": f"f{n}"} for n in range(2000)]
    task = foil_task(rows=rows)
    first, again, other = (
        evaluate("random", task, seed=seed, batch_size=size, no_cache=True)
        for seed, size in ((0, 1), (0, 16), (1, 16))
    )
    assert first["samples"] == again["samples"] != other["samples"]
    for metric in ("pairwise_accuracy", "auroc", "accuracy"):
        assert first["results"]["pairs"][f"{metric},none"] == pytest.approx(0.5, abs=3 * 0.5 / 2000**0.5)
