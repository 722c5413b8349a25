"""Coverage-guided fuzzing of what reads untrusted input. It needs Linux and `pip install atheris`.

python scripts/fuzz.py TARGET -max_total_time=600

The targets are in `fuzz_targets.py`, and further arguments go to libFuzzer. A crash is any error that the
command line would not explain, a wrong result, or an input that takes over 20 seconds or 2 GB. libFuzzer
saves the input; give that file in place of the time to run it again. The corpus stays in a temporary folder.
"""

import ctypes
import logging
import os
import resource
import sys
import tempfile
import warnings
from pathlib import Path

_SECONDS_FOR_AN_INPUT = 20
_MEGABYTES = 2048
_NEW_USER_AND_NETWORK_NAMESPACES = 0x10000000 | 0x40000000
_FILE_EVENTS = ("open", "os.listdir", "os.scandir", "os.mkdir", "os.remove", "os.rename")
_BARRED_EVENTS = ("socket.connect", "socket.getaddrinfo", "socket.sendto", "subprocess.Popen", "os.system")


class OutOfBounds(BaseException):
    """An input names a host, a program or a file outside the scratch folder, as a task file may. It is dropped."""


def leave_the_network() -> None:
    """Into a namespace without any interface that is up, which also binds native code. Needs a single thread."""
    if ctypes.CDLL(None, use_errno=True).unshare(_NEW_USER_AND_NETWORK_NAMESPACES):
        sys.exit(f"Cannot cut the network off, so nothing is fuzzed: {os.strerror(ctypes.get_errno())}.")


class Fence:
    """While `is_up`, Python's own file calls reach only the scratch folder and installed code."""

    def __init__(self, scratch: str) -> None:
        self.is_up = False
        folders = (scratch, sys.prefix, sys.base_prefix, *filter(None, sys.path))
        self._folders = tuple(os.path.realpath(each) + os.sep for each in folders)
        sys.addaudithook(self._audit)

    def _audit(self, event: str, arguments: tuple[object, ...]) -> None:
        if event in _BARRED_EVENTS:
            raise OutOfBounds(event)
        if not (self.is_up and event in _FILE_EVENTS and isinstance(path := arguments[0], str | Path)):
            return
        if not (os.path.realpath(path) + os.sep).startswith(self._folders):
            raise OutOfBounds(path)


def main() -> None:
    leave_the_network()
    # libFuzzer looks at the memory in use only once a second. This stops one huge request.
    resource.setrlimit(resource.RLIMIT_DATA, (2 * _MEGABYTES << 20,) * 2)
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    import atheris

    with atheris.instrument_imports(include=["vl_tasks"]):
        from fuzz_targets import TARGETS

    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(f"{__doc__}\nTargets: {', '.join(TARGETS)}")
    target = TARGETS[sys.argv[1]]
    logging.disable()
    warnings.simplefilter("ignore")
    flags = [f"-timeout={_SECONDS_FOR_AN_INPUT}", f"-rss_limit_mb={_MEGABYTES}", "-print_final_stats=1"]
    flags.append(f"-artifact_prefix={Path.cwd()}/{sys.argv[1]}-")
    # Native readers report no coverage, so libFuzzer would drop or shrink the seeds that reach them.
    flags += ["-keep_seed=1", "-reduce_inputs=0"]
    given = [each if each.startswith("-") else str(Path(each).absolute()) for each in sys.argv[2:]]
    scratch = tempfile.mkdtemp(prefix="vl-harness-fuzz-")
    corpus, work, fence = Path(scratch, "corpus"), Path(scratch, "work"), Fence(scratch)
    corpus.mkdir()
    work.mkdir()
    os.chdir(work)
    for number, seed in enumerate(target.seeds()):
        (corpus / str(number)).write_bytes(seed)
        target.run(seed)  # so that late imports happen before the fence is up

    def run(data: bytes) -> None:
        fence.is_up = True
        try:
            target.run(data)
        except OutOfBounds:
            pass
        finally:
            fence.is_up = False

    replays = any(Path(each).is_file() for each in given)
    atheris.Setup([sys.argv[0], *flags, *given, *([] if replays else [str(corpus)])], run)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
