"""Each family against transformers used directly, one item at a time."""

import json
import math
import re
import shutil
from pathlib import Path

import pytest
import torch
import transformers as tf
from PIL import Image

from support.checkpoints import CHAT_MODELS, DUAL_ENCODERS, build
from support.files import foil_task, grounding_task, image_bytes, write
from support.vision_counts import encoded_media
from vl_harness_builtin.datasets.scenes import make_scene
from vl_harness_builtin.models.hf.checkpoint import resolve_name
from vl_harness_builtin.models.hf.florence2_prompts import (
    FLORENCE2_OPEN_PROMPTS,
    FLORENCE2_WHOLE_PROMPTS,
    florence2_sentence,
)
from vl_tasks import UsageError, evaluate

LONG = " ".join(["the", "cat", "on", "the", "left"] * 8)
TEXTS = ["a Red circle", LONG, "a blue square and a cat", "cat"]
SIZES = [(200, 100), (60, 130), (64, 64)]
GENERATORS = ["florence2", *CHAT_MODELS]


@pytest.fixture(autouse=True)
def _images():
    for number, size in enumerate(SIZES):
        write(f"{number}.png", image_bytes(number, size))


def expressions():
    rows = [
        {"image": f"{n}.png", "expression": text, "box": [0, 0, 9, 9]} for n in range(3) for text in TEXTS[n:]
    ]
    return grounding_task(rows=rows, generation={"max_new_tokens": 7})


def captions():
    return foil_task(
        rows=[{"image": f"{n % 3}.png", "caption": TEXTS[n], "foil": TEXTS[n - 1]} for n in range(4)]
    )


def lines(folder, task, **arguments):
    [only] = evaluate(f"hf:{folder}", task, no_cache=True, **arguments)["samples"].values()
    return only


def load(folder, auto=tf.AutoModelForImageTextToText):
    return auto.from_pretrained(folder), tf.AutoProcessor.from_pretrained(folder)


def stock_inputs(processor, line, answer=None):
    image, prompt = Image.open(line["inputs"]["image"]), line["details"]["prompt"]
    if isinstance(processor, tf.PaliGemmaProcessor):
        inputs = processor(images=image, text=f"<image>{prompt}", suffix=answer, return_tensors="pt")
        return {name: value for name, value in inputs.items() if name != "labels"}
    if processor.chat_template:
        turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": prompt}]}
        prompt = processor.apply_chat_template([turn], add_generation_prompt=True) + (answer or "")
    elif answer:
        prompt = f"{prompt} {answer}"
    return processor(images=image, text=prompt, return_tensors="pt")


@pytest.mark.parametrize("beams", [1, 3])
@pytest.mark.parametrize("name", GENERATORS)
def test_generation_at_any_batch_size_equals_the_stock_one(checkpoint, name, beams):
    alone, together = (
        lines(checkpoint(name), expressions(), batch_size=size, gen_kwargs={"num_beams": beams})
        for size in (1, 16)
    )
    assert alone == together
    assert len({line["output"] for line in alone}) > 1
    model, processor = load(checkpoint(name))
    for line in together:
        inputs = stock_inputs(processor, line)
        # Stated, since Kosmos-2 hands generation to an inner model that lacks the checkpoint's settings.
        ban = {"no_repeat_ngram_size": model.generation_config.no_repeat_ngram_size}
        ids = model.generate(**inputs, **ban, max_new_tokens=7, num_beams=beams, do_sample=False)[0]
        text = processor.decode(ids if name == "florence2" else ids[inputs["input_ids"].shape[1] :])
        assert line["output"] == (
            text if name == "florence2" else text.split(processor.tokenizer.eos_token)[0]
        )


@pytest.mark.parametrize("name", [*GENERATORS, *DUAL_ENCODERS, "gpt2"])
def test_scores_do_not_depend_on_the_batch_size(checkpoint, name):
    alone, together = (lines(checkpoint(name), captions(), batch_size=size) for size in (1, 16))
    for one, other in zip(alone, together, strict=True):
        assert one["output"] == pytest.approx(other["output"], abs=1e-5)
        assert one["output"]["caption"] != one["output"]["foil"]


