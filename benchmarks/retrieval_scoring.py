"""Times ranking in both directions against the bare matrix product, at COCO's size and at ten times the pairs.

python benchmarks/retrieval_scoring.py [DIMENSIONS]
"""

import statistics
import sys
import time
import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy

from vl_harness_builtin.kinds.common.similarity import rank_positives
from vl_tasks.metric import unit_rows

SIZES = [(5_000, 25_010), (15_812, 79_089)]
REPEATS = 3


def seconds(action: Callable[[], Any]) -> float:
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure(image_count: int, text_count: int, dimensions: int) -> float:
    generator = numpy.random.default_rng(0)
    owners = numpy.arange(text_count) % image_count
    raw_images = generator.standard_normal((image_count, dimensions), numpy.float32)
    raw_texts = raw_images[owners] + 6 * generator.standard_normal((text_count, dimensions), numpy.float32)
    # As in COCO, about one caption in a hundred repeats another.
    contents = numpy.arange(text_count)
    contents[1::100] = contents[:-1:100]
    raw_texts = raw_texts[contents]
    pairs = numpy.stack([numpy.arange(text_count), owners], axis=1)

    def score() -> None:
        images, texts = unit_rows(raw_images), unit_rows(raw_texts)
        rank_positives(texts, images, numpy.arange(image_count), pairs)
        rank_positives(images, texts, contents, pairs[:, ::-1])

    bare, ours = seconds(lambda: raw_images @ raw_texts.T), seconds(score)
    tracemalloc.start()
    score()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(
        f"{image_count:,} x {text_count:,} x {dimensions}: product {bare:.2f} s, both directions {ours:.2f} s "
        f"({ours / bare:.2f} times), extra memory {peak / 1e6:.0f} MB"
    )
    return ours


if __name__ == "__main__":
    small, large = (measure(*size, int(sys.argv[1]) if sys.argv[1:] else 512) for size in SIZES)
    print(f"Ten times the pairs took {large / small:.1f} times as long.")
