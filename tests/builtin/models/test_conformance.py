"""`vl_tasks.testing` passes every built-in model, and catches the faults that it is there for."""

import random

import pytest

from support.checkpoints import CHAT_MODELS, DUAL_ENCODERS
from vl_tasks import Model
from vl_tasks.testing import check_model

SPECIALISTS = ["detr", "owlv2", "grounding_dino", "segformer", "mask2former"]


@pytest.mark.parametrize("name", ["florence2", "gpt2", "blip", *DUAL_ENCODERS, *CHAT_MODELS, *SPECIALISTS])
def test_each_transformers_family_conforms(checkpoint, name):
    check_model(f"hf:{checkpoint(name)}")


@pytest.mark.parametrize("name", ["microsoft/xclip-base-patch32", "BAAI/AltCLIP"])
def test_released_encoders_conform(released, name):
    check_model(f"hf:{released(name)}")


def test_the_other_built_in_models_conform(checkpoint):
    check_model("random")
    check_model(f"hf:{checkpoint('qwen2_vl')}", {"embedder": "unite"})
    check_model(f"open_clip:local-dir:{checkpoint('open_clip')}")
    check_model(f"st:{checkpoint('clip')}")


@pytest.mark.parametrize(
    ("protocol", "answer", "message"),
    [
        ("generate", lambda batch: ["a"], "one answer for each input"),
        ("generate", lambda batch: [None] * len(batch), "expected text"),
        ("generate", lambda batch: [str(random.random()) for _ in batch], "asked again"),
        ("generate", lambda batch: sorted(item.prompt for item in batch), "another order"),
        ("score", lambda batch: [max(len(item.text) for item in batch)] * len(batch), "alone in its batch"),
        ("score", lambda batch: [1 / (item.image.width - 1) for item in batch], "1 x 1"),
        (
            "score",
            lambda batch: [item.image.paste(0, (0, 0, 9, 9)) or 0 for item in batch],
            "changes its images",
        ),
        ("embed", lambda batch: [[float("nan")]] * len(batch), "NaN"),
        ("embed", lambda batch: [[1] * (2 if item.text else 3) for item in batch], "different lengths"),
    ],
)
def test_a_fault_is_named(protocol, answer, message):
    model = Model()
    setattr(model, protocol, answer)
    with pytest.raises(AssertionError, match=message):
        check_model(model)
