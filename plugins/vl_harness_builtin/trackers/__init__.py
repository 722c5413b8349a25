"""The experiment trackers. Each imports its package only when it logs."""

from importlib.util import find_spec

from vl_tasks.errors import UsageError


def require_extra(name: str) -> None:
    """Raises `UsageError` unless the package of this name is installed. An extra of that name brings it."""
    found = find_spec(name)
    # A folder of logs that is called `wandb` or `tensorboard` passes for a package, but has no origin.
    if found is None or found.origin is None:
        raise UsageError(f"The tracker {name} needs its package. Run: pip install {name}")
