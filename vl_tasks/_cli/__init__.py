"""The `vl-harness` command: turns failures into one message and an exit status."""

import atexit
import gc
import io
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from vl_tasks._base.errors import UsageError, describe
from vl_tasks._cli.arguments import HANDLERS, merge_repeats, parse_arguments


def collect_garbage_rarely() -> None:
    """Makes the garbage collector run less often.

    Imports and rows make millions of lasting objects, which the collector would walk again and again.
    """
    gc.set_threshold(400_000)  # more than a chunk of rows makes, which is then freed without being walked
    atexit.unregister(gc.freeze)
    atexit.register(gc.freeze)


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command, and returns its exit status."""
    try:
        arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
    except SystemExit as stop:
        return int(stop.code or 0)

    status = _run(arguments)
    if status and int(os.environ.get("WORLD_SIZE", "1")) > 1 and "torch" in sys.modules:
        os._exit(status)  # the others wait for this process to end, and a process group's teardown can hang
    return status


def _run(arguments: dict[str, Any]) -> int:
    from vl_tasks._base.progress import log, log_to_stderr

    collect_garbage_rarely()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal's encoding may lack a caption's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    level = getattr(logging, arguments["verbosity"])
    log_to_stderr(level if os.environ.get("RANK", "0") == "0" else max(level, logging.ERROR))
    try:
        merge_repeats(arguments)
        del arguments["verbosity"]
        module, _, name = HANDLERS[arguments.pop("command")].partition(":")
        getattr(import_module(f"vl_tasks.{module}"), name)(**arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        log.error("Interrupted. The same command goes on from what is in the cache.")
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python reports it again at exit
        return 1
    except (Exception, SystemExit) as error:  # a plugin's sys.exit(0) must not look like success
        log.error("%s", describe(error), exc_info=level == logging.DEBUG)
        return 2 if isinstance(error, UsageError) else 1
    return 0
