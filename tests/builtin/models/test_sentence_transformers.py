"""`st:` against the same weights through `hf:`."""

import pytest

from support.vectors import QUERIES


def test_sentence_transformers_clip_equals_the_same_weights_through_hf(vectors_of, checkpoint):
    from sentence_transformers import SentenceTransformer

    SentenceTransformer(str(checkpoint("clip"))).save("wrapped")
    queries = [*QUERIES, {"query_text": "a.png"}]
    assert vectors_of("st:wrapped", queries) == pytest.approx(
        vectors_of(f"hf:{checkpoint('clip')}", queries), abs=1e-5
    )
