"""This process's device and its place among the processes of a run, through accelerate.

A lone process on a machine without an accelerator needs neither accelerate nor torch to know both, so a
fully cached run imports neither.
"""

from __future__ import annotations

import atexit
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from vl_tasks._base.environment import is_launched
from vl_tasks._base.errors import HarnessError, UsageError, describe
from vl_tasks._engine.watch import Watch

if TYPE_CHECKING:
    from torch import Tensor
    from torch.distributed import ProcessGroup

    from vl_tasks._interfaces.model import Model

T = TypeVar("T")

_ACCELERATOR_DEVICES = ("nvidia[0-9]*", "kfd", "dxg", "dri/render*", "accel*", "davinci*", "vfio/[0-9]*")
# Other processes wait while the first one downloads or scores. The launcher ends a failed run.
_PATIENCE = timedelta(days=7)


def _leave_groups(for_objects: ProcessGroup | None) -> None:
    """Otherwise gloo's threads can abort the process while Python shuts down."""
    from torch import distributed

    if distributed.is_initialized():
        distributed.destroy_process_group(for_objects)


@dataclass(frozen=True)
class _Failure:
    """What a process that has failed sends in place of the value that the others expect."""

    message: str
    is_usage: bool


class Processes:
    """The processes of a run, as one of them sees them."""

    def __init__(self, device: str | None, *, alone: bool = False) -> None:
        if device is not None and not re.fullmatch(r"(cpu|cuda|mps|xpu|npu|hpu|mlu|musa|xla)(:\d+)?", device):
            raise UsageError(f"--device: unknown device '{device}'. Try cpu, cuda, cuda:1 or mps.")
        self._requested = device
        self._is_launched = is_launched() and not alone
        self._for_objects: ProcessGroup | None = None
        """The gloo group that carries Python objects, or `None` where the default group is gloo."""
        self._fails_together = False
        self._failure: HarnessError | None = None
        """Another process's, within `failing_together`."""
        self.rank, self.size, self.local_size = 0, 1, 1
        if self._is_launched:
            if device and ":" in device:
                raise UsageError(f"--device {device} is one device, but each process needs its own.")
            self._join()
        self._watch = Watch(self.rank, self.size, _PATIENCE) if self.local_size < self.size else None

    @classmethod
    def of_training(cls, device: str | None) -> Processes:
        """The processes of the caller's own `torch.distributed` group, if it has one. All must call this.

        The device is this process's own. No state of the caller's is set up or ended.
        """
        from torch import distributed

        processes = cls(device, alone=True)
        if distributed.is_available() and distributed.is_initialized():
            processes._for_objects = distributed.new_group(backend="gloo", timeout=_PATIENCE)
            processes._take_place()
        elif is_launched():
            raise UsageError(
                "all_ranks needs a process group. Call torch.distributed.init_process_group first."
            )
        return processes

    def _join(self) -> None:
        from accelerate import PartialState
        from torch import distributed

        is_ours = not distributed.is_initialized()
        if not self._is_on_cuda():
            PartialState(cpu=self._is_on_cpu(), timeout=_PATIENCE)
        elif is_ours:
            # accelerate would take the GPU at once, which a served model must not. NCCL waits for its first use.
            distributed.init_process_group("nccl", timeout=_PATIENCE)
        if not distributed.is_initialized():
            return
        if distributed.get_backend() != "gloo":
            self._for_objects = distributed.new_group(backend="gloo", timeout=_PATIENCE)
        if is_ours:
            atexit.register(_leave_groups, self._for_objects)
        self._take_place()

    def _take_place(self) -> None:
        from torch import distributed

        self.rank, self.size = distributed.get_rank(), distributed.get_world_size()
        self.local_size = int(os.environ.get("LOCAL_WORLD_SIZE", "1"))

    def finish(self) -> None:
        """No process may leave while another still talks to it."""
        self.gather(None)
        if self._watch and not self._fails_together:  # there, more runs may follow
            self._watch.close()

    @contextmanager
    def failing_together(self) -> Iterator[None]:
        """An error of one process in this block is raised on all, so that they can go on together afterwards.

        The one that fails makes one more exchange, which the others take for their next.
        """
        self._fails_together = True
        try:
            yield
            self.gather(None)
        except (Exception, SystemExit) as error:
            if self._failure is None:
                self._exchange(_Failure(describe(error), isinstance(error, UsageError)))
            raise
        finally:
            self._fails_together, self._failure = False, None

    def _is_on_cpu(self) -> bool:
        if self._requested is not None:
            return self._requested == "cpu"
        if sys.platform == "linux" and not any(any(Path("/dev").glob(p)) for p in _ACCELERATOR_DEVICES):
            return True
        from accelerate.utils import is_cuda_available, is_mps_available, is_xpu_available

        return not (is_cuda_available() or is_mps_available() or is_xpu_available())

    def _is_on_cuda(self) -> bool:
        if self._is_on_cpu() or self._requested not in (None, "cuda"):
            return False
        from accelerate.utils import is_cuda_available

        return is_cuda_available()

    @cached_property
    def device(self) -> str:
        """Its name. Asking for it takes no memory on it."""
        if self._is_on_cpu():
            return "cpu"
        if self._requested and not self._is_launched:
            return self._requested
        if self._is_launched and self._is_on_cuda():
            import torch

            return f"cuda:{_local_rank() % torch.cuda.device_count()}"
        from accelerate import PartialState

        return str(PartialState().device)

    def device_for(self, model: Model) -> str:
        """Where this process works for the model."""
        return self.device if model.uses_device else "cpu"

    def take_device(self) -> None:
        """Checks that the device works, and makes it the current one among several."""
        if self.device != "cpu":
            import torch
            from accelerate import PartialState

            try:
                if self._is_launched:
                    PartialState()
                torch.empty(1, device=self.device)
            except (RuntimeError, AssertionError, ImportError) as error:
                reason = str(error).splitlines()[0]
                raise UsageError(f"--device {self.device} cannot be used: {reason}") from error

    def gather(self, value: T) -> list[T]:
        """Every process's value, in rank order, on every process. It never passes through a GPU's memory."""
        if self._failure:
            raise self._failure
        values = self._exchange(value)
        for rank, each in enumerate(values):
            if isinstance(each, _Failure):
                self._failure = (UsageError if each.is_usage else HarnessError)(
                    f"Process {rank}: {each.message}"
                )
                raise self._failure
        return values

    def _exchange(self, value: T) -> list[T]:
        values = [value] * self.size
        if self.size > 1:
            from torch import distributed

            distributed.all_gather_object(values, value, group=self._for_objects)
        return values

    def add_up(self, tensors: Iterable[Tensor]) -> None:
        """Replaces each tensor by its sum over the processes."""
        if self.size > 1:
            from torch import distributed

            if self._fails_together:
                self.gather(None)  # a process that has failed waits in such an exchange
            for tensor in tensors:
                total = tensor.contiguous()
                distributed.all_reduce(total)
                tensor.copy_(total)

    @contextmanager
    def one_per_machine_first(self) -> Iterator[None]:
        """The other processes of a machine wait until its first has done the block."""
        goes_first = self.size == 1 or _local_rank() == 0
        if not goes_first:
            self.gather(None)
        yield
        if goes_first:
            self.gather(None)


def _local_rank() -> int:
    return int(os.environ.get("LOCAL_RANK", "0"))
