"""Small tasks for groups, and readers of their errors and comparisons."""

import json
from pathlib import Path

from support.files import write_task


def member(name, images, metrics=("pairwise_accuracy",)):
    rows = [{"image": image, "caption": f"{name} {n}", "foil": "foil"} for n, image in enumerate(images)]
    return write_task(name, "foil", rows, metrics=list(metrics))


def names(numbers, folder=""):
    return [f"{folder}{n}.png" for n in numbers]


def stderr(results, name, metric="pairwise_accuracy"):
    return results["results"][name][f"{metric}_stderr,none"]


def comparisons(cli, arguments=""):
    cli(f"compare a b --output_path c.json {arguments}").succeeded()
    return {each["task"]: each for each in json.loads(Path("c.json").read_text())["comparisons"]}
