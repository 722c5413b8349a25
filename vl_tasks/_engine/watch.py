"""Ends this process when one on another machine has ended, which no launcher does.

A process would otherwise notice only at its next exchange, perhaps hours later. The sign is a closed connection, not
silence, so no process is ever too slow.
"""

from __future__ import annotations

import os
import sys
import threading
import time
from datetime import timedelta

# After a mistake that all processes find, the first needs a moment to report it.
_GRACE_SECONDS = 3


class Watch:
    """A connection to other processes that tells when one ends.

    The first process watches all others, and they watch it.
    """

    def __init__(self, rank: int, size: int, patience: timedelta) -> None:
        from torch import distributed

        self._group = distributed.new_group(backend="gloo", timeout=patience)
        self._peers = [0] if rank else list(range(1, size))
        self._threads = [
            threading.Thread(target=self._await, args=(peer,), daemon=True) for peer in self._peers
        ]
        for thread in self._threads:
            thread.start()

    def _await(self, peer: int) -> None:
        import torch

        try:
            torch.distributed.recv(torch.zeros(1), peer, self._group)
        except RuntimeError:
            time.sleep(_GRACE_SECONDS)
            print(
                f"error: Process {peer} of this run has ended. Its machine's log says why.",
                file=sys.stderr,
                flush=True,
            )
            os._exit(1)

    def close(self) -> None:
        """Called by every process once the run has succeeded."""
        import torch

        for peer in self._peers:
            torch.distributed.send(torch.zeros(1), peer, self._group)
        for thread in self._threads:
            thread.join()
