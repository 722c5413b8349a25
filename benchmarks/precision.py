"""`--precision 1.0` on VQAv2's size: the requests that it saves, and how often its interval has the whole task's score.

Usage: precision.py [TRIALS]. The data is simulated. An image has 3 questions or more, with a long tail. Its
questions share a part of their difficulty. Ten people answer each, and the model always says yes.
"""

import io
import json
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy
from PIL import Image
from scipy.special import ndtri

from timing import Contender
from vl_tasks._interfaces.metric import SHARE
from vl_tasks._stats.estimates import estimate
from vl_tasks._stats.sampling import RandomOrder, StoppingRule
from vl_tasks._types.statistics import Cases, Floats, Indices

QUESTIONS, IMAGES, POINTS = 214_354, 40_504, 1.0
SCORES = numpy.array([0, 0.3, 0.6, 0.9, 1])
"""VQA accuracy, by how many people gave the model's answer."""
TYPICAL = (0.22, 0.06, 0.05, 0.05, 0.62)
WORKLOADS = {
    "a typical model": (TYPICAL, 0.15),
    "strongly alike within an image": (TYPICAL, 0.5),
    "a score near 100": ((0.015, 0.002, 0.002, 0.011, 0.97), 0.15),
    "a score near 0": ((0.99, 0.004, 0.002, 0.001, 0.003), 0.15),
}
"""The share of the rows with each score, and the share of a question's difficulty that is its image's."""

_PLUGIN = """from vl_tasks import Model

class Yes(Model):
    def fingerprint(self):
        return {}

    def generate(self, batch):
        return ["yes"] * len(batch)
"""


def simulated_images() -> Indices:
    """Each question's image."""
    rng = numpy.random.default_rng(0)
    interest = rng.lognormal(sigma=1.3, size=IMAGES)
    sizes = 3 + rng.multinomial(QUESTIONS - 3 * IMAGES, interest / interest.sum())
    return numpy.repeat(numpy.arange(IMAGES), sizes)


def simulated_agreement(images: Indices, shares: tuple[float, ...], of_image: float) -> Indices:
    """For each question, how many people agree with the model."""
    rng = numpy.random.default_rng(1)
    shared, own = rng.normal(size=IMAGES)[images], rng.normal(size=QUESTIONS)
    ease = of_image**0.5 * shared + (1 - of_image) ** 0.5 * own
    return numpy.digitize(ease, ndtri(numpy.cumsum(shares)[:-1]))


def correlation_within_images(images: Indices, scores: Floats) -> float:
    """Of the scores of neighbouring questions on one image."""
    is_pair = images[1:] == images[:-1]
    return float(numpy.corrcoef(scores[1:][is_pair], scores[:-1][is_pair])[0, 1])


def order_of(images: Indices, seed: int) -> RandomOrder:
    """As the command draws it, where an image's number is the id of its first question."""
    return RandomOrder(images, list(map(str, range(IMAGES))), seed)


def trial(order: RandomOrder, images: Indices, scores: Floats) -> tuple[int, tuple[float, float]]:
    """The rows and the interval at which the harness stops."""
    rule = StoppingRule(POINTS / 100, SHARE)
    size: int | None = rule.first_size(order)
    while size is not None:
        rows = order.rows(size)
        found = estimate(Cases(numpy.arange(len(rows)), scores[rows], len(rows)), images[rows], 0, SHARE)
        size = rule.next_size(order, size, found)
    assert found.interval is not None
    return len(rows), found.interval


def write_task(folder: Path, images: Indices, agreeing: Indices) -> Path:
    """The task, and beside it the plugin of the model `yes`."""
    stream = io.BytesIO()
    Image.new("RGB", (32, 32), "grey").save(stream, "JPEG")
    for number in range(IMAGES):
        (folder / f"{number}.jpg").write_bytes(stream.getvalue() + str(number).encode())
    previous = None
    with (folder / "rows.jsonl").open("w") as lines:
        for number, (image, count) in enumerate(zip(images.tolist(), agreeing.tolist(), strict=True)):
            row = {
                "id": f"{image}_{number}" if image == previous else image,
                "image": f"{image}.jpg",
                "question": f"Is it {number}?",
                "answers": ["yes"] * count + ["no"] * (10 - count),
            }
            lines.write(json.dumps(row) + "\n")
            previous = image
    (info := folder / "plugin" / "yes_model-1.dist-info").mkdir(parents=True)
    (info.parent / "yes_model.py").write_text(_PLUGIN)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: yes-model\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[vl_harness.models]\nyes = yes_model:Yes\n")
    (folder / "vqa.yaml").write_text("task: vqa\nkind: vqa\ndataset: rows.jsonl\nmetrics: [vqa_accuracy]\n")
    return folder / "vqa.yaml"


def run_command(task: Path, *flags: object) -> dict[str, Any]:
    """Runs with an empty cache, prints a line of the table, and returns the results."""
    command = ["-m", "vl_tasks", "--tasks", task, "--model", "yes", "--output_path", "out", *flags]
    contender = Contender(
        command, lambda out: {"answers": json.loads((out / "out/results.json").read_bytes())}
    )
    timed = contender.run(python_path=task.parent / "plugin")
    results: dict[str, Any] = timed.answers
    low, high = results["intervals"]["vqa"]["vqa_accuracy"]
    score = (
        f"{100 * results['results']['vqa']['vqa_accuracy,none']:.2f} ({100 * low:.2f} to {100 * high:.2f})"
    )
    label, requests = " ".join(map(str, flags)) or "all rows", results["requests"]["vqa"]["computed"]
    print(
        f"| {label} | {requests:,} | {QUESTIONS / requests:.1f}x | {score} | {timed.cpu_seconds:.1f} |",
        flush=True,
    )
    return results


def through_the_command() -> None:
    """Also checks that the command and `trial` stop at the same rows."""
    images = simulated_images()
    agreeing = simulated_agreement(images, *WORKLOADS["a typical model"])
    print("| Command | Requests | Fewer | Score | CPU seconds |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        task = write_task(Path(scratch), images, agreeing)
        sampled, whole = run_command(task, "--precision", POINTS), run_command(task)
    rows, interval = trial(order_of(images, seed=0), images, SCORES[agreeing])
    assert sampled["requests"]["vqa"]["computed"] == rows
    assert numpy.allclose(sampled["intervals"]["vqa"]["vqa_accuracy"], interval)
    assert numpy.isclose(whole["results"]["vqa"]["vqa_accuracy,none"], SCORES[agreeing].mean())


def in_trials(count: int) -> None:
    print(
        "| Workload | Score | Correlation | Mean rows | Fewer | Most rows | Coverage, % |\n|---|" + "--:|" * 6
    )
    images = simulated_images()
    scores_of = {name: SCORES[simulated_agreement(images, *each)] for name, each in WORKLOADS.items()}
    stops = defaultdict(list)
    for seed in range(count):
        order = order_of(images, seed)
        for name, scores in scores_of.items():
            stops[name].append(trial(order, images, scores))
    for name, scores in scores_of.items():
        truth = scores.mean()
        sizes, intervals = zip(*stops[name], strict=True)
        covered = sum(low <= truth <= high for low, high in intervals)
        print(
            f"| {name} | {100 * truth:.1f} | {correlation_within_images(images, scores):.2f} "
            f"| {numpy.mean(sizes):,.0f} | {QUESTIONS / numpy.mean(sizes):.1f}x | {max(sizes):,} "
            f"| {100 * covered / count:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    in_trials(int(sys.argv[1]) if sys.argv[1:] else 1000)
    print()
    through_the_command()
