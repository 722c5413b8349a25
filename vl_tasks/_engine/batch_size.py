"""The automatic batch size: it halves when memory runs out, and doubles while there is room."""

from __future__ import annotations

import sys
from collections.abc import Callable

LARGEST = 256


class BatchSize:
    """The size of the batches of one shape of request. It rests on memory alone, never on time, so a run repeats."""

    def __init__(self, first: int) -> None:
        self.value = self._first = first
        self._is_on_trial = False
        """The size has just been doubled, and no batch has needed it yet."""
        self._batches_to_wait = 1
        self._batches_done = 0

    def note_success(self, width: int, has_room: Callable[[], bool]) -> None:
        """`has_room` is asked only for a size above the first, to which it may always return."""
        if 2 * width <= self.value:  # a batch this small says nothing about the size
            return
        if self._is_on_trial:
            self._is_on_trial, self._batches_to_wait = False, 1
        self._batches_done += 1
        if self._batches_done < self._batches_to_wait or self.value >= LARGEST:
            return
        if self.value < self._first:
            self._try(min(2 * self.value, self._first))
        elif has_room():
            self._try(min(2 * self.value, LARGEST))

    def note_shortage(self, width: int) -> None:
        """Each trial that fails makes the wait for the next four times as long, so few batches are wasted."""
        if self._is_on_trial:
            self._batches_to_wait *= 4
        self.value, self._is_on_trial, self._batches_done = width // 2, False, 0

    def _try(self, size: int) -> None:
        self.value, self._is_on_trial, self._batches_done = size, True, 0


def device_has_room(device: str) -> bool:
    """Whether a batch twice as large as the last should fit. Only CUDA reports enough to tell."""
    torch = sys.modules.get("torch")
    if torch is None or not device.startswith("cuda") or not torch.cuda.is_initialized():
        return False
    in_use = torch.cuda.memory_allocated(device)
    # What the allocator holds beyond the weights is what the batches have needed.
    for_batches = torch.cuda.memory_reserved(device) - in_use
    free, _ = torch.cuda.mem_get_info(device)
    return in_use > 0 and free > 2 * for_batches


def is_out_of_memory(error: Exception) -> bool:
    """Whether a smaller batch might not raise this."""
    if not isinstance(error, RuntimeError):
        return isinstance(error, MemoryError)
    from accelerate.utils.memory import should_reduce_batch_size

    return should_reduce_batch_size(error)


def free_device_memory() -> None:
    """Returns what a failed batch held."""
    from accelerate.utils.memory import clear_device_cache

    clear_device_cache(garbage_collection=True)
