"""`check_model` holds a model to each feature in its `accepts`."""

import zlib

import pytest

from vl_tasks.model import Model
from vl_tasks.testing import check_model
from vl_tasks.types import LoadedImage, LoadedVideo

FEATURES = ("no_image", "several_images", "placed_images", "video", "system", "earlier_turns", "reply_start")


class Reader(Model):
    """Scores by a hash of the parts that `seen` leaves of a conversation."""

    accepts = FEATURES

    def __init__(self, seen=lambda turns: [part for turn in turns for part in turn.parts]):
        self.seen = seen

    def score(self, batch):
        contents = ([getattr(part, "key", part) for part in self.seen(item.conversation)] for item in batch)
        return [zlib.crc32(repr(content).encode()) for content in contents]


def parts(turns, but=()):
    return [part for turn in turns for part in turn.parts if not isinstance(part, but)]


def first_image_and_texts(turns):
    images = [part for part in parts(turns) if isinstance(part, LoadedImage)]
    return [*images[:1], *parts(turns, but=LoadedImage)]


def test_a_model_that_reads_every_part_conforms():
    check_model(Reader())
    check_model("random")


@pytest.mark.parametrize(
    ("feature", "seen"),
    [
        ("system", lambda turns: parts(turn for turn in turns if turn.role != "system")),
        ("reply_start", lambda turns: parts(turns[:-1] if turns[-1].role == "assistant" else turns)),
        ("earlier_turns", lambda turns: parts(turns[-1:] if len(turns) > 2 else turns)),
        ("several_images", first_image_and_texts),
        ("video", lambda turns: parts(turns, but=LoadedVideo)),
    ],
)
def test_a_part_that_is_dropped_is_named(feature, seen):
    with pytest.raises(AssertionError, match=f"accepts has '{feature}', but .* does not depend on it"):
        check_model(Reader(seen))


def test_a_model_is_held_only_to_what_it_declares():
    model = Model()
    model.generate = lambda batch: [item.prompt.upper() for item in batch]
    check_model(model)
    model.accepts = ("system",)
    with pytest.raises(AssertionError, match="accepts has 'system', but"):
        check_model(model)
