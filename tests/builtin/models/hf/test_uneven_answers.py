"""Answers that have ended leave their batch, images are prepared ahead and encoded together, and no text changes."""

import copy
import threading
from functools import cache

import pytest
import torch
import transformers as tf
from PIL import Image

from support.checkpoints import CHAT_MODELS
from support.files import image_bytes, write, write_task
from vl_harness_builtin.models.hf import chat_features, chat_images, finished_rows
from vl_tasks import evaluate

pytestmark = pytest.mark.slow

BATCHED = [name for name in CHAT_MODELS if name != "llava_next"]
SIZES = [(200, 100), (200, 100), (90, 160)]
LIMIT = 12


@pytest.fixture(scope="module")
def loaded(checkpoint):
    """A fresh network that ends its answers after uneven numbers of tokens, and its processor."""

    @cache
    def parts(name):
        folder = checkpoint(name)
        return tf.AutoModelForImageTextToText.from_pretrained(folder), tf.AutoProcessor.from_pretrained(
            folder
        )

    def fresh(name):
        network, processor = copy.deepcopy(parts(name)[0]), parts(name)[1]
        return with_uneven_ends(network, processor), processor

    return fresh


def with_uneven_ends(network, processor):
    """Random weights hardly ever end an answer. Now a hash of the network's state does, at about one step in five."""
    end = network.generation_config.eos_token_id = processor.tokenizer.eos_token_id

    def ending(_, states, logits):
        is_due = (40 * states[0][..., 0]).sin() > 0.8
        logits[..., end] = torch.where(is_due, 2 * logits.amax(-1).abs() + 2, -100)

    network.get_output_embeddings().register_forward_hook(ending)
    return network


def questions(**generation):
    rows = [
        {"image": f"{image}.png", "question": question, "answers": "a"}
        for image in range(len(SIZES))
        for question in ("a red circle", "a blue square", "a cat on the left?")
    ]
    settings = {"max_new_tokens": LIMIT, **generation}
    task = write_task("questions", "vqa", rows, prompt="{{ question }}", generation=settings)
    for image, size in enumerate(SIZES):
        write(f"{image}.png", image_bytes(image, size))
    return task


def answered(network, processor, task, **model_args):
    """The samples, and the number of rows that the network computed at each step."""
    rows = []
    with network.get_output_embeddings().register_forward_pre_hook(lambda _, x: rows.append(len(x[0]))):
        results = evaluate(network, task, model_args={"processor": processor, **model_args})
    return results["samples"]["questions"], rows


def assert_as_stock(network, processor, task, caplog):
    """`fast=false` gives each request alone to stock `generate`."""
    ours, rows = answered(network, processor, task)
    expected, alone = answered(network, processor, task, fast=False)
    assert ours == expected
    assert "stock path" not in caplog.text
    assert len(set(rows)) > 2, "the answers are not uneven"
    assert sum(alone) <= sum(rows) <= 1.15 * sum(alone)
    assert not {"_get_stopping_criteria", "_reorder_cache"} & vars(network).keys()


@pytest.mark.parametrize("name", BATCHED)
def test_a_chat_model_computes_only_the_rows_that_go_on(loaded, caplog, name):
    assert_as_stock(*loaded(name), questions(repetition_penalty=1.3, until=["e"]), caplog)


@pytest.mark.parametrize("name", ["qwen2_5_vl", "idefics3"])
def test_a_chat_models_beams_leave_together(loaded, caplog, name):
    network, processor = loaded(name)
    assert_as_stock(network, processor, questions(num_beams=2, length_penalty=0.0), caplog)


def test_rows_leave_a_cache_with_a_sliding_window(loaded, caplog):
    network, processor = loaded("qwen2_vl")
    text = network.config.text_config
    text.sliding_window, text.layer_types = 6, ["sliding_attention", "full_attention"]
    windowed = type(network)(network.config)
    windowed.load_state_dict(network.state_dict())
    windowed.generation_config = network.generation_config
    assert_as_stock(with_uneven_ends(windowed, processor), processor, questions(), caplog)
    assert answered(windowed, processor, questions())[0] != answered(*loaded("qwen2_vl"), questions())[0]


@pytest.mark.parametrize(
    "generation", [{}, {"num_beams": 1}, {"early_stopping": False, "length_penalty": 0.5}], ids=str
)
def test_florence2_computes_only_the_prompts_that_go_on(loaded, caplog, generation):
    assert_as_stock(*loaded("florence2"), questions(**generation), caplog)


@pytest.mark.parametrize("name", ["florence2", "qwen3_vl"])
def test_the_few_batch_sizes_of_a_gpu_give_the_same_answers(loaded, monkeypatch, name):
    network, processor = loaded(name)
    expected, _ = answered(network, processor, questions())
    sizes = finished_rows._next_size
    monkeypatch.setattr(finished_rows, "_next_size", lambda size, left, _: sizes(size, left, on_cpu=False))
    ours, rows = answered(network, processor, questions())
    assert ours == expected
    assert {9} < {count * 9 // rows[0] for count in rows} <= {9, 8, 4, 2, 1}


@pytest.mark.parametrize("name", BATCHED)
def test_images_are_prepared_off_the_main_thread_and_encoded_in_one_pass(loaded, monkeypatch, name):
    network, processor = loaded(name)
    threads, groups = [], []
    preprocess, encode = processor.image_processor.preprocess, chat_features.encode
    monkeypatch.setattr(
        processor.image_processor,
        "preprocess",
        lambda *images, **options: (
            threads.append(threading.current_thread()) or preprocess(*images, **options)
        ),
    )
    monkeypatch.setattr(
        chat_features, "encode", lambda *given: groups.append(len(given[1])) or encode(*given)
    )
    answered(network, processor, questions(max_new_tokens=1))
    assert len(threads) == len(SIZES)
    assert threading.current_thread() not in threads
    assert groups == ([2, 1] if name == "idefics3" else [3])  # whose images go by their number of tiles


def test_images_that_take_too_much_memory_wait_for_their_batch(loaded, monkeypatch):
    _, processor = loaded("idefics3")
    monkeypatch.setattr(chat_images, "_MOST_BYTES_AHEAD", 1)
    ahead = chat_images.ImagesAhead()

    def prepare():
        return ahead.prepare(
            processor, "<image>", Image.new("RGB", (9, 9)), torch.device("cpu"), torch.float32
        )

    first = prepare()
    assert first.byte_count > 1
    assert prepare() is None
    del first
    assert prepare() is not None
