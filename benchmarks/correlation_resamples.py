"""Times the 1,000 stratified resamples at Flickr8K-CF's size against the same loop over SciPy.

python benchmarks/correlation_resamples.py
"""

import time

import numpy
from scipy import stats

from vl_harness_builtin.kinds.correlation.rank_correlation import Correlations

ROWS = 47_830

if __name__ == "__main__":
    generator = numpy.random.default_rng(0)
    voters = generator.integers(3, 7, ROWS)
    ratings = generator.binomial(voters, 0.15) / voters
    scores = ratings + generator.normal(size=ROWS)

    start = time.perf_counter()
    ours = Correlations(scores, ratings).resampled
    middle = time.perf_counter()
    theirs = []
    for weights in Correlations(scores, ratings).stratified_weights():
        x, y = scores[weights > 0], ratings[weights > 0]
        theirs.append([stats.spearmanr(x, y)[0], *(stats.kendalltau(x, y, variant=each)[0] for each in "bc")])
    print(
        f"ours {middle - start:.1f} s, SciPy {time.perf_counter() - middle:.1f} s, "
        f"largest difference {numpy.abs(ours - theirs).max():.1e}"
    )