@pytest.mark.parametrize("name", CHAT_MODELS)
def test_chat_likelihood_equals_a_plain_forward_pass(checkpoint, name):
    model, processor = load(checkpoint(name))
    for line in lines(checkpoint(name), captions()):
        start = stock_inputs(processor, line)["input_ids"].shape[1]
        inputs = stock_inputs(processor, line, line["inputs"]["caption"])
        end = inputs["input_ids"].shape[1] - (name == "paligemma")  # its processor appends an end token
        loss = torch.nn.functional.cross_entropy(
            model(**inputs).logits[0, start - 1 : end - 1], inputs["input_ids"][0, start:end]
        )
        assert line["output"]["caption"] == pytest.approx(-loss.item(), abs=1e-5)


@pytest.mark.parametrize("reduction", ["mean", "sum"])
def test_florence2_likelihood_equals_a_plain_forward_pass(checkpoint, reduction):
    model, processor = load(checkpoint("florence2"))
    for line in lines(checkpoint("florence2"), captions(), task_args={"likelihood": reduction}):
        labels = processor.tokenizer(line["inputs"]["caption"], return_tensors="pt").input_ids
        logits = model(**stock_inputs(processor, line), labels=labels).logits
        loss = torch.nn.functional.cross_entropy(logits[0, 1:], labels[0, 1:], reduction=reduction)
        assert line["output"]["caption"] == pytest.approx(-loss.item(), rel=1e-6)


@pytest.mark.parametrize("batch_size", [1, 3, 16])
@pytest.mark.parametrize("name", ["florence2", "idefics3", "qwen2_5_vl"])
def test_an_image_is_encoded_once_for_all_its_prompts_and_tasks(checkpoint, name, batch_size):
    model, processor = load(checkpoint(name))
    encoded = encoded_media(model)
    results = evaluate(
        model, [expressions(), captions()], model_args={"processor": processor}, batch_size=batch_size
    )
    assert sum(each["computed"] for each in results["requests"].values()) == 16
    assert len(encoded) == len(SIZES)


@pytest.mark.parametrize("name", DUAL_ENCODERS)
def test_dual_encoders_prepare_text_as_in_training(checkpoint, name):
    model, processor = load(checkpoint(name), tf.AutoModel)
    length = 77 if name == "clip" else 64
    for line in lines(checkpoint(name), captions()):
        text = line["inputs"]["caption"].lower() if name == "siglip2" else line["inputs"]["caption"]
        inputs = processor(
            images=Image.open(line["inputs"]["image"]),
            text=text,
            padding="max_length",
            padding_side="right",
            max_length=length,
            truncation=True,
            return_attention_mask="siglip" not in name,
            return_tensors="pt",
        )
        output = model(**inputs)
        cosine = torch.cosine_similarity(output.image_embeds, output.text_embeds).item()
        assert line["output"]["caption"] == pytest.approx(cosine, abs=1e-5)


def test_a_long_caption_keeps_its_end_token_and_is_counted(checkpoint):
    rows = [{"image": "0.png", "caption": "? " * tokens, "foil": "? " * 75} for tokens in (75, 76, 300)]
    scored = lines(checkpoint("clip"), foil_task(rows=rows))
    assert [line["details"]["truncated"] for line in scored] == [False, True, True]
    assert [line["output"]["caption"] for line in scored] == pytest.approx(
        [scored[0]["output"]["foil"]] * 3, abs=1e-6
    )


def test_florence2_cuts_what_does_not_fit_its_positions_and_says_so(checkpoint):
    row = {"image": "0.png", "caption": LONG * 9, "foil": "cat", "expression": LONG * 9, "box": [0, 0, 9, 9]}
    assert lines(checkpoint("florence2"), foil_task(rows=[row]))[0]["details"]["truncated"]
    [line] = lines(
        checkpoint("florence2"), grounding_task(rows=[row]), gen_kwargs="num_beams=1,max_new_tokens=5000"
    )
    assert line["details"]["truncated"]


