"""Runs first in each Python process that a test starts, to make its imports cheaper."""

import atexit
import gc
import os
import re
import sys

# Matches the arguments of the programs that import torch in any case, or only start others that do.
NEEDS_TORCH = re.compile(
    r"-m (vl_tasks\._worker|torch\.distributed\.run|accelerate\.commands\.launch) "
    r"|-m vl_tasks .*(--model (hf|lmms):|--num_processes )"
    r"|\S*/(lmms-eval|lm-eval|vl-harness-lm-eval|transformers) "
    r"|\S*/(gpu_check|train_small_florence2|two_rank_loop)\.py "
)


def run_in_a_warm_fork(address, arguments):
    """This process stands for the fork, and ends as it does. See warm_start.py."""
    import json
    import socket

    here = os.getcwd()  # noqa: PTH109
    first = here if arguments[0] == "-m" else os.path.dirname(os.path.realpath(arguments[0]))  # noqa: PTH120
    path = sys.path if sys.flags.safe_path else [first, *sys.path]
    program = {"arguments": arguments, "environment": dict(os.environ), "folder": here, "path": path}
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address)
        socket.send_fds(connection, [b" "], [0, 1, 2])
        connection.sendall(json.dumps(program).encode() + b"\n")
        status = int(connection.recv(16) or 1)
    if status < 0:
        os.kill(os.getpid(), -status)
    os._exit(status)


def main():
    # The collector's walks are a third of the time that importing torch takes.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)

    arguments = [word for word in sys.orig_argv[1:] if word not in ("-P", "-u")]
    # A launched process imports torch through accelerate, and a reader of the Hub through datasets.
    imports_torch = arguments[:2] == ["-m", "vl_tasks"] and {"RANK", "HF_ENDPOINT"} & set(os.environ)
    if os.environ.get("WARM_START") and (imports_torch or NEEDS_TORCH.match(" ".join(arguments))):
        run_in_a_warm_fork(os.environ["WARM_START"], arguments)


main()
