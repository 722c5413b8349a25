"""The vectors that reach a kind, and those of a direct forward pass."""

import numpy
import pytest
import torch
import transformers as tf
from PIL import Image

from support.files import image_bytes, video_bytes, write, write_task
from vl_harness_builtin.kinds.ranking.kind import CandidateRanking
from vl_tasks import Kind, evaluate
from vl_tasks._types.media import Media
from vl_tasks._types.video import Clip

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


def spy_on_vectors(monkeypatch):
    """A function that runs queries through the front door, and returns the vectors that reached the kind."""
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


def assert_vectors_are_direct(vectors_of, location, queries, preset, **options):
    model = tf.AutoModelForImageTextToText.from_pretrained(location, dtype=torch.float32)
    processor = tf.AutoProcessor.from_pretrained(location, **options)
    expected = unit(numpy.array([direct(model, processor, query, preset) for query in queries]))
    for size in (1, 8):
        ours = vectors_of(
            model, queries, model_args={"processor": processor, "embedder": preset}, batch_size=size
        )
        assert unit(ours) == pytest.approx(expected, abs=1e-5)
    assert len(numpy.unique(expected.round(4), axis=0)) == len(queries)
