"""The vLLM that the user has installed, which may lie in another environment, and the GPUs that it would see."""

import os
import re
import shutil
import subprocess
from functools import cached_property
from pathlib import Path

from vl_tasks.errors import UsageError, log
from vl_tasks.tools import can_keep, hash_value, write_atomically

_OF_OUR_PYTHON = re.compile(r"PYTHON(PATH|HOME|USERBASE|STARTUP|EXECUTABLE)|VIRTUAL_ENV")
_OF_OUR_LAUNCHER = re.compile(
    r"((LOCAL|GROUP|ROLE|NODE)_)?(RANK|WORLD_SIZE)|(MASTER|TORCHELASTIC|ACCELERATE)_\w+"
)
_DEFAULTS = {"VLLM_NO_USAGE_STATS": "1", "VLLM_HOST_IP": "127.0.0.1", "PYTHONUNBUFFERED": "1"}
_VERSION = re.compile(r"^\d+\.\d+\S*$", re.MULTILINE)


class Installation:
    """A `vllm` command, with its version and the variables that it runs under."""

    def __init__(self, executable: str, cache_dir: Path | None) -> None:
        found = shutil.which(os.path.expanduser(executable))  # noqa: PTH111 (a Path would drop "./")
        if found is None:
            raise UsageError(
                f"--model: there is no command '{executable}'. Install vLLM in an environment of its own, and pass "
                "--model_args executable=ENVIRONMENT/bin/vllm. For a server that is up, pass base_url."
            )
        self.path = Path(found).absolute()
        # An upgrade writes the command's file anew.
        stamp = hash_value([str(self.path), self.path.stat().st_mtime_ns])
        self._version_file = cache_dir / "hashes" / f"{stamp}.vllm" if cache_dir else None

    def environment(self) -> dict[str, str]:
        """Our variables, without those that would point it to our packages or make it one of our processes."""
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not (_OF_OUR_PYTHON.fullmatch(name) or _OF_OUR_LAUNCHER.fullmatch(name))
        }
        # It compiles kernels with the programs of its own environment.
        path = os.pathsep.join([str(self.path.resolve().parent), os.environ.get("PATH", os.defpath)])
        return _DEFAULTS | inherited | {"PATH": path}

    @cached_property
    def version(self) -> str:
        """Its release, such as 0.32.0. vLLM takes many seconds to say it, so the cache keeps it."""
        if self._version_file and self._version_file.is_file():
            return self._version_file.read_text(encoding="utf-8")
        log.info("Asking %s for its version.", self.path)
        try:
            done = subprocess.run(
                [self.path, "--version"],
                env=self.environment(),
                capture_output=True,
                text=True,
                errors="replace",
            )
        except OSError as error:
            raise UsageError(f"--model: {self.path} cannot be run: {error}") from error
        versions = _VERSION.findall(done.stdout)
        if done.returncode or not versions:
            last_line = (done.stdout + done.stderr).strip().rpartition("\n")[2]
            raise UsageError(f"--model: `{self.path} --version` gave no version. It said: {last_line}")
        return self._remember(versions[-1])

    def require_version(self, running: str) -> None:
        """Refuses a server of another release than the fingerprint's. A wrapper script hides an upgrade."""
        if _release(running) != self.version:
            self._remember(running)
            raise UsageError(
                f"{self.path} was vLLM {self.version} and is now {_release(running)}, whose answers are cached "
                "apart. Run the same command again."
            )

    def _remember(self, version: str) -> str:
        if self._version_file and can_keep(self._version_file.parent):
            write_atomically(self._version_file, _release(version).encode())
        return _release(version)


def _release(version: str) -> str:
    """Without the name of the build, as in 0.32.0+cpu, which the command and the server do not always both give."""
    return version.partition("+")[0]


def gpu_count() -> int:
    """The NVIDIA GPUs that the server will see. Asking torch would depend on how ours was built."""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return len([name for name in visible.split(",") if name.strip() not in ("", "-1")])
    if not shutil.which("nvidia-smi"):
        return 0
    listed = subprocess.run(["nvidia-smi", "--list-gpus"], capture_output=True, text=True).stdout
    return sum(line.startswith("GPU ") for line in listed.splitlines())
