"""`open_clip:` against open_clip itself."""

import json
from pathlib import Path

import pytest
import torch

from support.files import foil_task, write, write_task
from vl_tasks import evaluate


@pytest.mark.slow
def test_an_xlm_roberta_text_tower_scores_as_in_open_clip():
    import open_clip
    import transformers as tf
    from PIL import Image

    # Byte-level, so that any script has tokens, and with XLM-R's ids for the special ones.
    tokenizer = tf.AutoTokenizer.from_pretrained("facebook/bart-large-cnn")
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    tf.XLMRobertaModel(tf.XLMRobertaConfig(vocab_size=len(tokenizer), **sizes)).save_pretrained("clip")
    tokenizer.save_pretrained("clip")
    text = {"hf_model_name": "clip", "hf_tokenizer_name": "clip", "hf_pooler_type": "mean_pooler"}
    vision = {"image_size": 32, "patch_size": 16, "layers": 1, "width": 64}
    config = {"embed_dim": 8, "vision_cfg": vision, "text_cfg": text}
    network = open_clip.CustomTextCLIP(**config).eval()
    Path("clip/model.safetensors").unlink()
    torch.save(network.state_dict(), "clip/open_clip_pytorch_model.bin")
    write("clip/open_clip_config.json", json.dumps({"model_cfg": config}))

    texts = ["قطة صغيرة", "猫" * 100]
    task = foil_task(rows=[{"image": "a.png", "caption": texts[0], "foil": texts[1]}])
    results = evaluate("open_clip:local-dir:clip", task)
    pixels = open_clip.image_transform(32, is_train=False)(Image.open("a.png"))
    ids = tokenizer(texts, padding=True, truncation=True, max_length=77, return_tensors="pt").input_ids
    with torch.no_grad():
        cosines = network.encode_text(ids, normalize=True) @ network.encode_image(pixels[None], True)[0]
    output = results["samples"]["pairs"][0]["output"]
    assert [output["caption"], output["foil"]] == pytest.approx(cosines.tolist(), abs=1e-5)
    assert results["counts"]["pairs"]["truncated"] == 1


def test_open_clip_refuses_unknown_or_absent_weights_and_counts_cut_texts(cli, checkpoint):
    cli("--tasks demo --model open_clip:ViT-B-32").failed_with("ARCH/PRETRAINED")
    cli("--tasks demo --model open_clip:ViT-B32/openai").failed_with("Did you mean 'ViT-B-32'")
    cli("--tasks demo --model open_clip:ViT-B-32/opnai").failed_with("Did you mean 'openai'")
    task = write_task("t", "retrieval", [{"image": "a.png", "captions": ["cat " * 14, "cat " * 15]}])
    assert (
        cli(f"--tasks {task} --model open_clip:local-dir:{checkpoint('open_clip')}").results()["counts"]["t"][
            "truncated"
        ]
        == 1
    )


def test_open_clip_loads_a_file_and_keeps_the_activation_of_a_released_tag(checkpoint, monkeypatch):
    import open_clip

    folder = checkpoint("open_clip")
    weights = folder / "open_clip_model.safetensors"
    open_clip.add_model_config(
        write(
            "Tiny.json", json.dumps(json.loads((folder / "open_clip_config.json").read_text())["model_cfg"])
        )
    )
    monkeypatch.setitem(
        open_clip.pretrained._PRETRAINED, "Tiny", {"quick": {"file": str(weights), "quick_gelu": True}}
    )
    from_folder, from_file, from_tag = (
        evaluate(f"open_clip:{name}", "demo_foil_colour", limit=2)["samples"]
        for name in (f"local-dir:{folder}", f"Tiny/{weights}", "Tiny/quick")
    )
    assert from_folder == from_file != from_tag
