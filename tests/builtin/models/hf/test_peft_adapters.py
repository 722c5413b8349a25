"""Adapters as peft saves them, against peft's own merged model; and quantised checkpoints."""

import json
import shutil
from pathlib import Path

import peft
import pytest
import torch
import transformers as tf
from safetensors.torch import load_file, save_file

from support.adapters import outputs, save_adapter
from support.files import foil_task, write
from support.microsoft_layout import microsoft_modules, save_in_microsoft_layout
from vl_tasks import UsageError, evaluate

WEIGHTS = "adapter/adapter_model.safetensors"


def scores(model, **model_args):
    return [each[side] for each in outputs(model, **model_args) for side in ("caption", "foil")]


def edit_json(path, **changes):
    write(path, json.dumps(json.loads(Path(path).read_bytes()) | changes))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("florence2", {}),
        ("florence2", {"use_dora": True, "modules_to_save": ["image_proj_norm"]}),
        ("clip", {}),
        ("qwen2_5_vl", {"target_modules": "all-linear"}),
        ("gpt2", {"target_modules": ["c_attn"], "fan_in_fan_out": True}),
        ("blip", {"target_modules": "all-linear"}),
    ],
)
def test_an_adapter_scores_as_its_merged_model(checkpoint, name, options):
    save_adapter(checkpoint(name), **options)
    assert (
        scores("adapter")
        == scores(checkpoint(name), peft="adapter")
        == pytest.approx(scores("merged"), abs=1e-6)
    )
    assert scores("adapter") != pytest.approx(scores(checkpoint(name)), abs=1e-3)


def test_a_detectors_adapter_detects_as_its_merged_model(checkpoint):
    save_adapter(checkpoint("detr"))
    task = "demo_detection"
    assert outputs("adapter", task) == outputs("merged", task) != outputs(checkpoint("detr"), task)


def test_an_adapter_on_the_output_layer_leaves_the_tied_embeddings_alone(checkpoint):
    torch.manual_seed(0)
    config = peft.LoraConfig(target_modules=["lm_head"], init_lora_weights=False)
    wrapped = peft.get_peft_model(tf.AutoModelForCausalLM.from_pretrained(checkpoint("gpt2")), config).eval()
    wrapped.save_pretrained("adapter")
    tokenizer = tf.AutoTokenizer.from_pretrained(checkpoint("gpt2"))
    ids = torch.tensor([[tokenizer.bos_token_id, *tokenizer("caption 0").input_ids]])
    assert scores("adapter")[0] == pytest.approx(-wrapped(ids, labels=ids).loss.item(), abs=1e-5)


def test_an_adapter_that_was_trained_in_microsofts_layout_scores_as_its_merged_model(checkpoint):
    native = checkpoint("florence2")
    save_adapter(native, target_modules=["q_proj", "qkv", "fc2"])
    network = tf.AutoModelForImageTextToText.from_pretrained(native)
    native_names = {module: name for name, module in network.named_modules()}
    theirs = {native_names[module]: name for name, module in microsoft_modules(network).items()}
    tensors = {}
    for key, tensor in load_file(WEIGHTS).items():
        [start] = (name for name in theirs if f".{name}." in key)
        tensors[key.replace(f".{start}.", f".{theirs[start]}.", 1)] = tensor
    save_file(tensors, WEIGHTS)
    base = save_in_microsoft_layout(native, Path("microsoft").absolute())
    edit_json("adapter/adapter_config.json", base_model_name_or_path=str(base), task_type="CAUSAL_LM")
    expected = pytest.approx(scores("merged"), abs=1e-4)  # Microsoft's softmax lacks the image token
    assert scores("adapter") == expected
    assert scores(native, peft="adapter") == expected


def test_the_fingerprint_covers_the_adapter_and_its_base(checkpoint):
    def computed():
        return evaluate("hf:adapter", foil_task())["requests"]["pairs"]["computed"]

    base = shutil.copytree(checkpoint("clip"), Path("base").absolute())
    save_adapter(base)
    assert [computed(), computed()] == [9, 0]
    save_adapter(base, seed=1)
    assert computed() == 9
    shutil.copy("merged/model.safetensors", base)
    assert computed() == 9


def test_the_adapters_own_processor_files_win_over_the_bases(checkpoint):
    save_adapter(checkpoint("clip"))
    before = scores("adapter")
    images = tf.AutoImageProcessor.from_pretrained(checkpoint("clip"), image_mean=[0.1] * 3)
    images.save_pretrained("adapter")
    tf.CLIPProcessor(images, tf.AutoTokenizer.from_pretrained("merged")).save_pretrained("merged")
    assert scores("adapter") == pytest.approx(scores("merged"), abs=1e-6)
    assert scores("adapter") != before
    tokenizer = tf.AutoTokenizer.from_pretrained("merged")
    tokenizer.truncation_side = "left"
    tokenizer.save_pretrained("adapter")
    assert scores("adapter") == pytest.approx(scores("merged"), abs=1e-6)


