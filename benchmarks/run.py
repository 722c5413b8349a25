"""Times vl-harness and each installed peer in turn, checks that their answers agree, and prints medians and ratios."""

import argparse
import sys
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any

from inputs import Inputs
from timing import Timed
from workloads import WORKLOADS


def agree(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, dict):  # recalls, which peers give in float32 or to five decimals
        return all(abs(value - theirs[name]) < 1e-5 for name, value in ours.items())
    return bool(ours == theirs)


def compare(name: str, inputs: Inputs, repeats: int) -> bool:
    """Prints a line for each rival. False if any answers differ."""
    ours, rivals = WORKLOADS[name](inputs)
    for rival in rivals:
        if not find_spec(rival.package):
            print(f"| {name} | {rival.name} | not installed | | | | |")
    rivals = [rival for rival in rivals if find_spec(rival.package)]
    rounds: list[list[Timed]] = [
        [ours.run(), *(rival.contender.run() for rival in rivals)] for _ in range(repeats if rivals else 0)
    ]
    all_agree = True
    for column, rival in enumerate(rivals, 1):
        mine, theirs = (median(getattr(each[side], rival.clock) for each in rounds) for side in (0, column))
        is_same = all(agree(each[0].answers, each[column].answers) for each in rounds)
        verdict = f"{rival.target:.2f}, {'met' if theirs / mine >= rival.target else 'MISSED'}"
        label = rival.name if rival.clock == "whole" else f"{rival.name}, after loading"
        cells = name, label, f"{theirs:.2f}", f"{mine:.2f}", f"{theirs / mine:.2f}", verdict
        print("|", " | ".join([*cells, "same" if is_same else "DIFFERENT"]), "|", flush=True)
        if not is_same:
            print(f"ours:   {rounds[0][0].answers}\ntheirs: {rounds[0][column].answers}", file=sys.stderr)
        all_agree &= is_same
    return all_agree


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "coco", type=Path, help="holds annotations/captions_val2017.json, and 180 photos in val2017/"
    )
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--lmms_batch_sizes", type=int, nargs="+", default=[1, 4, 16])
    parser.add_argument("--folder", type=Path, default=Path("results/benchmarks"), help="for models and rows")
    arguments = parser.parse_args()
    inputs = Inputs(arguments.coco, arguments.folder, arguments.lmms_batch_sizes)
    print(
        "| Workload | Against | Theirs, s | Ours, s | Ratio | Target | Answers |\n|---|---|--:|--:|--:|---|---|"
    )
    verdicts = [compare(name, inputs, arguments.repeats) for name in arguments.only]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
