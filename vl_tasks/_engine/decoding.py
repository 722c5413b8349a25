"""Decodes the images and clips of blocks ahead of the model, and puts them into its inputs."""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, is_dataclass, replace

from vl_tasks._base.environment import cores_for_each
from vl_tasks._engine.batching import Block
from vl_tasks._interfaces.model import Model
from vl_tasks._types.media import Media
from vl_tasks._types.messages import LoadedImage, LoadedVideo, Message
from vl_tasks._types.requests import Input, Request
from vl_tasks._types.video import Clip

_BLOCKS_AHEAD = 2
_MOST_DECODERS = 16
_BYTES_PER_PIXEL = 4  # as Pillow keeps RGB


@dataclass
class Pixels:
    """A decoded image or clip."""

    loaded: LoadedImage | LoadedVideo
    has_changed: bool
    """Its file was written to after it was hashed."""
    error: Exception | None = None
    """What the model's preprocessing raised, which is a failure of the requests on this image."""

    def for_the_model(self) -> LoadedImage | LoadedVideo:
        if self.error:
            raise self.error
        return self.loaded


Decoded = Mapping[str, Pixels]
"""By the key of an image or clip."""


def decode(media: Media | Clip, model: Model) -> Pixels:
    """Decodes an image or clip, and has the model preprocess an image."""
    if isinstance(media, Clip):
        return Pixels(replace(media.load_with_times(), key=media.key), media.file.has_changed())
    image, has_changed = media.load(), media.has_changed()
    try:
        return Pixels(
            LoadedImage(image, key=media.key, preprocessed=model.preprocess_ahead(image)), has_changed
        )
    except Exception as error:
        return Pixels(LoadedImage(image), has_changed, error)


def bytes_held(decoded: Decoded) -> int:
    """About how much memory these pixels take, with what the model has made of them."""
    total = 0
    for pixels in decoded.values():
        loaded = pixels.loaded
        images = loaded.frames if isinstance(loaded, LoadedVideo) else [loaded.image]
        total += sum(_BYTES_PER_PIXEL * image.width * image.height for image in images)
        if isinstance(loaded, LoadedImage):
            total += _bytes_of_arrays(loaded.preprocessed)
    return total


def _bytes_of_arrays(value: object) -> int:
    if is_dataclass(value):
        value = vars(value)
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return sum(map(_bytes_of_arrays, value))
    return getattr(value, "nbytes", 0)


def decoded_ahead(
    blocks: Iterable[Block], model: Model, local_processes: int
) -> Generator[tuple[Block, Decoded], None, None]:
    """Each block with its pixels. Pillow and torch release the interpreter lock, so threads are enough."""
    pool = ThreadPoolExecutor(min(_MOST_DECODERS, cores_for_each(local_processes)))
    ahead: deque[tuple[Block, dict[str, Future[Pixels]]]] = deque()
    latest: dict[str, Future[Pixels]] = {}

    def oldest() -> tuple[Block, Decoded]:
        block, futures = ahead.popleft()
        return block, {key: future.result() for key, future in futures.items()}

    try:
        for upcoming in blocks:
            # The images of few-shot examples are in every block, and pass from each to the next.
            latest = {
                key: latest.get(key) or pool.submit(decode, media, model)
                for key, media in upcoming.images.items()
            }
            ahead.append((upcoming, latest))
            if len(ahead) > _BLOCKS_AHEAD:
                yield oldest()
        while ahead:
            yield oldest()
    finally:
        pool.shutdown(cancel_futures=True)


def input_of(request: Request, decoded: Decoded) -> Input:
    """The request as the model gets it, with pixels in place of files."""
    prompt, text, settings = request.prompt, request.text, request.settings
    if request.messages:

        def loaded(part: str | Media | Clip) -> str | LoadedImage | LoadedVideo:
            return part if isinstance(part, str) else decoded[part.key].for_the_model()

        turns = [Message(turn.role, tuple(map(loaded, turn.parts))) for turn in request.messages]
        return Input(messages=turns, text=text, settings=settings)
    if (media := request.media) is None:
        return Input(prompt=prompt, text=text, settings=settings)
    own = decoded[media.key].for_the_model()
    if isinstance(own, LoadedVideo):
        return Input(video=own.frames, image_key=own.key, prompt=prompt, text=text, settings=settings)
    return Input(
        image=own.image,
        image_key=own.key,
        preprocessed=own.preprocessed,
        prompt=prompt,
        text=text,
        settings=settings,
    )
