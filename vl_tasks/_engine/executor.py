"""Feeds one process's blocks to the model, decoding ahead of it and storing behind it."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from vl_tasks._base.errors import count_of
from vl_tasks._base.progress import Advance, log
from vl_tasks._engine.answer_checks import checked
from vl_tasks._engine.batch_size import (
    LARGEST,
    BatchSize,
    device_has_room,
    free_device_memory,
    is_out_of_memory,
)
from vl_tasks._engine.batching import Block, joined
from vl_tasks._engine.decoding import Decoded, bytes_held, decode, decoded_ahead, input_of
from vl_tasks._engine.embedding import pooled_frames
from vl_tasks._engine.failures import BrokenProtocol, Failure, Failures, Outcome, first_failure
from vl_tasks._engine.keys import file_of, media_in
from vl_tasks._engine.processes import Processes
from vl_tasks._engine.resources import release_at_the_end
from vl_tasks._engine.store import OutputStore
from vl_tasks._engine.threads import as_finished
from vl_tasks._engine.vector_sizes import VectorSizes
from vl_tasks._interfaces.model import Model
from vl_tasks._types.answers import Embedding, Output
from vl_tasks._types.requests import Input, Request

_FIRST_AUTOMATIC_SIZE = 32
_FIRST_AUTOMATIC_SIZE_ON_CPU = 16
# Three blocks of decoded images are in memory at once.
_MOST_BYTES_TO_DOUBLE = 2**29


@dataclass
class Unanswered:
    """The requests of a round that one process could not answer."""

    failures: dict[str, Failure]
    changed_files: set[str]
    """The old keys of the files whose requests were passed over."""


class Executor:
    """Has the model of one process answer blocks of requests."""

    def __init__(
        self, model: Model, store: OutputStore, processes: Processes, batch_size: int | None
    ) -> None:
        """Without a `batch_size`, each shape of request finds its own."""
        self.model, self.store, self.processes = model, store, processes
        self._is_automatic = batch_size is None
        self._device = processes.device_for(model)
        on_cpu = self._device == "cpu"
        self.batch_size = batch_size or (_FIRST_AUTOMATIC_SIZE_ON_CPU if on_cpu else _FIRST_AUTOMATIC_SIZE)
        """The size that blocks are planned for, which is the same on every process."""
        self._sizes: dict[str, BatchSize] = defaultdict(partial(BatchSize, self.batch_size))
        self._least_size_told = LARGEST
        self.loaded_date: float | None = None
        self.vector_sizes = VectorSizes(store.folder)

    def load(self) -> None:
        if self.loaded_date is None:
            if self.model.uses_device:
                self.processes.take_device()
            release_at_the_end(self.model.release_resources)
            self.model.load(self._device)
            self.store.model_files.require_unchanged()
            self.loaded_date = time.time()

    def run(self, blocks: Sequence[Block], requests: Mapping[str, Request], advance: Advance) -> Unanswered:
        """`requests` are those of the blocks, and the others of their round."""
        failures, changed = Failures(requests, self.store.outputs, self._works_on), set[str]()
        grown = joined(blocks, lambda block: max(self._sizes[shape].value for shape in block.keys_by_shape))
        with closing(decoded_ahead(grown, self.model, self.processes.local_size)) as decoded:
            groups = (
                (batch, media, self._sizes[shape])
                for block, media in decoded
                for shape, keys in block.keys_by_shape.items()
                if (batch := _unchanged({key: requests[key] for key in keys}, media, changed))
            )
            if self.model.parallel_requests:
                calls = (
                    partial(self._answer_alone, key, request, media)
                    for batch, media, _ in groups
                    for key, request in batch.items()
                )
                finished: Iterable[dict[str, Outcome]] = as_finished(calls, self.model.parallel_requests)
            else:
                finished = (answers for group in groups for answers in self._in_batches(*group))
            for answers in finished:
                self.vector_sizes.check({key: requests[key] for key in answers}, answers)
                self.store.add({key: each for key, each in answers.items() if not isinstance(each, Failure)})
                failures.note(*next(iter(answers.items())))  # a failure comes alone
                advance(len(answers))
        failures.finish(has_peers=self.processes.size > 1)
        return Unanswered(failures.by_key, changed)

    def _answer_alone(self, key: str, request: Request, media: Decoded) -> dict[str, Outcome]:
        try:
            return self._answers({key: request}, media, width=1)
        except Exception as error:
            return {key: Failure.of(error, self.model)}

    def _works_on(self, request: Request) -> bool:
        media = {each.key: decode(each, self.model) for each in media_in(request)}
        return not isinstance(self._answer_alone("trial", request, media)["trial"], Failure)

    def _in_batches(
        self, requests: Mapping[str, Request], media: Decoded, size: BatchSize
    ) -> Iterator[dict[str, Outcome]]:
        """A batch that fails is halved, until the requests that fail stand alone."""
        keys, done = list(requests), 0
        while done < len(keys):
            batch = {key: requests[key] for key in keys[done : done + size.value]}
            width = self._width(batch, size.value)
            try:
                answers = self._answers(batch, media, width)
            except Exception as error:
                needs_less_memory = width > 1 and is_out_of_memory(error)
                if needs_less_memory and not self._is_automatic:
                    raise
                answers = dict.fromkeys(batch, Failure.of(error, self.model))
            else:
                needs_less_memory = False
                if self._is_automatic:
                    size.note_success(width, partial(self._has_room, media))
            if needs_less_memory:
                self._shrink(size, width)
                continue
            done += len(batch)
            if len(batch) > 1 and first_failure(*answers.values()):
                pairs, middle = list(batch.items()), len(batch) // 2
                yield from self._in_batches(dict(pairs[:middle]), media, size)
                yield from self._in_batches(dict(pairs[middle:]), media, size)
            else:
                yield answers

    def _has_room(self, media: Decoded) -> bool:
        return device_has_room(self._device) and bytes_held(media) <= _MOST_BYTES_TO_DOUBLE

    def _shrink(self, size: BatchSize, width: int) -> None:
        free_device_memory()
        size.note_shortage(width)
        if size.value < self._least_size_told:
            log.warning("Out of memory; going on with a batch size of %d.", size.value)
            self._least_size_told = size.value

    def _width(self, batch: Mapping[str, Request], size: int) -> int:
        """How many inputs the model gets at once."""
        if "video" in self.model.embeds:
            return len(batch)
        return min(size, sum(each.video.frames if each.video else 1 for each in batch.values()))

    def _answers(self, batch: Mapping[str, Request], media: Decoded, width: int) -> dict[str, Outcome]:
        requests = list(batch.values())
        inputs = [input_of(request, media) for request in requests]
        if not inputs[0].video or "video" in self.model.embeds:
            return dict(zip(batch, self._ask(requests, inputs), strict=True))
        owners = (request for request, item in zip(requests, inputs, strict=True) for _ in item.video or ())

        def embed(frames: list[Input]) -> list[Embedding]:
            answers = self._ask([next(owners) for _ in frames], frames)
            return [answer for answer in answers if isinstance(answer, Embedding)]

        return dict(zip(batch, pooled_frames(inputs, embed, width), strict=True))

    def _ask(self, requests: Sequence[Request], inputs: list[Input]) -> list[Output]:
        protocol = requests[0].protocol
        answers = getattr(self.model, protocol)(inputs)
        if isinstance(answers, str) or answers is None:
            raise BrokenProtocol(f"The model's {protocol} must return a list, with an answer for each input.")
        if len(answers := list(answers)) != len(inputs):
            raise BrokenProtocol(
                f"The model's {protocol} gave {count_of(len(answers), 'answer')} for {count_of(len(inputs), 'input')}."
            )
        return list(map(checked, requests, answers))


def _unchanged(requests: dict[str, Request], media: Decoded, changed: set[str]) -> dict[str, Request]:
    """Leaves out the requests whose keys no longer name what the model would see, and notes their files."""
    if not any(pixels.has_changed for pixels in media.values()):
        return requests
    kept = {}
    for key, request in requests.items():
        stale = [file_of(each).key for each in media_in(request) if media[each.key].has_changed]
        changed.update(stale)
        if not stale:
            kept[key] = request
    return kept
