"""The tracker `tensorboard`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from vl_harness_builtin.trackers import require_extra
from vl_tasks.errors import UsageError
from vl_tasks.tracker import Scores, Tracker

if TYPE_CHECKING:
    from torch.utils.tensorboard import SummaryWriter


class TensorBoard(Tracker):
    """Writes each score as a scalar into `log_dir`; in a sweep, into a folder there for each series."""

    def __init__(self, log_dir: str | Path = "runs") -> None:
        require_extra("tensorboard")
        self._folder = Path(str(log_dir)).expanduser()
        if self._folder.is_file():
            raise UsageError(f"The tracker tensorboard: log_dir {log_dir} is a file, not a folder.")
        self._log_dir = (
            str(log_dir) if "://" in str(log_dir) else str(self._folder)
        )  # it also writes to buckets
        self._writer: SummaryWriter | None = None
        self._count = 0

    def log(self, scores: Scores) -> None:
        """Evaluations without a step are counted from 0."""
        if self._writer is None:
            from torch.utils.tensorboard import SummaryWriter

            self._writer = SummaryWriter(
                f"{self._log_dir}/{scores.series}" if scores.series else self._log_dir
            )
        for name, value in scores.values.items():
            self._writer.add_scalar(name, value, self._count if scores.step is None else scores.step)
        self._writer.flush()
        self._count += 1

    def close(self) -> None:
        if self._writer:
            self._writer.close()
