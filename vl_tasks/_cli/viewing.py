"""The command `view`."""

import errno
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from vl_tasks._base.errors import UsageError
from vl_tasks._viewer.library import Library
from vl_tasks._viewer.server import Viewer
from vl_tasks._viewer.task_data import DataPlaces

USUAL_PORT = 7878
_SECONDS_TO_GET_READY = 5
"""The address is held back for so long at most, so that the first pages come at once."""


def view(
    runs: Sequence[str], port: str | None = None, data_dir: str | None = None, cache_dir: str | None = None
) -> None:
    """Serves the runs until it is interrupted, which is no failure."""
    library = Library(runs, DataPlaces(_folder(data_dir, "--data_dir"), _folder(cache_dir, "--cache_dir")))
    with _listening(library, port) as viewer, suppress(KeyboardInterrupt):
        opening = threading.Thread(target=viewer.get_ready, daemon=True)
        opening.start()
        opening.join(_SECONDS_TO_GET_READY)
        print(f"Open {viewer.url} in a browser. Ctrl+C stops the viewer.", flush=True)
        viewer.serve_forever()


def _folder(value: str | None, flag: str) -> Path | None:
    folder = Path(value).expanduser().absolute() if value else None
    if folder and not folder.is_dir():
        raise UsageError(f"{flag}: {value} is not a folder.")
    return folder


def _listening(library: Library, port: str | None) -> Viewer:
    if port is not None and not (port.isdecimal() and int(port) < 1 << 16):
        raise UsageError(f"--port: expected a number from 0 to 65535, not '{port}'.")
    try:
        return Viewer(library, int(port or USUAL_PORT))
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return Viewer(library, 0)
        raise UsageError(f"--port: cannot listen on {port or USUAL_PORT}: {error.strerror}.") from error
