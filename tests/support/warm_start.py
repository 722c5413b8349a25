"""Runs programs in forks of a process that has imported torch and the harness, which saves each of them seconds.

`startup/sitecustomize.py` sends a starting program's arguments, environment and streams here, and then ends as
the fork ends. Nothing of Hugging Face is imported ahead, since its libraries read the environment on import.
Forks share one hash seed, so a test of what separate processes agree on sets WARM_START to "".
"""

import gc
import json
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module, invalidate_caches

PRELOADED = (
    "torch",
    "torch._dynamo",
    "torch.distributed.tensor",
    "torchvision",
    "scipy.stats",
    "sklearn.metrics",
    "aiohttp",
    "av",
    "httpcore2",
    "pyarrow.dataset",
    "vl_tasks._cli.commands",
)


@contextmanager
def serving(address):
    """The server, which imports nothing until a program needs it, and ends with its standard input."""
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(address))
        listener.listen()
        command = [sys.executable, "-P", __file__, str(listener.fileno())]
        # Pipes, since Python remembers whether a stream can seek, and the programs' own streams may not.
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(command, **pipes, pass_fds=[listener.fileno()]) as server:
            yield
            server.kill()


@cache
def preload():
    gc.disable()
    for name in PRELOADED:
        import_module(name)
    import_module("vl_harness_builtin.hooks").vl_kinds()
    assert "huggingface_hub" not in sys.modules
    gc.freeze()  # or a fork's collector would walk, and so copy, all of this process's memory
    gc.enable()


def next_connection(listener):
    """Returns only in a fork, once for each program."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        connection, _ = listener.accept()
        preload()
        if os.fork() == 0:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            listener.close()
            return connection
        connection.close()
    sys.exit()


def watch(pid, connection):
    """Reports how the program ends, and kills it if the process that stands for it ends first."""

    def kill_on_hang_up():
        with suppress(OSError):
            connection.recv(1)
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)

    threading.Thread(target=kill_on_hang_up, daemon=True).start()
    try:
        connection.sendall(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    finally:
        os._exit(0)


def become_program(connection):
    import numpy
    import torch

    for number, stream in enumerate(socket.recv_fds(connection, 1, 3)[1]):
        os.dup2(stream, number)
        os.close(stream)
    with connection.makefile("rb") as lines:
        program = json.loads(lines.readline())
    if pid := os.fork():
        watch(pid, connection)
    connection.close()

    os.chdir(program["folder"])
    os.environ.clear()
    os.environ.update(program["environment"])
    sys.path[:] = program["path"]
    invalidate_caches()
    torch.set_num_threads(int(os.environ.get("OMP_NUM_THREADS", torch.get_num_threads())))
    torch.seed()
    numpy.random.seed()
    if program["arguments"][0] == "-m":
        sys.argv = program["arguments"][1:]
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        sys.argv = program["arguments"]
        runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    become_program(next_connection(socket.socket(fileno=int(sys.argv[1]))))
