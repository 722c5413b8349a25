"""Models that take less than a chat model does: images alone, clips of one length, or fixed answers."""

import json
import shutil
from pathlib import Path

import peft
import pytest
import torch
import transformers as tf
from PIL import Image

from support.files import foil_task, image_bytes, video_bytes, write, write_task
from support.plain import assert_equals_transformers
from vl_harness_builtin.models.hf.factory import from_checkpoint
from vl_tasks import evaluate
from vl_tasks.testing import check_model

SIZES = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}


@pytest.fixture(scope="module")
def vit(tmp_path_factory):
    """google/vit-base-patch16-224, shrunk: a classifier, whose weights have no pooler."""
    name, folder = "google/vit-base-patch16-224", tmp_path_factory.mktemp("vit")
    torch.manual_seed(0)
    config = tf.AutoConfig.from_pretrained(name, **SIZES, initializer_range=0.2)
    tf.ViTForImageClassification(config).save_pretrained(folder)
    tf.AutoImageProcessor.from_pretrained(name).save_pretrained(folder)
    return folder


def image_search():
    names = [str(write(f"{n}.png", image_bytes(n))) for n in range(6)]
    rows = [{"query_image": names[0], "candidate_images": names[1:], "relevant": [n]} for n in range(5)]
    return write_task("search", "candidate_ranking", rows)


def ranks(model, **options):
    return [
        line["output"]["ranks"][0][0]
        for line in evaluate(model, image_search(), **options)["samples"]["search"]
    ]


def ranks_by_class_token(encoder, folder):
    images = [Image.open(f"{n}.png") for n in range(6)]
    vectors = encoder(**tf.AutoImageProcessor.from_pretrained(folder)(images, return_tensors="pt"))[0][:, 0]
    cosines = torch.cosine_similarity(vectors[:1], vectors[1:])
    return [int((cosines >= each).sum()) for each in cosines]


def test_a_vision_encoder_searches_images_by_its_class_token(vit):
    network = tf.ViTForImageClassification.from_pretrained(vit)
    in_memory = ranks(network, model_args={"processor": tf.AutoImageProcessor.from_pretrained(vit)})
    assert ranks(f"hf:{vit}") == in_memory == ranks_by_class_token(network.vit, vit)
    check_model(f"hf:{vit}")


def test_an_adapter_that_was_trained_with_a_classifier_on_top_ranks_as_its_merged_encoder(vit):
    torch.manual_seed(0)
    config = peft.LoraConfig(
        target_modules="all-linear", modules_to_save=["classifier"], init_lora_weights=False, lora_alpha=64
    )
    wrapped = peft.get_peft_model(tf.ViTForImageClassification.from_pretrained(vit), config)
    wrapped.save_pretrained("adapter")
    assert (
        ranks("hf:adapter") == ranks_by_class_token(wrapped.merge_and_unload().vit, vit) != ranks(f"hf:{vit}")
    )


def without_weights(folder):
    return shutil.copytree(folder, "weightless", ignore=shutil.ignore_patterns("model*"))


@pytest.mark.parametrize(
    "task", ["valse", "coco_retrieval_val2017", "imagenet", "flickr8k_expert", "words.yaml"]
)
def test_a_vision_encoder_is_refused_text_before_its_weights_load(cli, vit, task):
    write("0.png", image_bytes())
    write_task(
        "words",
        "candidate_ranking",
        [{"query_text": "a cat", "candidate_images": ["0.png"], "relevant": [0]}],
    )
    cli(f"--tasks {task} --model hf:{without_weights(vit)}").failed_with("no text")


def test_blips_matching_head_equals_transformers(cli, checkpoint):
    assert_equals_transformers(cli, checkpoint("blip"))


