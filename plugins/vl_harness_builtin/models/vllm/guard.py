"""A program that runs a server, and ends it with all of its workers once the run has gone, however it went.

It is started as `guard.py PARENT_PID FOLDER COMMAND...` in a session of its own, whose process group the server and
its workers inherit. It uses only the standard library.
"""

import os
import select
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

_SECONDS_TO_END = 10


def main(parent: str, folder: str, *command: str) -> None:
    """Runs the command until it ends, standard input closes, the parent dies or SIGTERM comes."""
    terminations: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: terminations.append(number))
    try:
        server = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        # A fork of the parent may keep standard input open, so the parent itself is watched too.
        while server.poll() is None and not terminations and os.getppid() == int(parent):
            if select.select([sys.stdin], [], [], 0.1)[0]:
                break
        if server.returncode is not None:
            print(f"The command ended with status {server.returncode}.", flush=True)
        os.killpg(0, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            server.wait(_SECONDS_TO_END)
    except OSError as error:
        print(f"Error: {error}", flush=True)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main(*sys.argv[1:])
