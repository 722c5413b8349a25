"""Times HEAD and an earlier commit side by side, on the workloads of `run.py` and `scale.py`."""

import argparse
import hashlib
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from statistics import median

import scale
from inputs import Inputs
from run import agree
from timing import Contender, Timed
from workloads import WORKLOADS, ours

_ROOT = Path(__file__).resolve().parents[1]
_SCALES = {"scale": 1, "scale_10": 10}
_QUICK_SECONDS, _QUICK_REPEATS = 2, 21


def install(commit: str, folder: Path) -> Path:
    """Installs that commit without its dependencies, which are those of this environment."""
    source, site = folder / "source", folder / "site"
    subprocess.run(["git", "clone", "--quiet", _ROOT, source], check=True)
    subprocess.run(["git", "-C", source, "checkout", "--quiet", commit], check=True)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", site, source], check=True)
    return site


def _hash_of_samples(folder: Path) -> dict[str, object]:
    with (folder / "out/samples/scale.jsonl").open("rb") as stream:
        return {"answers": hashlib.file_digest(stream, "sha256").hexdigest()}


def side_by_side(contender: Contender, sites: list[Path], swap_cores: bool) -> list[Timed]:
    """Both at once, each on a core of its own, so that they meet the same noise."""
    if contender.cores > 1:
        return [contender.run(python_path=site) for site in sites]
    cores = (1, 0) if swap_cores else (0, 1)
    with ThreadPoolExecutor(2) as pool:
        return list(
            pool.map(lambda site, core: contender.run(first_core=core, python_path=site), sites, cores)
        )


def compare(name: str, contender: Contender, sites: list[Path], repeats: int) -> bool:
    """Prints a line. False if the answers differ."""
    rounds = [side_by_side(contender, sites, swap_cores=False)]
    count = _QUICK_REPEATS if rounds[0][0].whole < _QUICK_SECONDS else repeats
    rounds += [side_by_side(contender, sites, swap_cores=number % 2 == 1) for number in range(1, count)]
    then, now = (median(each[side].whole for each in rounds) for side in (0, 1))
    memory = [f"{rounds[0][side].peak_bytes / 1e6:,.0f}" for side in (0, 1)]
    is_same = all(agree(each[0].answers, each[1].answers) for each in rounds)
    cells = (
        name,
        f"{then:.2f}",
        f"{now:.2f}",
        f"{now / then:.2f}",
        *memory,
        "same" if is_same else "DIFFERENT",
    )
    print("|", " | ".join(cells), "|", flush=True)
    return is_same


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("coco", type=Path, help="as for run.py")
    parser.add_argument("--only", nargs="+", choices=[*WORKLOADS, *_SCALES], default=[*WORKLOADS, *_SCALES])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--folder", type=Path, default=Path("results/benchmarks"), help="for models and rows")
    arguments = parser.parse_args()
    inputs, verdicts = Inputs(arguments.coco, arguments.folder, []), []
    print(
        "| Workload | Then, s | Now, s | Ratio | Then, MB | Now, MB | Answers |\n|---|--:|--:|--:|--:|--:|---|"
    )
    with tempfile.TemporaryDirectory() as scratch:
        sites = [
            install(commit, Path(scratch, name))
            for name, commit in (("then", arguments.commit), ("now", "HEAD"))
        ]
        for name in arguments.only:
            if name in _SCALES:
                Path(scratch, name).mkdir()
                task, _ = scale.write_task(Path(scratch, name), _SCALES[name])
                contender = replace(ours(task, "random", None), read=_hash_of_samples)
            else:
                contender, _ = WORKLOADS[name](inputs)
            verdicts.append(compare(name, contender, sites, arguments.repeats))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
