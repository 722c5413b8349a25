"""SugarCrepe on the real photos. With VL_HARNESS_TEST_ALL only, since it takes about a minute."""

import os

import pytest

from vl_tasks import evaluate

pytestmark = pytest.mark.skipif(
    not os.environ.get("VL_HARNESS_TEST_ALL"), reason="needs VL_HARNESS_TEST_ALL=1"
)
SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"


def test_siglip_gets_the_counts_of_plain_transformers(shared):
    expected = {
        "sugarcrepe_swap_att": (10, 18),
        "sugarcrepe_swap_obj": (8, 11),
        "sugarcrepe_replace_att": (37, 46),
    }
    results = evaluate(
        "hf:google/siglip-base-patch16-224", list(expected), data_dir=shared / "data", skip_missing=True
    )
    counts = {
        name: (sum(line["scores"]["pairwise_accuracy"] for line in lines), len(lines))
        for name, lines in results["samples"].items()
    }
    assert counts == expected


def test_smolvlms_probability_of_yes_is_that_of_a_direct_forward_pass(shared):
    import torch
    from PIL import Image
    from transformers import AutoModelForImageTextToText, AutoProcessor

    results = evaluate(
        f"hf:{SMOLVLM}",
        "sugarcrepe_swap_att",
        model_args="do_image_splitting=false",
        task_args="score_by=vqascore",
        data_dir=shared / "data",
        skip_missing=True,
        limit=2,
    )
    network = AutoModelForImageTextToText.from_pretrained(SMOLVLM, dtype=torch.float32)
    processor = AutoProcessor.from_pretrained(SMOLVLM, do_image_splitting=False)
    [yes] = processor.tokenizer(
        " Yes", add_special_tokens=False
    ).input_ids  # the template writes "Assistant: Yes"
    for line in results["samples"]["sugarcrepe_swap_att"]:
        image = Image.open(shared / "data/coco/val2017" / line["inputs"]["image"]).convert("RGB")
        for side in ("caption", "foil"):
            question = f'Does this figure show "{line["inputs"][side]}"? Please answer Yes or No.'
            turns = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": question}]}]
            prompt = processor.apply_chat_template(turns, add_generation_prompt=True)
            with torch.no_grad():
                logits = network(**processor(text=[prompt], images=[image], return_tensors="pt")).logits
            assert line["output"][side] == pytest.approx(logits[0, -1].softmax(-1)[yes].item(), abs=1e-5)
