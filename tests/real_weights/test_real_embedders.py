"""Released embedders against a direct forward pass or their own library."""

import os

import numpy
import pytest

from support.files import foil_task, write_task
from support.vectors import QUERIES, assert_vectors_are_direct
from vl_tasks import UsageError, evaluate, load_run

pytestmark = pytest.mark.slow


def test_a_text_encoder_scores_with_a_separate_image_model(checkpoint):
    from sentence_transformers import SentenceTransformer

    SentenceTransformer(str(checkpoint("clip"))).save("images")
    SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", truncate_dim=32).save("texts")
    task = foil_task(rows=[{"image": "a.png", "caption": "قطة", "foil": "猫"}])
    scores = evaluate("st:texts", task, model_args="image_model=images")["samples"]["pairs"][0]["output"]
    assert scores["caption"] != scores["foil"]


SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"


def test_smolvlms_vectors_are_those_of_a_direct_forward_pass(vectors_of):
    queries = [QUERIES[n] for n in (1, 2, 3, 5, 7)]
    assert_vectors_are_direct(vectors_of, SMOLVLM, queries, "unite", do_image_splitting=False)


def test_minilms_vectors_equal_those_of_sentence_transformers(vectors_of):
    from sentence_transformers import SentenceTransformer

    name, texts = "sentence-transformers/all-MiniLM-L6-v2", ["a cat", "a.png", "word " * 400]
    ours = vectors_of(f"st:{name}", [{"query_text": text} for text in texts])
    assert ours == pytest.approx(SentenceTransformer(name).encode(texts), abs=1e-5)
    rows = [{"query_text": text, "candidate_texts": ["x"], "relevant": 0} for text in texts]
    assert evaluate(f"st:{name}", write_task("t", "candidate_ranking", rows))["counts"]["t"]["truncated"] == 1
    with pytest.raises(UsageError, match="embeds no images"):
        evaluate(f"st:{name}", "demo_retrieval", limit=1)


def test_siglips_saved_embeddings_are_those_of_plain_transformers(shared):
    if not os.environ.get("VL_HARNESS_TEST_ALL"):
        pytest.skip("loads SigLIP twice; set VL_HARNESS_TEST_ALL=1")
    import torch
    from PIL import Image
    from transformers import AutoModel, AutoProcessor

    name, texts = "google/siglip-base-patch16-224", ["a red bus", "two cats"]
    photos = sorted((shared / "data/coco/val2017").glob("*.jpg"))[:2]
    rows = [{"image": str(photo), "captions": [text]} for photo, text in zip(photos, texts, strict=True)]
    evaluate(f"hf:{name}", write_task("t", "retrieval", rows), output_path="out", save_embeddings=True)
    saved = load_run("out").embeddings("t").sort_values("id")

    images = [Image.open(photo).convert("RGB") for photo in photos]
    processor = AutoProcessor.from_pretrained(name)
    inputs = processor(images=images, text=texts, padding="max_length", return_tensors="pt")
    with torch.inference_mode():
        plain = AutoModel.from_pretrained(name)(**inputs)
    for column, expected in (("image", plain.image_embeds), ("captions", plain.text_embeds)):
        vectors = numpy.stack(saved[saved["column"] == column]["vector"])
        assert vectors / numpy.linalg.norm(vectors, axis=1, keepdims=True) == pytest.approx(
            expected.numpy(), abs=1e-5
        )
