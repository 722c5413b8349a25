"""What a model of ours is given for another harness's question."""

import pytest
from PIL import Image

from vl_tasks import UsageError
from vl_tasks.hosting import HostedModel, HostQuestion

SOURCE = """
from vl_tasks import Model

class Plain(Model):
    def generate(self, batch):
        return [" | ".join(p if isinstance(p, str) else str(p.image.width) for p in parts(item)) for item in batch]

class Chat(Plain):
    accepts = ("no_image", "several_images", "placed_images")

def parts(item):
    [turn] = item.conversation
    return turn.parts
"""


@pytest.fixture(autouse=True)
def _models(install):
    install("echoes", {"vl_harness.models": {"plain": "echoes:Plain", "chat": "echoes:Chat"}}, SOURCE)


def answer(model, text, widths, marker=None):
    question = HostQuestion(
        "quiz: doc 4", text, lambda: [Image.new("RGB", (width, 5)) for width in widths], image_marker=marker
    )
    return HostedModel(model).generate([question], [{}])[0]


@pytest.mark.parametrize(
    ("text", "widths", "marker", "parts"),
    [
        ("Why?", [], None, "Why?"),
        ("Same?", [7, 9], None, "7 | 9 | Same?"),
        ("Is<image>like<image>?", [7, 9], "<image>", "Is | 7 | like | 9 | ?"),
        ("Like<image>?", [7, 9], "<image>", "7 | Like | 9 | ?"),
        ("Is<image>red?", [7], "<image>", "7 | Isred?"),
    ],
)
def test_any_number_of_images_reaches_a_model_that_accepts_it(text, widths, marker, parts):
    assert answer("chat", text, widths, marker) == parts


@pytest.mark.parametrize(("widths", "lacking"), [([], "without an image"), ([7, 9], "several images")])
def test_another_model_takes_exactly_one_image(widths, lacking):
    assert answer("plain", "Why?", [7]) == "7 | Why?"
    with pytest.raises(UsageError, match=f"does not take .*{lacking}"):
        answer("plain", "Why?", widths)
