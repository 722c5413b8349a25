"""`--num_processes`: starts the processes of a run on this machine, and ends them all if one fails."""

from __future__ import annotations

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from vl_tasks._base.environment import cores_for_each
from vl_tasks._base.errors import HarnessError, UsageError


def launch(count: int, arguments: Mapping[str, object]) -> None:
    """Runs the `RunConfig` of these arguments on `count` processes, with the environment that accelerate reads."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    shared = {
        "OMP_NUM_THREADS": str(cores_for_each(count)),
        **os.environ,
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(port),
        "WORLD_SIZE": str(count),
        "LOCAL_WORLD_SIZE": str(count),
    }
    workers: list[subprocess.Popen[bytes]] = []
    with tempfile.TemporaryDirectory() as reports:
        try:
            for rank in map(str, range(count)):
                worker = subprocess.Popen(
                    [sys.executable, "-P", "-m", "vl_tasks._worker", reports],
                    env=shared | {"RANK": rank, "LOCAL_RANK": rank},
                    stdin=subprocess.PIPE,
                    bufsize=0,
                )
                workers.append(worker)
                assert worker.stdin is not None
                worker.stdin.write(json.dumps(arguments, default=str).encode() + b"\n")
            while (statuses := [worker.poll() for worker in workers]) != [0] * count:
                if any(statuses):
                    raise _failure(statuses, Path(reports))
                time.sleep(0.05)
        finally:
            for worker in workers:
                with worker:
                    worker.kill()


def _failure(statuses: list[int | None], reports: Path) -> HarnessError:
    for rank, status in enumerate(statuses):
        if status is not None and status < 0:
            return HarnessError(f"Process {rank} was killed by signal {-status}.")
    # The earliest report is the cause; later ones tell of the lost connection.
    for path in sorted(reports.glob("*.json")):
        report = json.loads(path.read_bytes())
        return (UsageError if report["is_usage"] else HarnessError)(report["message"])
    return HarnessError(f"The processes ended with the statuses {statuses}.")
