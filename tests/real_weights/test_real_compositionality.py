"""SugarCrepe on the real photos. With VL_HARNESS_TEST_ALL only, since it takes minutes."""

import gzip
import json
import os

import pytest

from vl_tasks import evaluate

pytestmark = pytest.mark.skipif(
    not os.environ.get("VL_HARNESS_TEST_ALL"), reason="needs VL_HARNESS_TEST_ALL=1"
)
SIGLIP = "google/siglip-base-patch16-224"
SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"


def test_siglip_gets_the_counts_of_plain_transformers(shared):
    expected = {
        "sugarcrepe_swap_att": (10, 18),
        "sugarcrepe_swap_obj": (8, 11),
        "sugarcrepe_replace_att": (37, 46),
    }
    results = evaluate(f"hf:{SIGLIP}", list(expected), data_dir=shared / "data", skip_missing=True)
    counts = {
        name: (sum(line["scores"]["pairwise_accuracy"] for line in lines), len(lines))
        for name, lines in results["samples"].items()
    }
    assert counts == expected


def test_siglip_wins_the_rows_of_sugarcrepe_pp_that_it_wins_with_plain_transformers(shared):
    import torch
    from PIL import Image
    from transformers import AutoModel, AutoProcessor

    tasks = "sugarcrepe_pp_swap_obj", "sugarcrepe_pp_text_swap_obj"
    results = evaluate(f"hf:{SIGLIP}", list(tasks), data_dir=shared / "data", skip_missing=True, limit=6)
    network, processor = AutoModel.from_pretrained(SIGLIP), AutoProcessor.from_pretrained(SIGLIP)
    rows = json.loads(gzip.decompress((shared / "data/sugarcrepe_pp/swap_obj.json.gz").read_bytes()))

    @torch.no_grad()
    def vectors(line, image):
        [row] = (each for each in rows if each["id"] == line["id"])
        texts = [row[name] for name in ("caption", "caption2", "negative_caption")]
        inputs = processor(text=texts, padding="max_length", max_length=64, return_tensors="pt")
        found = [network.get_text_features(**inputs).pooler_output]
        if image:
            photo = Image.open(shared / "data/coco/val2017" / row["filename"]).convert("RGB")
            found.append(
                network.get_image_features(**processor(images=photo, return_tensors="pt")).pooler_output
            )
        return torch.nn.functional.normalize(torch.cat(found))

    with_images, without = (results["samples"][name] for name in tasks)
    assert len(with_images) == len(without) == 6
    for line in with_images:
        *texts, photo = vectors(line, image=True)
        first, second, foil = (float(text @ photo) for text in texts)
        assert line["output"]["captions"] == pytest.approx([first, second], abs=1e-5)
        assert line["scores"]["accuracy"] == (first > foil and second > foil)
    for line in without:
        first, second, foil = vectors(line, image=False)
        assert line["output"]["caption_paraphrase"] == pytest.approx(float(first @ second), abs=1e-5)
        assert line["scores"]["accuracy"] == bool(first @ second > max(first @ foil, second @ foil) + 1e-6)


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
    gaps = []
    for line in results["samples"]["sugarcrepe_swap_att"]:
        image = Image.open(shared / "data/coco/val2017" / line["inputs"]["image"]).convert("RGB")
        for side in ("caption", "foil"):
            question = f'Does this figure show "{line["inputs"][side]}"? Please answer Yes or No.'
            turns = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": question}]}]
            prompt = processor.apply_chat_template(turns, add_generation_prompt=True)
            with torch.no_grad():
                logits = network(**processor(text=[prompt], images=[image], return_tensors="pt")).logits
            gaps.append(abs(line["output"][side] - logits[0, -1].softmax(-1)[yes].item()))
    print(f"The greatest difference is {max(gaps):.1e}")
    assert len(gaps) == 4
    assert max(gaps) <= 1e-5
