"""The inputs that `check_model` asks with, in batches as the engine makes them."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

from PIL import Image

from vl_tasks._base.files import hash_value
from vl_tasks._engine.acceptance import accepts
from vl_tasks._interfaces.model import Model
from vl_tasks._types.messages import LoadedImage, LoadedVideo, Message
from vl_tasks._types.requests import Input, LoadedTurn

Size = tuple[int, int]

_SIZES = [(64, 48), (48, 64), (64, 48), (160, 90)]
_TEXTS = [
    "a cat",
    "two small dogs run across a wide green field while " * 4 + "it rains",
    "a café sign",
    "Which colour is it?",
]
_QUESTION = _TEXTS[3]

FEATURES_OF_IMAGES = ("several_images", "placed_images", "video")


def picture(model: Model, size: Size, seed: int = 0) -> LoadedImage:
    """An image of random tiles."""
    coarse = Image.frombytes("RGB", (4, 4), random.Random(repr((size, seed))).randbytes(48))
    image = coarse.resize(size, Image.Resampling.NEAREST)
    return LoadedImage(image, key=hash_value([size, seed]), preprocessed=model.preprocess_ahead(image))


def with_image(item: Input, image: LoadedImage) -> Input:
    """The same input about this image."""
    return replace(item, image=image.image, image_key=image.key, preprocessed=image.preprocessed)


def plain_batches(model: Model, protocol: str) -> dict[str, list[Input]]:
    """Batches by what they hold. Their texts are of unequal length, and two items share an image."""
    pictures = {size: picture(model, size) for size in _SIZES if model.uses_images}

    def with_images(items: Sequence[Input]) -> list[Input]:
        if not model.uses_images:
            return list(items)
        return [with_image(item, pictures[size]) for item, size in zip(items, _SIZES, strict=True)]

    texts, images = [Input(text=text) for text in _TEXTS], with_images([Input()] * len(_SIZES))
    if protocol == "generate":
        return {"images and prompts": with_images([Input(prompt=text) for text in _TEXTS])}
    if protocol == "score":
        return {"images and texts": with_images(texts)}
    if protocol == "translate":
        return {"texts": texts}
    if protocol != "embed":
        return {"images": images}
    batches = {"texts": texts, "images": images} if model.takes_text else {"images": images}
    clips = [_video(model, seed) for seed in range(len(_TEXTS))]
    optional = {
        "video": [Input(video=clip.frames, image_key=clip.key) for clip in clips],
        "mix": with_images(texts),
        "instruction": [replace(item, prompt=each) for item, each in zip(texts, _TEXTS[::-1], strict=True)],
    }
    return batches | {name: optional[name] for name in model.embeds}


def conversation_batches(model: Model) -> Iterator[tuple[str, list[Input]]]:
    """A batch for each feature that the model accepts. Its items differ only in what that feature adds."""
    own = [picture(model, _SIZES[0], seed=9)] if model.uses_images else []
    question = _user(*own, _QUESTION)
    texts = _TEXTS[:3]
    conversations: dict[str, list[list[LoadedTurn]]] = {
        "system": [[Message("system", (text,)), question] for text in texts],
        "reply_start": [[question, Message("assistant", (text,))] for text in texts],
    }
    # An example either has an image too, or has none. Each is a feature of its own.
    example_has_image = model.uses_images and accepts(model, "several_images")
    if example_has_image or accepts(model, "no_image") or not model.uses_images:
        example = _user(picture(model, _SIZES[1]), _QUESTION) if example_has_image else _user(_QUESTION)
        conversations["earlier_turns"] = [
            [example, Message("assistant", (text,)), question] for text in texts
        ]
    if model.uses_images:
        others = [picture(model, size, seed) for seed, size in enumerate(_SIZES[:3])]
        conversations |= {
            "no_image": [[_user(text)] for text in texts],
            "several_images": [[_user(*own, other, _QUESTION)] for other in others],
            "placed_images": [[_user("Look at ", other, f". {_QUESTION}")] for other in others],
            "video": [[_user(_video(model, seed), _QUESTION)] for seed in range(3)],
        }
    for feature, batch in conversations.items():
        if accepts(model, feature):
            yield feature, [Input(messages=turns) for turns in batch]


def plain_pair(model: Model, *, differ_in_image: bool) -> list[Input]:
    """Two plain questions that differ only in their image, or only in their prompt."""
    if differ_in_image:
        return [with_image(Input(prompt=_QUESTION), picture(model, _SIZES[0], seed)) for seed in (0, 1)]
    items = [Input(prompt=text) for text in _TEXTS[:2]]
    return [with_image(item, picture(model, _SIZES[0])) for item in items] if model.uses_images else items


def pixels_of(item: Input) -> list[bytes]:
    """The content of each of its images and frames."""
    images = list(item.video or ())
    for turn in item.conversation:
        for part in turn.parts:
            if isinstance(part, LoadedImage):
                images.append(part.image)
            elif isinstance(part, LoadedVideo):
                images += part.frames
    return [image.tobytes() for image in images]


def _user(*parts: str | LoadedImage | LoadedVideo) -> LoadedTurn:
    return Message("user", parts)


def _video(model: Model, seed: int) -> LoadedVideo:
    count = model.required_frame_count or 2
    return LoadedVideo(
        frames=[picture(model, _SIZES[0], seed + number).image for number in range(count)],
        indices=[10 * number for number in range(count)],
        times=[float(number) for number in range(count)],
        frame_count=10 * count,
        duration=float(count),
        key=hash_value(seed),
    )
