"""Feeds one process's blocks to the model, decoding ahead of it and storing behind it."""

from __future__ import annotations

import os
import time
from collections import deque
from collections.abc import Generator, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from typing import Any

from vl_tasks._data.media import Media
from vl_tasks._data.video import Clip
from vl_tasks._engine.batching import Block
from vl_tasks._engine.embedding import pooled_frames
from vl_tasks._engine.requests import Request, checked
from vl_tasks._engine.store import Store
from vl_tasks._engine.threads import as_finished
from vl_tasks._engine.world import World
from vl_tasks._errors import HarnessError
from vl_tasks._model import Input, Model
from vl_tasks._progress import Advance, log

_BLOCKS_AHEAD = 2
_FIRST_AUTOMATIC_SIZE = 32
_FIRST_AUTOMATIC_SIZE_ON_CPU = 16
_MOST_DECODERS = 16

Decoded = Mapping[str, Mapping[str, Any]]
"""By the key of an image or video, the fields of `Input` that hold it."""


class Executor:
    def __init__(self, model: Model, store: Store, world: World, batch_size: int | None) -> None:
        """Without a `batch_size`, it starts large and halves whenever memory runs out."""
        self.model, self.store, self.world = model, store, world
        self.may_shrink = batch_size is None
        on_cpu = world.device == "cpu"
        self.batch_size = batch_size or (_FIRST_AUTOMATIC_SIZE_ON_CPU if on_cpu else _FIRST_AUTOMATIC_SIZE)
        self.loaded_date: float | None = None

    def load(self) -> None:
        if self.loaded_date is None:
            self.world.check_device()
            self.model.load(self.world.device)
            self.loaded_date = time.time()

    def run(self, blocks: Sequence[Block], requests: Mapping[str, Request], advance: Advance) -> None:
        with closing(self._decoded_ahead(blocks)) as decoded:
            if self.model.parallel_requests:
                calls = (
                    partial(self._answers, {key: requests[key]}, media)
                    for block, media in decoded
                    for keys in block.keys_by_shape.values()
                    for key in keys
                )
                finished: Iterable[dict[str, Any]] = as_finished(calls, self.model.parallel_requests)
            else:
                finished = (
                    answers
                    for block, media in decoded
                    for keys in block.keys_by_shape.values()
                    for answers in self._in_batches(keys, requests, media)
                )
            for answers in finished:
                self.store.add(answers)
                advance(len(answers))

    def _in_batches(
        self, keys: Sequence[str], requests: Mapping[str, Request], media: Decoded
    ) -> Generator[dict[str, Any], None, None]:
        done = 0
        while done < len(keys):
            batch = {key: requests[key] for key in keys[done : done + self.batch_size]}
            try:
                answers = self._answers(batch, media)
            except (RuntimeError, MemoryError) as error:
                if not (self.may_shrink and self._width(batch) > 1 and _is_out_of_memory(error)):
                    raise
            else:
                done += len(batch)
                yield answers
                continue
            # Outside the handler, whose traceback keeps the failed batch's tensors alive.
            _free_device_memory()
            self.batch_size = self._width(batch) // 2
            log.warning("Out of memory; going on with a batch size of %d.", self.batch_size)

    def _width(self, batch: Mapping[str, Request]) -> int:
        """How many inputs the model gets at once."""
        if "video" in self.model.embeds:
            return len(batch)
        return min(self.batch_size, sum(each.video.frames if each.video else 1 for each in batch.values()))

    def _answers(self, batch: Mapping[str, Request], media: Decoded) -> dict[str, Any]:
        requests = list(batch.values())
        inputs = [
            Input(
                **(media[request.media.key] if request.media else {}),
                prompt=request.prompt,
                text=request.text,
                settings=request.settings,
            )
            for request in requests
        ]
        if inputs[0].video and "video" not in self.model.embeds:
            owners = (
                request for request in requests for _ in range(request.video.frames if request.video else 0)
            )
            answers = pooled_frames(
                inputs, lambda frames: self._ask([next(owners) for _ in frames], frames), self._width(batch)
            )
        else:
            answers = self._ask(requests, inputs)
        return dict(zip(batch, answers, strict=True))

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

    def _decoded_ahead(self, blocks: Sequence[Block]) -> Generator[tuple[Block, Decoded], None, None]:
        """Pillow and torch release the interpreter lock while they work, so threads are enough."""
        pool = ThreadPoolExecutor(min(_MOST_DECODERS, cores_for_each(self.world.local_size)))
        ahead: deque[dict[str, Future[Any]]] = deque()
        try:
            for index, block in enumerate(blocks):
                for upcoming in blocks[index + len(ahead) : index + 1 + _BLOCKS_AHEAD]:
                    ahead.append(
                        {key: pool.submit(self._decode, each) for key, each in upcoming.images.items()}
                    )
                yield block, {key: future.result() for key, future in ahead.popleft().items()}
        finally:
            pool.shutdown(cancel_futures=True)

    def _decode(self, media: Media | Clip) -> dict[str, Any]:
        if isinstance(media, Clip):
            return {"video": media.load(), "image_key": media.key}
        image = media.load()
        return {"image": image, "image_key": media.key, "preprocessed": self.model.preprocess_ahead(image)}


def cores_for_each(processes: int) -> int:
    """Of those that this process may use, which under Slurm or in a container are not all."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, cores // processes)


def _is_out_of_memory(error: Exception) -> bool:
    from accelerate.utils.memory import should_reduce_batch_size

    return isinstance(error, MemoryError) or should_reduce_batch_size(error)


def _free_device_memory() -> None:
    from accelerate.utils.memory import clear_device_cache

    clear_device_cache(garbage_collection=True)
