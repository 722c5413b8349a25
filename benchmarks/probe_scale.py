"""Time and memory of the linear probe's solver at ImageNet's size, on made-up embeddings.

python benchmarks/probe_scale.py [ITERATIONS] [DEVICE]
"""

import resource
import sys
import time

import numpy

from vl_harness_builtin.kinds.classification.probe import Problem

ROWS, TEST_ROWS, DIMENSIONS, CLASSES = 1_281_167, 50_000, 512, 1000

if __name__ == "__main__":
    iterations, device = int(sys.argv[1]) if sys.argv[1:] else 3, sys.argv[2] if sys.argv[2:] else "cpu"
    generator = numpy.random.default_rng(0)
    labels = generator.integers(CLASSES, size=ROWS + TEST_ROWS)
    centres = generator.standard_normal((CLASSES, DIMENSIONS), numpy.float32)
    features = generator.standard_normal((len(labels), DIMENSIONS), numpy.float32)
    for first in range(0, len(labels), 10_000):
        block = slice(first, first + 10_000)
        features[block] = (features[block] + 0.2 * centres[labels[block]]) / DIMENSIONS**0.5

    start = time.perf_counter()
    problem = Problem(features, labels[:ROWS].tolist(), CLASSES, iterations, device)
    classifier = problem.fit(range(ROWS), strength=1)
    guesses = numpy.concatenate(
        [each.argmax(1) for each in problem.scores(classifier, range(ROWS, len(labels)))]
    )
    print(
        f"{iterations} iterations over {ROWS:,} x {DIMENSIONS} for {CLASSES:,} classes: "
        f"{time.perf_counter() - start:.0f} s, accuracy {(guesses == labels[ROWS:]).mean():.3f}, "
        f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB "
        f"of which the embeddings are {features.nbytes / 1e9:.1f}"
    )