def test_an_adapter_and_its_base_load_from_the_hub_and_both_revisions_are_recorded(
    child, checkpoint, model_hub
):
    save_adapter(checkpoint("clip"))
    edit_json("adapter/adapter_config.json", base_model_name_or_path="lab/base")
    model_hub.put_model("lab/base", checkpoint("clip"), commit="1" * 40)
    model_hub.put_model("lab/tuned", Path("adapter"), commit="2" * 40)
    command = f"--tasks {foil_task()} --model hf:lab/tuned"
    outcome = child(command, **model_hub.variables)
    ours = [line["output"]["caption"] for line in outcome.samples("pairs")]
    assert ours == pytest.approx(scores("merged")[::2], abs=1e-6)
    settings = outcome.results()["model"]["settings"]
    assert (settings["revision"], settings["peft"]["revision"]) == ("1" * 40, "2" * 40)


@pytest.mark.parametrize(
    ("change", "phrase"),
    [
        (lambda tensors: tensors.popitem(), "it lacks"),
        (
            lambda tensors: tensors.update({"base_model.model.gone.lora_A.weight": torch.ones(1)}),
            "nothing takes",
        ),
        (lambda tensors: tensors.update({min(tensors): torch.ones(4, 7)}), "size mismatch"),
    ],
)
def test_an_adapter_that_does_not_fit_is_refused(checkpoint, change, phrase):
    save_adapter(checkpoint("clip"))
    tensors = load_file(WEIGHTS)
    change(tensors)
    save_file({name: each.clone() for name, each in tensors.items()}, WEIGHTS)
    with pytest.raises(UsageError, match=f"does not fit its base model.*{phrase}"):
        scores("adapter")


def test_an_adapter_whose_base_is_gone_or_that_tunes_the_prompt_is_refused(cli, checkpoint):
    save_adapter(checkpoint("gpt2"), peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2))
    cli(f"--tasks {foil_task()} --model hf:adapter").failed_with("PROMPT_TUNING", "acts on the prompt")
    edit_json("adapter/adapter_config.json", base_model_name_or_path="/cluster/runs/base")
    cli(f"--tasks {foil_task()} --model hf:adapter").failed_with("/cluster/runs/base", "peft=adapter")


def test_an_fp8_checkpoint_loads_as_transformers_loads_it(checkpoint):
    """The settings are those of Qwen/Qwen3-VL-4B-Thinking-FP8, with smaller blocks."""
    folder = Path(shutil.copytree(checkpoint("qwen3_vl"), "fp8"))
    tensors = load_file(folder / "model.safetensors")
    for name in [
        name for name in tensors if "language_model.layers" in name and name.endswith("proj.weight")
    ]:
        blocks = tensors[name].unflatten(1, (-1, 16)).unflatten(0, (-1, 16))
        scales = blocks.abs().amax((1, 3), keepdim=True) / 448
        tensors[name] = (blocks / scales).reshape(tensors[name].shape).to(torch.float8_e4m3fn)
        tensors[f"{name}_scale_inv"] = scales[:, 0, :, 0].contiguous()
    save_file({name: each.clone() for name, each in tensors.items()}, folder / "model.safetensors")
    settings = {
        "quant_method": "fp8",
        "fmt": "e4m3",
        "activation_scheme": "dynamic",
        "weight_block_size": [16, 16],
    }
    edit_json(folder / "config.json", quantization_config=settings, torch_dtype="bfloat16")

    results = evaluate(f"hf:{folder}", foil_task(), batch_size=1, model_args={"fast": False})
    network = tf.AutoModelForImageTextToText.from_pretrained(folder)
    options = {"processor": tf.AutoProcessor.from_pretrained(folder), "fast": False}
    assert network.dtype == torch.bfloat16
    assert results["samples"] == evaluate(network, foil_task(), model_args=options)["samples"]
    assert scores(folder) == pytest.approx(scores(checkpoint("qwen3_vl")), abs=0.2)


@pytest.mark.parametrize(
    ("settings", "phrase"),
    [
        ({"quant_method": "awq", "bits": 4, "group_size": 128, "version": "gemm"}, "pip install gptqmodel"),
        ({"quant_method": "bitsandbytes", "load_in_4bit": True}, "pip install bitsandbytes"),
        ({"quant_method": "exl2", "bits": 4}, "does not know (quant_method: exl2)"),
        ({"group_size": 64, "bits": 4}, "does not know"),
    ],
)
def test_a_missing_back_end_is_named(cli, checkpoint, settings, phrase):
    folder = Path(shutil.copytree(checkpoint("qwen2_5_vl"), "quantised"))
    edit_json(folder / "config.json", quantization_config=settings)
    cli(f"--tasks {foil_task()} --model hf:{folder}").failed_with(phrase)
