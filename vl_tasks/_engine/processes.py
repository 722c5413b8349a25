"""This process's device and its place among the processes of a run, through accelerate.

A lone process on a machine without an accelerator needs neither accelerate nor torch to know both, so a
fully cached run imports neither.
"""

from __future__ import annotations

import atexit
import os
import re
import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from vl_tasks._base.environment import is_launched
from vl_tasks._base.errors import UsageError
from vl_tasks._engine.watch import Watch

if TYPE_CHECKING:
    from torch import Tensor

T = TypeVar("T")

_ACCELERATOR_DEVICES = ("nvidia[0-9]*", "kfd", "dxg", "dri/render*", "accel*", "davinci*", "vfio/[0-9]*")
# Other processes wait while the first one downloads or scores. The launcher ends a failed run.
_PATIENCE = timedelta(days=7)


def _leave_group() -> None:
    """Otherwise the group's threads can abort the process while Python shuts down."""
    from torch import distributed

    if distributed.is_initialized() and distributed.get_backend() == "gloo":
        distributed.destroy_process_group()


class Processes:
    """The processes of a run, as one of them sees them."""

    def __init__(self, device: str | None, *, alone: bool = False) -> None:
        if device is not None and not re.fullmatch(r"(cpu|cuda|mps|xpu|npu|hpu|mlu|musa|xla)(:\d+)?", device):
            raise UsageError(f"--device: unknown device '{device}'. Try cpu, cuda, cuda:1 or mps.")
        self._requested = device
        self._state: Any = None
        if is_launched() and not alone:
            if device and ":" in device:
                raise UsageError(f"--device {device} is one device, but each process needs its own.")
            from accelerate import PartialState
            from torch import distributed

            if not distributed.is_initialized():
                atexit.register(_leave_group)
            self._state = PartialState(cpu=self._is_on_cpu(), timeout=_PATIENCE)
        self.rank: int = self._state.process_index if self._state else 0
        self.size: int = self._state.num_processes if self._state else 1
        self.local_size = int(os.environ.get("LOCAL_WORLD_SIZE", "1")) if self._state else 1
        self._watch = Watch(self.rank, self.size, _PATIENCE) if self.local_size < self.size else None

    def finish(self) -> None:
        """No process may leave while another still talks to it."""
        self.gather(None)
        if self._watch:
            self._watch.close()

    def _is_on_cpu(self) -> bool:
        if self._requested is not None:
            return self._requested == "cpu"
        if sys.platform == "linux" and not any(any(Path("/dev").glob(p)) for p in _ACCELERATOR_DEVICES):
            return True
        from accelerate.utils import is_cuda_available, is_mps_available, is_xpu_available

        return not (is_cuda_available() or is_mps_available() or is_xpu_available())

    @cached_property
    def device(self) -> str:
        if self._is_on_cpu():
            return "cpu"
        if self._requested and not self._state:
            return self._requested
        from accelerate import PartialState

        return str((self._state or PartialState()).device)

    def check_device(self) -> None:
        if self.device != "cpu":
            import torch

            try:
                torch.empty(1, device=self.device)
            except (RuntimeError, AssertionError, ImportError) as error:
                reason = str(error).splitlines()[0]
                raise UsageError(f"--device {self.device} cannot be used: {reason}") from error

    def gather(self, value: T) -> list[T]:
        """Every process's value, in rank order, on every process."""
        if self._state is None:
            return [value]
        from accelerate.utils import gather_object

        return gather_object([value])

    def add_up(self, tensors: Iterable[Tensor]) -> None:
        """Replaces each tensor by its sum over the processes."""
        if self._state is not None:
            from accelerate.utils import reduce

            for tensor in tensors:
                tensor.copy_(reduce(tensor, "sum"))

    def one_per_machine_first(self) -> AbstractContextManager[None]:
        return self._state.local_main_process_first() if self._state else nullcontext()