def test_a_matcher_cuts_a_long_text_and_says_so(released):
    rows = [{"image": "0.png", "caption": "cat " * words, "foil": "cat " * 38} for words in (38, 39, 200)]
    lines = evaluate(f"hf:{released('dandelin/vilt-b32-finetuned-coco')}", foil_task(rows=rows))["samples"][
        "pairs"
    ]
    assert [line["details"]["truncated"] for line in lines] == [False, True, True]
    assert [line["output"]["caption"] for line in lines] == pytest.approx(
        [lines[0]["output"]["foil"]] * 3, abs=1e-5
    )


def test_a_text_longer_than_robertas_positions_is_cut(released):
    rows = [{"image": "0.png", "caption": "cat " * 600, "foil": "cat"}]
    [line] = evaluate(f"hf:{released('koclip/koclip-base-pt')}", foil_task(rows=rows))["samples"]["pairs"]
    assert line["details"]["truncated"]


def test_a_classifier_of_answers_is_refused_other_generating_tasks(cli, released):
    folder = without_weights(released("dandelin/vilt-b32-finetuned-vqa"))
    cli(f"--tasks demo_caption --model hf:{folder}").failed_with("only do tasks of the kind vqa")


def test_xclip_is_refused_clips_of_another_length(cli, released):
    rows = [{"video": str(write("a.mp4", video_bytes(range(20)))), "captions": "it"}]
    folder = without_weights(released("microsoft/xclip-base-patch32"))
    cli(f"--tasks {write_task('t', 'retrieval', rows, frames=16)} --model hf:{folder}").failed_with(
        "frames=8"
    )


def test_oneformer_is_told_that_instances_are_wanted(released):
    folder = released("shi-labs/oneformer_ade20k_swin_tiny")
    row = {"image": "0.png", "categories": ["car"], "objects": []}
    [line] = evaluate(f"hf:{folder}", write_task("t", "detection", [row], iou_type="segm"))["samples"]["t"]
    images = tf.OneFormerImageProcessor.from_pretrained(folder, class_info_file=None)
    processor = tf.OneFormerProcessor(images, tf.AutoTokenizer.from_pretrained(folder))
    network = tf.OneFormerForUniversalSegmentation.from_pretrained(folder)
    with torch.no_grad():
        outputs = network(**processor(Image.open("0.png"), ["instance"], return_tensors="pt"))
    [found] = tf.Mask2FormerImageProcessor().post_process_instance_segmentation(
        outputs, 0.0, target_sizes=[(100, 200)]
    )
    expected = [(network.config.id2label[each["label_id"]], each["score"]) for each in found["segments_info"]]
    assert [(each["label"], each["score"]) for each in line["output"]] == expected != []


def test_oneformer_takes_no_float64_to_mps(released, monkeypatch):
    folder, moved = released("shi-labs/oneformer_ade20k_swin_tiny"), {}

    def note_dtypes(network, device):
        moved[device] = {each.dtype for each in network.state_dict().values()}
        return network

    monkeypatch.setattr(tf.OneFormerForUniversalSegmentation, "to", note_dtypes)
    for device in ("cpu", "mps"):
        from_checkpoint(str(folder), device=device).load(device)
    assert moved["cpu"] - moved["mps"] == {torch.float64}


def test_a_template_that_opens_the_reasoning_is_noticed(cli, released):
    task = write_task("q", "vqa", [{"image": "0.png", "question": "Why?", "answers": ["a"]}])
    outcome = cli(
        f"--tasks {task} --gen_kwargs max_new_tokens=4 --model hf:{released('Qwen/Qwen3-VL-4B-Thinking')}"
    )
    assert outcome.results()["counts"]["q"]["cut_off_in_reasoning"] == 1


def test_weights_of_another_shape_than_the_config_says_are_refused(cli, checkpoint):
    config = Path(shutil.copytree(checkpoint("clip"), "wider"), "config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"projection_dim": 48}))
    cli(f"--tasks {foil_task()} --model hf:wider").failed_with(
        "text_projection.weight is [32, 32], not [48, 32]"
    )
