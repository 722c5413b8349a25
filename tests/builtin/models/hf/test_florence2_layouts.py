"""Florence-2 fine-tunes as they are published: in Microsoft's layout, and with task tokens of their own."""

import json
import shutil
from pathlib import Path

import pytest
import torch
import transformers as tf
from PIL import Image
from safetensors.torch import load_file, save_file

from support.files import write, write_task
from support.microsoft_layout import save_in_microsoft_layout

ROWS = [{"image": f"{n}.png", "question": f"Is it {n} <loc_{n}>?", "answers": ["a"]} for n in range(3)]
BIAS, HEAD = "language_model.final_logits_bias", "language_model.lm_head.weight"
SHARED = "language_model.model.shared.weight"


@pytest.fixture(scope="module")
def microsoft(checkpoint, tmp_path_factory):
    return save_in_microsoft_layout(checkpoint("florence2"), tmp_path_factory.mktemp("microsoft"))


@pytest.fixture
def copy(microsoft):
    return Path(shutil.copytree(microsoft, "copy"))


@pytest.fixture
def ask(cli):
    def run(folder, flags="", prompt="{{ question }}"):
        shutil.rmtree("out", ignore_errors=True)
        task = write_task("q", "vqa", ROWS, prompt=prompt, generation={"max_new_tokens": 6})
        return cli(f"--tasks {task} --model hf:{folder} {flags}")

    return run


def texts(outcome):
    return [line["output"] for line in outcome.samples("q")]


def change_weights(folder, change):
    tensors = load_file(folder / "model.safetensors")
    change(tensors)
    save_file({name: each.clone() for name, each in tensors.items()}, folder / "model.safetensors")


@pytest.mark.parametrize("flags", ["", "--model_args fast=false", "--model_args trust_remote_code=true"])
def test_microsofts_layout_answers_as_the_native_one_and_runs_no_remote_code(
    ask, checkpoint, microsoft, flags
):
    native = texts(ask(checkpoint("florence2")))
    assert texts(ask(microsoft, flags)) == native
    assert len(set(native)) > 1


def test_pickled_and_sharded_weights_load_under_any_name_of_the_tied_matrix(ask, microsoft, copy):
    tensors = load_file(copy / "model.safetensors")
    tensors[HEAD] = tensors.pop(SHARED)
    shards = {name: f"pytorch_model-{n % 2}.bin" for n, name in enumerate(tensors)}
    for shard in set(shards.values()):
        torch.save({name: each for name, each in tensors.items() if shards[name] == shard}, copy / shard)
    write(copy / "pytorch_model.bin.index.json", json.dumps({"weight_map": shards}))
    (copy / "model.safetensors").unlink()
    assert texts(ask(copy)) == texts(ask(microsoft))


def test_an_output_layer_that_training_parted_from_the_embeddings_is_kept(ask, checkpoint, copy):
    network = tf.AutoModelForImageTextToText.from_pretrained(checkpoint("florence2"))
    processor = tf.AutoProcessor.from_pretrained(checkpoint("florence2"))
    head = torch.randn(51289, network.lm_head.in_features, generator=torch.Generator().manual_seed(0))
    change_weights(copy, lambda tensors: tensors.update({HEAD: head}))
    network.lm_head.weight = torch.nn.Parameter(torch.cat([head, torch.zeros_like(head[:1])]))
    ours = texts(ask(copy))
    inputs = processor(images=Image.open("0.png"), text=ROWS[0]["question"], return_tensors="pt")
    assert ours[0] == processor.decode(network.generate(**inputs, max_new_tokens=6)[0])


@pytest.mark.parametrize(
    ("change", "phrases"),
    [
        (lambda tensors: tensors.pop("image_proj_norm.bias"), ["missing", "image_proj_norm.bias"]),
        (lambda tensors: tensors.pop(SHARED), ["missing", "shared.weight"]),
        (lambda tensors: tensors.update({"extra.weight": torch.ones(1)}), ["unused: extra.weight"]),
        (
            lambda tensors: tensors.update({"vision_tower.convs.0.proj.bias": torch.ones(3)}),
            ["vision_tower.convs.0.proj.bias is [3], not [32]"],
        ),
        (lambda tensors: tensors[BIAS].fill_(1), [BIAS, "not zero"]),
    ],
)
def test_every_tensor_is_accounted_for(ask, copy, change, phrases):
    change_weights(copy, change)
    ask(copy).failed_with(*phrases)


def test_a_fine_tune_without_a_tokenizer_can_borrow_one(ask, checkpoint, microsoft, copy):
    for path in copy.glob("tokenizer*"):
        path.unlink()
    ask(copy).failed_with("no tokenizer", "processor=NAME")
    assert texts(ask(copy, f"--model_args processor={checkpoint('florence2')}")) == texts(ask(microsoft))


def test_a_token_of_the_models_own_is_sent_as_written_once_it_is_named(ask, checkpoint):
    folder, prompt = checkpoint("florence2"), "<VQA>{{ question }}"
    ask(folder, prompt=prompt).failed_with("--model_args task_tokens=VQA")
    network = tf.AutoModelForImageTextToText.from_pretrained(folder)
    processor = tf.AutoProcessor.from_pretrained(folder)
    for row, text in zip(ROWS, texts(ask(folder, "--model_args task_tokens=VQA+TAGS", prompt)), strict=True):
        inputs = processor(
            images=Image.open(row["image"]), text=f"<VQA>{row['question']}", return_tensors="pt"
        )
        assert text == processor.decode(network.generate(**inputs, max_new_tokens=6)[0])
    ask(folder, "--model_args task_tokens=VQA", "<CAPTON>").failed_with("Did you mean '<CAPTION>'")
