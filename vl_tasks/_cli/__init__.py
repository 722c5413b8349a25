"""The `vl-harness` command: turns failures into one message and an exit status."""

import logging
import os
import sys
from collections.abc import Sequence

from vl_tasks._cli.arguments import parse_arguments
from vl_tasks._errors import UsageError, describe


def main(argv: Sequence[str] | None = None) -> int:
    try:
        arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
    except SystemExit as stop:
        return int(stop.code or 0)

    from vl_tasks._cli.commands import COMMANDS
    from vl_tasks._progress import log, log_to_stderr

    level = getattr(logging, arguments.pop("verbosity"))
    log_to_stderr(level if os.environ.get("RANK", "0") == "0" else max(level, logging.ERROR))
    try:
        COMMANDS[arguments.pop("command")](**arguments)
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