def test_a_language_models_likelihood_and_the_papers_perplexity_equal_plain_forward_passes(checkpoint):
    model, tokenizer = load(checkpoint("gpt2"), tf.AutoModelForCausalLM)
    plain, paper = (
        lines(checkpoint("gpt2"), captions(), task_args={"likelihood": each})
        for each in ("mean", "valse_paper")
    )
    for ours, as_in_paper in zip(plain, paper, strict=True):
        ids = tokenizer(ours["inputs"]["caption"], return_tensors="pt").input_ids
        started = torch.cat([torch.tensor([[tokenizer.bos_token_id]]), ids], dim=1)
        assert ours["output"]["caption"] == pytest.approx(
            -model(started, labels=started).loss.item(), abs=1e-5
        )
        prefixes = [ids[:, : 3 * (n + 1)] for n in range(math.ceil(ids.shape[1] / 3))]
        if len(prefixes) == 1:
            assert as_in_paper["output"]["caption"] < -1e300
            continue
        last_three = (
            each.masked_fill(torch.arange(each.shape[1]) < each.shape[1] - 3, -100) for each in prefixes
        )
        losses = [
            model(each, labels=labels).loss.item() for each, labels in zip(prefixes, last_three, strict=True)
        ]
        assert as_in_paper["output"]["caption"] == pytest.approx(-sum(losses) / (len(losses) - 1), abs=1e-5)


@pytest.mark.parametrize(
    "name", ["qwen2_vl", "qwen2_5_vl", "qwen3_vl", "paligemma", "kosmos2", "internvl", "florence2"]
)
def test_the_config_picks_the_box_convention(checkpoint, name):
    assert lines(checkpoint(name), expressions(), limit=1)[0]["details"]["parser"] == name


def test_qwen_reports_the_size_that_its_pixels_refer_to(checkpoint):
    from transformers.models.qwen2_vl.image_processing_qwen2_vl import smart_resize

    for budget, options in ((112 * 112, {}), (84 * 84, {"min_pixels": 56 * 56, "max_pixels": 84 * 84})):
        [line] = lines(checkpoint("qwen2_5_vl"), expressions(), limit=1, model_args=options)
        assert tuple(line["details"]["input_size"]) == smart_resize(100, 200, 28, 56 * 56, budget)[::-1]


@pytest.mark.parametrize("name", ["florence2", "llava"])
def test_sampling_depends_on_the_seed_and_not_on_the_batch(checkpoint, name):
    def sample(seed, size):
        return lines(
            checkpoint(name),
            expressions(),
            seed=seed,
            batch_size=size,
            gen_kwargs="do_sample=true,num_beams=1",
        )

    assert sample(0, 1) == sample(0, 16) != sample(1, 16)


def test_florence2_keeps_the_checkpoints_decoding_settings(checkpoint):
    def outputs(settings):
        return [line["output"] for line in lines(checkpoint("florence2"), expressions(), gen_kwargs=settings)]

    assert outputs("") == outputs("num_beams=3,no_repeat_ngram_size=3") != outputs("no_repeat_ngram_size=0")


def test_florence2_task_tokens_become_the_processors_sentences(checkpoint):
    processor = tf.AutoProcessor.from_pretrained(checkpoint("florence2"))
    prompts = [
        *FLORENCE2_WHOLE_PROMPTS,
        *(f"{token} a {{cat}} " for token in FLORENCE2_OPEN_PROMPTS),
        "Is it red?",
    ]
    assert [florence2_sentence(prompt) for prompt in prompts] == processor._construct_prompts(prompts)
    assert len(prompts) == 16
    assert (
        florence2_sentence("<OPEN_VOCABULARY_DETECTION>the <OD> sign") == "Locate the <OD> sign in the image."
    )


@pytest.mark.parametrize(
    ("prompt", "phrase"), [("<VQA>{{ expression }}", "task token '<VQA>'"), ("<OD> cats", "whole prompt")]
)
def test_a_wrong_task_token_is_refused_before_weights_load(cli, checkpoint, prompt, phrase):
    write("weightless/config.json", (checkpoint("florence2") / "config.json").read_bytes())
    cli(f"--tasks {grounding_task(prompt=prompt)} --model hf:weightless").failed_with(phrase)


