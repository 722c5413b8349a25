"""The counts behind the benchmarks: vision passes, tokens, decodes and imports."""

from types import SimpleNamespace

import pytest
import torch
import transformers as tf

from support.files import foil_task, write_task
from vl_harness_builtin.models.hf.adapter import Adapter
from vl_tasks import evaluate
from vl_tasks._types.media import Media

IMAGES, QUESTIONS = 3, 5


def questions():
    rows = [
        {"image": f"{image}.png", "question": "a cat " * number + "?", "answers": "a"}
        for image in range(IMAGES)
        for number in range(QUESTIONS)
    ]
    return write_task("questions", "vqa", rows, prompt="{{ question }}", generation={"max_new_tokens": 4})


def loaded(folder, auto_class=tf.AutoModelForImageTextToText):
    return auto_class.from_pretrained(folder), {"processor": tf.AutoProcessor.from_pretrained(folder)}


def shapes_into(module):
    shapes = []
    module.register_forward_pre_hook(lambda _, arguments: shapes.append(tuple(arguments[0].shape[:-1])))
    return shapes


def count_calls(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given, **named: calls.append(1) or original(*given, **named))
    return calls


@pytest.mark.parametrize("name", ["idefics3", "llava", "internvl", "qwen2_vl", "qwen2_5_vl", "qwen3_vl"])
def test_an_images_prompts_share_its_decoding_preprocessing_and_prefix(checkpoint, monkeypatch, name):
    model, arguments = loaded(checkpoint(name))
    decodes = count_calls(monkeypatch, Media, "load")
    resizes = count_calls(monkeypatch, arguments["processor"].image_processor, "preprocess")
    seen = []
    model.get_input_embeddings().register_forward_pre_hook(lambda _, ids: seen.append(ids[0]))

    def image_tokens(**options):
        seen.clear()
        results = evaluate(model, questions(), model_args=arguments, **options)
        count = sum(
            int((ids == model.config.image_token_id).sum())
            for ids in seen
            if ids.ndim == 2 and ids.shape[1] > 1
        )
        return count, results["samples"]

    shared, answers = image_tokens()
    assert len(decodes) == len(resizes) == IMAGES
    assert image_tokens(batch_size=1) == (QUESTIONS * shared, answers)


def test_logits_are_computed_only_for_the_answers_tokens(checkpoint):
    model, arguments = loaded(checkpoint("idefics3"))
    shapes = shapes_into(model.lm_head)
    evaluate(model, foil_task(), model_args=arguments)
    [(rows, positions)] = shapes
    assert rows == 6
    assert positions <= len(arguments["processor"].tokenizer(" caption 0").input_ids) + 1


def test_florence2s_beams_share_their_prompts_keys(checkpoint):
    model, arguments = loaded(checkpoint("florence2"))
    attention = model.model.language_model.decoder.layers[0].encoder_attn
    shapes = shapes_into(attention.k_proj)
    evaluate(model, questions(), model_args=arguments)
    assert model.generation_config.num_beams == 3
    assert [rows for rows, _ in shapes] == [IMAGES * QUESTIONS]
    assert "forward" not in vars(attention)


def test_clips_padding_is_trimmed_and_each_input_is_embedded_once(checkpoint):
    model, arguments = loaded(checkpoint("clip"), tf.AutoModel)
    texts, images = (
        shapes_into(model.text_model.final_layer_norm),
        shapes_into(model.vision_model.post_layernorm),
    )
    rows = [{"image": f"{n}.png", "captions": ["a", f"a cat {'sat ' * n}"]} for n in range(4)]
    evaluate(
        model, [write_task(name, "retrieval", rows) for name in "ab"], model_args=arguments, batch_size=2
    )
    lengths = sorted(
        map(len, arguments["processor"].tokenizer([*{t for r in rows for t in r["captions"]}]).input_ids)
    )
    assert texts == [(2, lengths[4]), (2, lengths[2]), (1, lengths[0])]
    assert images == [(2,), (2,)]


@pytest.mark.parametrize("name", ["florence2", "qwen2_vl", "clip"])
def test_a_model_spread_by_device_map_gives_the_same_scores(checkpoint, name):
    model, task = f"hf:{checkpoint(name)}", foil_task()
    spread = 'device_map=auto,max_memory={"cpu": "60KB"},offload_folder=offloaded'
    assert (
        evaluate(model, task, model_args=spread, no_cache=True)["samples"] == evaluate(model, task)["samples"]
    )


def test_half_precision_is_chosen_on_a_gpu_only(checkpoint):
    from vl_harness_builtin.models.hf.factory import from_checkpoint

    def dtype(name, device):
        return from_checkpoint(str(checkpoint(name)), device=device).fingerprint()["dtype"]

    assert [dtype("clip", "cuda:0"), dtype("clip", "cpu"), dtype("detr", "cuda:0")] == [
        "float16",
        "float32",
        "float32",
    ]


def test_no_float64_reaches_the_device(monkeypatch):
    """MPS has none, and a processor may give it. The meta device stands in for MPS."""
    arrived, move = [], torch.Tensor.to

    def watched(tensor, *target, **options):
        moved = move(tensor, *target, **options)
        if moved.is_meta:
            arrived.append(moved.dtype)
        return moved

    monkeypatch.setattr(Adapter, "device", torch.device("meta"))
    monkeypatch.setattr(torch.Tensor, "to", watched)
    adapter = Adapter(SimpleNamespace(dtype=torch.float32), processor=None)
    adapter.on_device({"pixels": torch.ones(2, dtype=torch.float64), "ids": torch.ones(2, dtype=torch.long)})
    assert set(arrived) == {torch.float32, torch.long}


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("name", ["florence2", "qwen2_vl", "clip"])
def test_half_precision_runs(checkpoint, name, dtype):
    tasks = [foil_task(), *[questions()] * (name != "clip")]
    half, full = (
        evaluate(f"hf:{checkpoint(name)}", tasks, model_args={"dtype": each}) for each in (dtype, "float32")
    )
    for ours, exact in zip(half["samples"]["pairs"], full["samples"]["pairs"], strict=True):
        assert ours["output"] == pytest.approx(exact["output"], abs=0.1)
