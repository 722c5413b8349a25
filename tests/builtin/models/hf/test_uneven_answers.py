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
from vl_harness_builtin.models.hf.chat import Chat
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
        ("phi3", {"rope_parameters": LONGROPE, "original_max_position_embeddings": 64}, False),
    ],
)
def test_a_language_model_drops_rows_only_if_they_are_independent(caplog, model_type, config, drops):
    model, rows = language_model(model_type=model_type, **config), []
    model.network.get_output_embeddings().register_forward_pre_hook(lambda _, x: rows.append(len(x[0])))
    batch = [Input(prompt="a red circle " * n, settings={"max_new_tokens": LIMIT}) for n in range(1, 7)]
    ours = model.run("generate", batch)
    assert (min(rows) < len(batch)) == drops
    model.fast_paths.enabled = False
    assert ours == model.run("generate", batch)
    assert "stock path" not in caplog.text


ROPES_BY_LENGTH = [
    {"model_type": "phi3", "rope_parameters": LONGROPE, "original_max_position_embeddings": 40},
    {
        "model_type": "llama",
        "rope_parameters": {"rope_type": "dynamic", "factor": 4.0},
        "max_position_embeddings": 40,
    },
]
SHORT_AND_LONG = ["a red circle " * n for n in (1, 2, 3, 30)]


def language_model(**config):
    words = tokenizer()
    words.chat_template = "{{ messages[0].content }}:"
    torch.manual_seed(0)
    network = tf.AutoModelForCausalLM.from_config(tf.AutoConfig.for_model(**text_config(words, **config)))
    return LanguageModel(with_uneven_ends(network, words), words)


def assert_as_alone(model, protocol, batch):
    together, alone = model.run(protocol, batch), [model.run(protocol, [item])[0] for item in batch]
    if protocol == "score":
        assert [each.value for each in together] == pytest.approx([each.value for each in alone], abs=1e-4)
    else:
        assert together == alone


@pytest.mark.parametrize("protocol", ["generate", "score"])
@pytest.mark.parametrize("config", ROPES_BY_LENGTH, ids=["longrope", "dynamic"])
def test_a_long_prompt_does_not_change_the_rope_of_its_batch(loaded, config, protocol):
    asked = {"settings": {"max_new_tokens": LIMIT}, "text": "a cat" if protocol == "score" else None}
    network, processor = loaded("llava")
    text = text_config(processor.tokenizer, **copy.deepcopy(config))
    network = type(network)(tf.LlavaConfig.from_dict(network.config.to_dict() | {"text_config": text}))
    network.generation_config.suppress_tokens = [network.config.image_token_id]
    image = {"image": Image.new("RGB", (9, 9), "red"), "image_key": "red"}
    batch = [Input(prompt=prompt, **image, **asked) for prompt in SHORT_AND_LONG]
    assert_as_alone(Chat(network, processor), protocol, batch)
    batch = [Input(prompt=prompt, **asked) for prompt in SHORT_AND_LONG]
    if protocol == "score":  # a text may be cut, but a prompt has to fit
        batch = [Input(text=text) for text in SHORT_AND_LONG]
    assert_as_alone(language_model(**copy.deepcopy(config)), protocol, batch)


@pytest.mark.parametrize(
    "config",
    [
        {"model_type": "recurrent_gemma", "block_types": ["recurrent", "attention"], "lru_width": 32},
        {"model_type": "rwkv", "attention_hidden_size": 32},
        {"model_type": "xlstm", "hidden_size": 128, "embedding_dim": 128, "num_blocks": 2, "num_heads": 2},
    ],
    ids=lambda config: config["model_type"],
)
def test_a_recurrent_language_model_reads_no_padding(config):
    batch = [Input(prompt=prompt, settings={"max_new_tokens": LIMIT}) for prompt in SHORT_AND_LONG]
    assert_as_alone(language_model(**config), "generate", batch)


def test_padding_does_not_count_towards_a_language_models_least_length():
    model = language_model(model_type="llama")
    model.network.generation_config.min_length = 16
    batch = [Input(prompt=prompt, settings={"max_new_tokens": LIMIT}) for prompt in SHORT_AND_LONG]
    assert_as_alone(model, "generate", batch)


@pytest.mark.parametrize("protocol", ["generate", "score"])
def test_without_shortcuts_a_language_model_gets_each_request_alone(protocol):
    model, rows = language_model(model_type="llama"), set()
    model.fast_paths.enabled = False
    model.network.get_output_embeddings().register_forward_pre_hook(lambda _, x: rows.add(len(x[0])))
    model.run(protocol, [Input(prompt=word, text="a", settings={"max_new_tokens": 2}) for word in "ab"])
    assert rows == {1}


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


@pytest.mark.parametrize("name", BATCHED)
def test_images_are_prepared_ahead_for_a_gpu_in_bfloat16(loaded, monkeypatch, caplog, name):
    network, processor = loaded(name)
    pinned, prepare = [], chat_images.ImagesAhead.prepare
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: pinned.append(tensor) or tensor)
    monkeypatch.setattr(
        chat_images.ImagesAhead, "prepare", lambda *given: prepare(*given[:-1], torch.device("cuda"))
    )
    answered(network.bfloat16(), processor, questions(max_new_tokens=1))
    assert len(pinned) >= len(SIZES)
    assert "stock path" not in caplog.text


def test_images_that_take_too_much_memory_wait_for_their_batch(loaded, monkeypatch):
    _, processor = loaded("idefics3")
    monkeypatch.setattr(chat_images, "_MOST_BYTES_AHEAD", 1)
    ahead = chat_images.ImagesAhead()

    def prepare():
        return ahead.prepare(processor, "<image>", Image.new("RGB", (9, 9)), torch.device("cpu"))

    first = prepare()
    assert first.byte_count > 1
    assert prepare() is None
    del first
    assert prepare() is not None