def test_microsofts_florence2_ids_map_to_the_conversions_with_a_notice(caplog):
    assert resolve_name("florence-2") == "florence-community/Florence-2-base-ft"
    assert resolve_name("microsoft/Florence-2-large-ft") == "florence-community/Florence-2-large-ft"
    assert "native conversion" in caplog.text


def test_a_model_that_cannot_do_the_task_is_refused_from_its_config(cli, checkpoint):
    write("weightless/config.json", (checkpoint("clip") / "config.json").read_bytes())
    cli("--tasks valse,refcoco --model hf:weightless").failed_with(
        "refcoco_val", "can only embed and be fine-tuned"
    )
    write("weightless/config.json", json.dumps({"model_type": "bert", "architectures": ["BertModel"]}))
    cli("--tasks valse --model hf:weightless").failed_with("no adapter", "BertModel")


def test_a_gated_model_says_how_to_get_access(child, checkpoint, model_hub):
    model_hub.put_model("lab/gated", checkpoint("clip"))
    model_hub.gated["lab/gated"] = []
    child("--tasks demo --model hf:lab/gated", **model_hub.variables).failed_with("is gated", "hf auth login")


def test_a_checkpoint_that_lacks_weights_is_refused(checkpoint):
    config = Path(shutil.copytree(checkpoint("gpt2"), "deeper"), "config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"n_layer": 3}))
    with pytest.raises(UsageError, match="lacks weights"):
        evaluate("hf:deeper", captions())


def test_new_weights_at_the_same_path_or_another_dtype_reuse_nothing():
    def computed(**model_args):
        return evaluate("hf", captions(), model_args={"pretrained": "model"} | model_args)["requests"][
            "pairs"
        ]["computed"]

    build("clip", "model", seed=0)
    assert [computed(), computed(), computed(dtype="bfloat16")] == [7, 0, 7]
    build("clip", "model", seed=1)
    assert computed() == 7


def test_a_half_precision_checkpoint_runs_in_float32_on_a_cpu():
    build("clip", "half", dtype=torch.float16)
    model, processor = load("half", tf.AutoModel)
    in_float32 = evaluate(model.float(), captions(), model_args={"processor": processor})["samples"]["pairs"]
    assert lines("half", captions(), device="cpu") == in_float32


def test_a_model_in_a_training_loop_is_left_as_it_was_and_never_cached(checkpoint):
    model, processor = load(checkpoint("gpt2"), tf.AutoModelForCausalLM)
    model.train().transformer.h[0].eval()
    modes = [module.training for module in model.modules()]
    before = evaluate(model, captions(), model_args={"processor": processor})["samples"]["pairs"]
    assert before == lines(checkpoint("gpt2"), captions())
    assert [module.training for module in model.modules()] == modes
    model.lm_head.weight.data *= 2
    assert evaluate(model, captions(), model_args={"processor": processor})["samples"]["pairs"] != before


def test_a_cached_rerun_imports_no_torch(cli, child, checkpoint):
    command = f"--tasks {captions()} --model hf:{checkpoint('clip')} --device cpu"
    first = cli(command).results()
    rerun = child(command, launcher=("-X", "importtime", "-m", "vl_tasks"))
    assert rerun.results()["results"] == first["results"]
    assert not re.search(r"\| +torch$", rerun.err, re.MULTILINE)


@pytest.mark.parametrize("name", ["florence2", "llava", "paligemma"])
def test_token_probabilities_are_those_of_greedy_decoding(checkpoint, name):
    model, processor = load(checkpoint(name))
    [line] = lines(checkpoint(name), "demo_detection", limit=1, gen_kwargs="max_new_tokens=6,num_beams=1")
    make_scene("demo", 0).image.save(line["inputs"]["image"])
    output = model.generate(
        **stock_inputs(processor, line),
        max_new_tokens=6,
        num_beams=1,
        output_logits=True,
        return_dict_in_generate=True,
    )
    [expected] = model.compute_transition_scores(output.sequences, output.logits, normalize_logits=True)
    assert [value for _, value in line["details"]["token_logprobs"]] == pytest.approx(
        expected.tolist(), abs=1e-4
    )
