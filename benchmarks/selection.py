"""Selection with every measure at biobank size, on one core: time, growth and peak memory."""

import sys

from benchmarks.timing import run_watched

SELECT = """
import sys, numpy as np
from threadpoolctl import threadpool_limits
from reggnn.datasets import simulate
from reggnn.measures import MEASURES, PairFeatures
from reggnn.selection import vote
n = int(sys.argv[1])
cohort = simulate(n)
with threadpool_limits(1):
    pairs = PairFeatures(cohort.connectomes, 0.3)
    vote(pairs, np.arange(n), cohort.scores("FIQ"), MEASURES, 15, random_state=0)
"""


def run():
    rows = []
    for n in (565, 1130, 2260):
        pairs = n * (n - 1) // 2
        seconds, peak = run_watched([sys.executable, "-c", SELECT, n])
        rows.append(
            {
                "Selection, all eight measures": f"{n:,} subjects",
                "Pairs": f"{pairs:,}",
                "Time": seconds,
                "Peak memory": f"{peak.bytes / 1e9:.1f} GB",
                "A pair": seconds / pairs,
            }
        )
    return rows
