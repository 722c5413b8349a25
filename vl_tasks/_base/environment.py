"""What the environment says about this process."""

import os


def is_launched() -> bool:
    """Whether this process is one of several that a launcher started for one run."""
    return int(os.environ.get("WORLD_SIZE", "1")) > 1 and "RANK" in os.environ


def cores_for_each(processes: int) -> int:
    """The cores for each of so many processes. Under Slurm or in a container not all may be used."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, cores // processes)
