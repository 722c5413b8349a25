"""Runs one contender in a process of its own: in an empty folder, with empty caches and one thread for each core."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Timed:
    whole: float
    after_loading: float | None
    answers: Any
    cpu_seconds: float
    peak_bytes: int


@dataclass(frozen=True)
class Contender:
    arguments: Sequence[object]
    """Of Python."""
    read: Callable[[Path], dict[str, Any]] = lambda folder: json.loads((folder / "out.json").read_bytes())
    """From its folder: `answers`, and `after_loading` in seconds or the `loaded_date`."""
    cores: int = 1

    def run(self, *, first_core: int = 0, python_path: Path | None = None) -> Timed:
        """`python_path` holds another version of vl-harness to run."""
        with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w+") as log:
            settings = {"OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1", "WANDB_MODE": "disabled"}
            caches = {
                name: f"{folder}/{name}" for name in ("VL_HARNESS_CACHE", "HF_DATASETS_CACHE", "MTEB_CACHE")
            }
            if python_path:
                settings["PYTHONPATH"] = str(python_path)
            cores = sorted(os.sched_getaffinity(0))[first_core : first_core + self.cores]
            start = time.time()
            process = subprocess.Popen(
                [sys.executable, *map(str, self.arguments)],
                cwd=folder,
                env=os.environ | settings | caches,
                stdout=log,
                stderr=log,
                preexec_fn=lambda: os.sched_setaffinity(
                    0, cores
                ),  # or our decoding threads would gain a core
            )
            _, status, usage = os.wait4(process.pid, 0)
            end = time.time()
            try:
                if status:
                    raise ChildProcessError(f"wait status {status}")
                report = self.read(Path(folder))
            except (OSError, StopIteration) as error:  # lmms-eval exits with 0 after a failure
                log.seek(0)
                sys.exit(f"{log.read()[-3000:]}\n{self.arguments} failed: {error!r}")
        after_loading = (
            end - report["loaded_date"] if "loaded_date" in report else report.get("after_loading")
        )
        return Timed(
            end - start,
            after_loading,
            report["answers"],
            usage.ru_utime + usage.ru_stime,
            usage.ru_maxrss * 1024,
        )
