"""Answers that have ended leave their batch, images are prepared ahead and encoded together, and no text changes."""

import copy
import threading
from functools import cache

import pytest
import torch
import transformers as tf
from PIL import Image

from observed_generation import observe
from support.checkpoints import CHAT_MODELS, text_config, tokenizer
from support.files import image_bytes, write, write_task
from vl_harness_builtin.models.hf import chat_features, chat_images
from vl_harness_builtin.models.hf.language_model import LanguageModel
from vl_tasks import evaluate
from vl_tasks.types import Input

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
        return with_uneven_ends(network, processor.tokenizer), processor

    return fresh


def with_uneven_ends(network, words):
    """Random weights hardly ever end an answer. Now a hash of the network's state does, at about one step in five."""
    end = network.generation_config.eos_token_id = words.eos_token_id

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
    windowed.generation_config.cache_implementation = "hybrid"  # as Gemma's released files have it
    assert_as_stock(with_uneven_ends(windowed, processor.tokenizer), processor, questions(), caplog)
    assert answered(windowed, processor, questions())[0] != answered(*loaded("qwen2_vl"), questions())[0]


@pytest.mark.parametrize(
    "generation",
    [
        {},
        {"num_beams": 1},
        {"early_stopping": False, "length_penalty": 0.5},
        {"early_stopping": False, "length_penalty": -1.0},
    ],
    ids=str,
)
def test_florence2_computes_only_the_prompts_that_go_on(loaded, caplog, generation):
    assert_as_stock(*loaded("florence2"), questions(**generation), caplog)


LONGROPE = {"rope_type": "longrope", "short_factor": [1.0] * 8, "long_factor": [4.0] * 8, "factor": 4.0}


@pytest.mark.parametrize(
    ("model_type", "config", "drops"),
    [
        ("llama", {}, True),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}, True),
        ("recurrent_gemma", {"block_types": ["recurrent", "attention"], "lru_width": 32}, False),
        ("phi3", {"rope_parameters": LONGROPE, "original_max_position_embeddings": 16}, False),
    ],
)
def test_a_language_model_drops_rows_only_if_they_are_independent(caplog, model_type, config, drops):
    words = tokenizer()
    words.chat_template = "{{ messages[0].content }}:"
    torch.manual_seed(0)
    network = tf.AutoModelForCausalLM.from_config(
        tf.AutoConfig.for_model(model_type, **text_config(words, **config))
    )
    model, rows = LanguageModel(with_uneven_ends(network, words), words), []
    network.get_output_embeddings().register_forward_pre_hook(lambda _, x: rows.append(len(x[0])))
    batch = [Input(prompt="a red circle " * n, settings={"max_new_tokens": LIMIT}) for n in range(1, 7)]
    ours = model.run("generate", batch)
    assert (min(rows) < len(batch)) == drops
    model.fast_paths.enabled = False
    assert ours == model.run("generate", batch)
    assert "stock path" not in caplog.text


@pytest.mark.parametrize(("name", "beams"), [("florence2", 3), ("qwen2_5_vl", 1)])
def test_the_benchmark_computes_at_most_a_quarter_more_rows_than_it_needs(checkpoint, name, beams):
    network = tf.AutoModelForImageTextToText.from_pretrained(checkpoint(name))
    processor, lengths = tf.AutoProcessor.from_pretrained(checkpoint(name)), [3, 4, 3, 11, 5, 3, 7, 3, 4]
    ours, kept = (observe(network, processor, questions(), lengths, drop=drop) for drop in (True, False))
    assert ours.answers == kept.answers
    assert ours.rows_needed == beams * sum(lengths)
    assert ours.rows_needed <= ours.rows_computed <= 1.25 * ours.rows_needed
    assert kept.rows_computed == beams * len(lengths) * max(lengths)
    assert (ours.prepared_ahead, ours.prepared_on_main_thread) == (len(SIZES), 0)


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
