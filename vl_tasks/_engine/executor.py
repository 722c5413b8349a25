"""Feeds one process's blocks to the model, decoding ahead of it and storing behind it."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import Any

from vl_tasks._engine.batching import Block
from vl_tasks._engine.embedding import pooled_frames
from vl_tasks._engine.requests import Request, checked
from vl_tasks._engine.store import Store
from vl_tasks._engine.world import World
from vl_tasks._errors import HarnessError
from vl_tasks._model import Input, Model
from vl_tasks._progress import Advance, log

_BLOCKS_AHEAD = 2
_FIRST_AUTOMATIC_SIZE = 32
_FIRST_AUTOMATIC_SIZE_ON_CPU = 16


class Executor:
    def __init__(self, model: Model, store: Store, world: World, batch_size: int | None) -> None:
        """Without a `batch_size`, it starts large and halves whenever memory runs out."""
        self.model, self.store, self.world = model, store, world
        self.may_shrink = batch_size is None
        on_cpu = world.device == "cpu"
        self.batch_size = batch_size or (_FIRST_AUTOMATIC_SIZE_ON_CPU if on_cpu else _FIRST_AUTOMATIC_SIZE)
        self.is_loaded = False

    def load(self) -> None:
        if not self.is_loaded:
            self.world.check_device()
            self.model.load(self.world.device)
            self.is_loaded = True

    def run(self, blocks: Sequence[Block], requests: Mapping[str, Request], advance: Advance) -> None:
        with closing(_with_images(blocks)) as decoded:
            for block, images in decoded:
                for keys in block.keys_by_shape.values():
                    done = 0
                    while done < len(keys):
                        batch = {key: requests[key] for key in keys[done : done + self.batch_size]}
                        if self._try_batch(batch, images):
                            done += len(batch)
                            advance(len(batch))

    def _try_batch(self, batch: Mapping[str, Request], images: Mapping[str, Any]) -> bool:
        inputs = [
            Input(
                image=images[request.image.key] if request.image else None,
                video=images[request.video.key] if request.video else None,
                image_key=request.media.key if request.media else None,
                prompt=request.prompt,
                text=request.text,
                settings=request.settings,
            )
            for request in batch.values()
        ]
        requests, width = list(batch.values()), len(batch)
        try:
            if inputs[0].video and "video" not in self.model.embeds:
                width = min(self.batch_size, sum(len(item.video or ()) for item in inputs))
                owners = (
                    request
                    for request in requests
                    for _ in range(request.video.frames if request.video else 0)
                )
                answers = pooled_frames(
                    inputs, lambda frames: self._ask([next(owners) for _ in frames], frames), width
                )
            else:
                answers = self._ask(requests, inputs)
        except (RuntimeError, MemoryError) as error:
            if not (self.may_shrink and width > 1 and _is_out_of_memory(error)):
                raise
        else:
            self.store.add(dict(zip(batch, answers, strict=True)))
            return True
        # Outside the handler, whose traceback keeps the failed batch's tensors alive.
        _free_device_memory()
        self.batch_size = width // 2
        log.warning("Out of memory; going on with a batch size of %d.", self.batch_size)
        return False

    def _ask(self, requests: Sequence[Request], inputs: list[Input]) -> list[Any]:
        protocol = requests[0].protocol
        answers = getattr(self.model, protocol)(inputs)
        if isinstance(answers, str) or answers is None:
            raise HarnessError(f"The model's {protocol} must return a list, with an answer for each input.")
        if len(answers := list(answers)) != len(inputs):
            raise HarnessError(
                f"The model's {protocol} gave {len(answers)} answers for {len(inputs)} inputs."
            )
        return list(map(checked, requests, answers))


def _is_out_of_memory(error: Exception) -> bool:
    from accelerate.utils.memory import should_reduce_batch_size

    return isinstance(error, MemoryError) or should_reduce_batch_size(error)


def _free_device_memory() -> None:
    from accelerate.utils.memory import clear_device_cache

    clear_device_cache(garbage_collection=True)


def _with_images(blocks: Sequence[Block]) -> Generator[tuple[Block, dict[str, Any]], None, None]:
    """Pillow releases the interpreter lock while decoding, so threads are enough."""
    pool = ThreadPoolExecutor(min(8, os.cpu_count() or 1))
    ahead: deque[dict[str, Future[Any]]] = deque()
    try:
        for index, block in enumerate(blocks):
            for upcoming in blocks[index + len(ahead) : index + 1 + _BLOCKS_AHEAD]:
                ahead.append({key: pool.submit(media.load) for key, media in upcoming.images.items()})
            yield block, {key: future.result() for key, future in ahead.popleft().items()}
    finally:
        pool.shutdown(cancel_futures=True)
