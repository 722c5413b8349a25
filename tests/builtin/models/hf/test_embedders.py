"""Chat models as embedders against a direct forward pass, and sentence-transformers against itself."""

import shutil

import numpy
import pytest
import torch
import transformers as tf
from PIL import Image

from support.files import image_bytes, video_bytes, write, write_task
from vl_harness_builtin.kinds.ranking.kind import CandidateRanking
from vl_tasks import Kind, UsageError, evaluate
from vl_tasks._types.media import Media
from vl_tasks._types.video import Clip

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
QUERIES = [
    {"query_text": "a cat"},
    {"query_text": "a much longer sentence about the cat on the left", "instruction": "Find it."},
    {"query_text": "two words", "instruction": "Find it."},
    {"query_image": "a.png"},
    {"query_image": "b.png"},
    {"query_image": "a.png", "query_text": "in red"},
    {"query_image": "b.png", "query_text": "the same, but with a blue square"},
    {"query_video": "a.mp4"},
    {"query_video": "a.mp4", "query_text": "at night"},
]


@pytest.fixture
def vectors_of(monkeypatch):
    """Runs queries through the front door, and returns the vectors that reached the kind."""
    (
        write("a.png", image_bytes(1)),
        write("b.png", image_bytes(2, (60, 130))),
        write("a.mp4", video_bytes([0, 200])),
    )
    seen, infer = [], CandidateRanking.infer

    def spying(kind: Kind, samples, asking):
        job = infer(kind, samples, asking)
        seen[:] = yield next(job)
        with pytest.raises(StopIteration) as finished:
            job.send(list(seen))
        return finished.value.value

    def run(model, queries, **arguments):
        rows = [query | {"candidate_texts": ["x"], "relevant": 0} for query in queries]
        evaluate(model, write_task("t", "candidate_ranking", rows, frames=2), no_cache=True, **arguments)
        return numpy.array([each.vector for each in seen[: len(queries)]])

    monkeypatch.setattr(CandidateRanking, "infer", spying)
    return run


def direct(model, processor, query, preset):
    medium = "video" if "query_video" in query else "image" if "query_image" in query else None
    words = " ".join(query[key] for key in ("instruction", "query_text") if key in query)
    media, slots = {}, [medium] if medium else []
    if medium == "image":
        media = {"images": [Image.open(query["query_image"])]}
    elif medium == "video":
        frames = Clip(Media("a", write("a.mp4", video_bytes([0, 200]))), 2).load()
        is_native = hasattr(processor, "video_processor")
        media, slots = (
            ({"videos": [frames], "do_sample_frames": False}, slots)
            if is_native
            else ({"images": frames}, ["image"] * 2)
        )
    if preset == "unite":
        subject = " and ".join(["sentence"] * ("query_text" in query) + [medium] * bool(medium))
        content = [
            *({"type": slot} for slot in slots),
            {"type": "text", "text": f"{words}\nSummary above {subject} in one word:"},
        ]
        text = (
            processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
            + "<|endoftext|>"
        )
    else:
        text = f"<|{medium}_pad|> {words}" if medium else words
    with torch.no_grad():
        return (
            model(**processor(text=[text], return_tensors="pt", **media), output_hidden_states=True)
            .hidden_states[-1][0, -1]
            .numpy()
        )


def unit(vectors):
    return vectors / numpy.linalg.norm(vectors, axis=1, keepdims=True)


@pytest.mark.parametrize(
    ("name", "preset"),
    [("qwen2_vl", "unite"), ("qwen2_vl", "vlm2vec"), pytest.param(SMOLVLM, "unite", marks=pytest.mark.slow)],
)
def test_the_vectors_are_those_of_a_direct_forward_pass(vectors_of, checkpoint, name, preset):
    location = name if name == SMOLVLM else checkpoint(name)
    model = tf.AutoModelForImageTextToText.from_pretrained(location, dtype=torch.float32)
    options = {"do_image_splitting": False} if name == SMOLVLM else {}
    processor = tf.AutoProcessor.from_pretrained(location, **options)
    queries = [QUERIES[n] for n in (1, 2, 3, 5, 7)] if name == SMOLVLM else QUERIES
    expected = unit(numpy.array([direct(model, processor, query, preset) for query in queries]))
    for size in (1, 8):
        ours = vectors_of(
            model, queries, model_args={"processor": processor, "embedder": preset}, batch_size=size
        )
        assert unit(ours) == pytest.approx(expected, abs=1e-5)
    assert len(numpy.unique(expected.round(4), axis=0)) == len(queries)


def test_a_template_of_ones_own_and_unites_checkpoints_name_themselves(cli, checkpoint):
    command = f"--tasks demo_retrieval --limit 3 --model hf:{checkpoint('qwen2_vl')} --model_args"
    own = cli(command, "embedder={{ text }}, in a word:").results()["model"]["settings"]
    assert own["embedder"]["template"] == "{{ text }}, in a word:"
    cli(command, "embedder=unit").failed_with("Did you mean 'unite'")
    cli(command, "embedder={{ txt }}").failed_with("'txt' is undefined")
    config = shutil.copytree(checkpoint("qwen2_vl"), "copy") + "/config.json"
    write(
        config,
        (checkpoint("qwen2_vl") / "config.json")
        .read_text()
        .replace("Qwen2VLForConditionalGeneration", "UniteQwen2VL"),
    )
    settings = cli("--tasks demo_retrieval --limit 2 --model hf:copy --output_path u").results("u")["model"][
        "settings"
    ]
    assert (settings["family"], settings["min_pixels"]) == ("embedder", 256 * 28 * 28)


@pytest.mark.slow
def test_sentence_transformers_on_real_weights(vectors_of):
    from sentence_transformers import SentenceTransformer

    name, texts = "sentence-transformers/all-MiniLM-L6-v2", ["a cat", "a.png", "word " * 400]
    ours = vectors_of(f"st:{name}", [{"query_text": text} for text in texts])
    assert ours == pytest.approx(SentenceTransformer(name).encode(texts), abs=1e-5)
    rows = [{"query_text": text, "candidate_texts": ["x"], "relevant": 0} for text in texts]
    assert evaluate(f"st:{name}", write_task("t", "candidate_ranking", rows))["counts"]["t"]["truncated"] == 1
    with pytest.raises(UsageError, match="embeds no images"):
        evaluate(f"st:{name}", "demo_retrieval", limit=1)


def test_sentence_transformers_clip_equals_the_same_weights_through_hf(vectors_of, checkpoint):
    from sentence_transformers import SentenceTransformer

    SentenceTransformer(str(checkpoint("clip"))).save("wrapped")
    queries = [*QUERIES, {"query_text": "a.png"}]
    assert vectors_of("st:wrapped", queries) == pytest.approx(
        vectors_of(f"hf:{checkpoint('clip')}", queries), abs=1e-5
    )
