"""Each shortcut through transformers' internals gives way to the stock path, with the same answers."""

import functools
import inspect

import pytest
import torch
import transformers as tf

from support.files import foil_task, write_task
from vl_harness_builtin.models.hf import adapter, chat, chat_features, chat_images, chat_prompts, florence2
from vl_tasks import evaluate

ROWS = [
    {
        "image": f"{n // 2}.png",
        "question": "is it " + "red " * n,
        "answers": ["a"],
        "caption": "a cat",
        "foil": f"{n}",
    }
    for n in range(4)
]


def answers(model, **model_args):
    tasks = [write_task("q", "vqa", ROWS, generation={"max_new_tokens": 5}), foil_task(rows=ROWS)]
    samples = evaluate(model, tasks, model_args=model_args, no_cache=True)["samples"]
    scores = [line["output"][side] for line in samples["pairs"] for side in ("caption", "foil")]
    return [line["output"] for line in samples["q"]], scores


def assert_same(ours, expected):
    assert ours[0] == expected[0]
    assert ours[1] == pytest.approx(expected[1], abs=1e-5)


def gone(*_, **__):
    raise AttributeError("renamed in this version")


SHORTCUTS = [
    ("florence2", florence2, "shared_cross_attention"),
    ("florence2", florence2.Florence2, "_encoded"),
    ("qwen2_5_vl", chat, "with_cached_prefixes"),
    ("qwen2_5_vl", chat_features, "encode"),
    ("qwen2_5_vl", chat_prompts, "LastImageMemo"),
    ("qwen2_5_vl", chat_images.ImagesAhead, "prepare"),
    ("qwen2_5_vl", chat_features, "passes"),
    ("qwen2_5_vl", adapter, "dropping_finished_rows"),
]


@pytest.mark.parametrize(("name", "owner", "attribute"), SHORTCUTS)
def test_a_broken_shortcut_is_given_up_with_a_notice(checkpoint, monkeypatch, caplog, name, owner, attribute):
    expected = answers(f"hf:{checkpoint(name)}")
    assert "stock path" not in caplog.text
    monkeypatch.setattr(owner, attribute, gone)
    assert_same(answers(f"hf:{checkpoint(name)}"), expected)
    assert "(AttributeError: renamed in this version). Taking the stock path" in caplog.text


@pytest.mark.parametrize("name", ["florence2", "qwen2_5_vl", "idefics3", "kosmos2", "paligemma"])
def test_fast_false_takes_no_shortcut(checkpoint, monkeypatch, caplog, name):
    expected = answers(f"hf:{checkpoint(name)}")
    for _, owner, attribute in SHORTCUTS:
        monkeypatch.setattr(owner, attribute, gone)
    assert_same(answers(f"hf:{checkpoint(name)}", fast=False), expected)
    assert "stock path" not in caplog.text


def test_fast_false_reuses_no_answer_of_the_fast_paths(checkpoint):
    def computed(**model_args):
        results = evaluate(f"hf:{checkpoint('florence2')}", foil_task(), model_args=model_args)
        return results["requests"]["pairs"]["computed"]

    assert [computed(), computed(fast=True), computed(fast=False)] == [6, 0, 6]


@pytest.mark.parametrize("argument", ["mm_encoder_outputs", "cache"])
def test_an_argument_that_the_model_would_swallow_is_never_sent(checkpoint, caplog, argument):
    """An older `forward` takes it among its `**kwargs`, and answers without the image."""
    folder = checkpoint("llava")
    network = tf.AutoModelForImageTextToText.from_pretrained(folder)
    forward = network.forward
    signature = inspect.signature(forward)

    @functools.wraps(forward)
    def older(*arguments, **options):
        return forward(*arguments, **options | {argument: None, "use_cache": False})

    older.__signature__ = signature.replace(
        parameters=[each for each in signature.parameters.values() if each.name != argument]
    )
    network.forward = older
    options = {"processor": tf.AutoProcessor.from_pretrained(folder)}
    ours, expected = (
        [line["output"]["caption"] for line in results["samples"]["pairs"]]
        for results in (
            evaluate(network, foil_task(), model_args=options),
            evaluate(f"hf:{folder}", foil_task()),
        )
    )
    assert ours == pytest.approx(expected, abs=1e-5)
    assert f"takes no '{argument}'" in caplog.text


def test_a_fault_of_the_model_itself_is_not_blamed_on_a_shortcut(checkpoint, monkeypatch, caplog):
    monkeypatch.setattr(tf.Florence2ForConditionalGeneration, "generate", gone)
    with pytest.raises(AttributeError, match="renamed in this version"):
        answers(f"hf:{checkpoint('florence2')}")
    assert "stock path" not in caplog.text


def test_a_lack_of_memory_shrinks_the_batch_and_keeps_the_shortcuts(checkpoint, monkeypatch, caplog):
    expected, encoded = answers(f"hf:{checkpoint('florence2')}"), florence2.Florence2._encoded

    def within_memory(self, batch, sentences):
        if len(batch) > 1:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
        return encoded(self, batch, sentences)

    monkeypatch.setattr(florence2.Florence2, "_encoded", within_memory)
    assert_same(answers(f"hf:{checkpoint('florence2')}"), expected)
    assert "stock path" not in caplog.text
