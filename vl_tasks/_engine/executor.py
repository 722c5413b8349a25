"""Feeds one process's blocks to the model, decoding ahead of it and storing behind it."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import TYPE_CHECKING, Any

from vl_tasks._engine.batching import Block
from vl_tasks._engine.requests import Request, checked
from vl_tasks._engine.store import Store
from vl_tasks._engine.world import World
from vl_tasks._errors import HarnessError
from vl_tasks._model import Input, Model
from vl_tasks._progress import Advance, log

if TYPE_CHECKING:
    from PIL.Image import Image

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

    def _try_batch(self, batch: Mapping[str, Request], images: Mapping[str, Image]) -> bool:
        protocol = next(iter(batch.values())).protocol
        inputs = [
            Input(
                image=images[request.image.key] if request.image else None,
                image_key=request.image.key if request.image else None,
                prompt=request.prompt,
                text=request.text,
                settings=request.settings,
            )
            for request in batch.values()
        ]
        answers = self._ask(protocol, inputs)
        if answers is None:
            # Outside the handler, whose traceback keeps the failed batch's tensors alive.
            _free_device_memory()
            self.batch_size = len(batch) // 2
            log.warning("Out of memory; going on with a batch size of %d.", self.batch_size)
            return False
        if len(answers) != len(batch):
            raise HarnessError(f"The model's {protocol} gave {len(answers)} answers for {len(batch)} inputs.")
        self.store.add({key: checked(batch[key], answer) for key, answer in zip(batch, answers, strict=True)})
        return True

    def _ask(self, protocol: str, inputs: list[Input]) -> list[Any] | None:
        try:
            answers = getattr(self.model, protocol)(inputs)
            if isinstance(answers, str) or answers is None:
                raise HarnessError(
                    f"The model's {protocol} must return a list, with an answer for each input."
                )
            return list(answers)
        except (RuntimeError, MemoryError) as error:
            if self.may_shrink and len(inputs) > 1 and _is_out_of_memory(error):
                return None
            raise


def _is_out_of_memory(error: Exception) -> bool:
    from accelerate.utils.memory import should_reduce_batch_size

    return isinstance(error, MemoryError) or should_reduce_batch_size(error)


def _free_device_memory() -> None:
    from accelerate.utils.memory import clear_device_cache

    clear_device_cache(garbage_collection=True)


def _with_images(blocks: Sequence[Block]) -> Generator[tuple[Block, dict[str, Image]], None, None]:
    """Pillow releases the interpreter lock while decoding, so threads are enough."""
    pool = ThreadPoolExecutor(min(8, os.cpu_count() or 1))
    ahead: deque[dict[str, Future[Image]]] = deque()
    try:
        for index, block in enumerate(blocks):
            for upcoming in blocks[index + len(ahead) : index + 1 + _BLOCKS_AHEAD]:
                ahead.append({key: pool.submit(media.load) for key, media in upcoming.images.items()})
            yield block, {key: future.result() for key, future in ahead.popleft().items()}
    finally:
        pool.shutdown(cancel_futures=True)
