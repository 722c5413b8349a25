"""One process of a `--num_processes` run or sweep. It reads its arguments from the launcher's pipe."""

import json
import logging
import os
import sys
import threading
import time
from pathlib import Path

from vl_tasks._base.cache import use_scratch_folder
from vl_tasks._base.errors import UsageError, describe
from vl_tasks._base.files import json_bytes, write_atomically
from vl_tasks._base.progress import log, log_to_stderr
from vl_tasks._cli import collect_garbage_rarely
from vl_tasks._run.config import RunConfig
from vl_tasks._run.running import run
from vl_tasks._run.sweep_models import SweptModel
from vl_tasks._run.sweeping import sweep


def _exit_with_the_launcher() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main(reports: Path) -> int:
    """Runs this process's part, and leaves a report in `reports` if it fails."""
    collect_garbage_rarely()
    use_scratch_folder(
        inside=reports
    )  # which the launcher deletes, since this process ends without cleaning up
    arguments = json.loads(sys.stdin.buffer.readline())
    threading.Thread(target=_exit_with_the_launcher, daemon=True).start()
    level = arguments.pop("log_level")
    models = [SweptModel(**each) for each in arguments.pop("swept_models", ())]
    log_to_stderr(level if os.environ["RANK"] == "0" or level == logging.DEBUG else logging.ERROR)
    try:
        config = RunConfig.of(**arguments)
        if models:
            sweep(config, models)
        else:
            run(config)
    except Exception as error:
        report = {"is_usage": isinstance(error, UsageError), "message": describe(error)}
        write_atomically(reports / f"{time.time_ns()}.json", json_bytes(report))
        log.debug("Process %s failed:", os.environ["RANK"], exc_info=error)
        return 1
    return 0


if __name__ == "__main__":
    status = main(Path(sys.argv[1]))
    sys.stdout.flush()
    os._exit(status)  # everything is saved, and a process group's teardown can hang after a failure
