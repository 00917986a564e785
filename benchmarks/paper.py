"""The RegGNN paper's experiment, against the plain baseline of ``tests/plain.py``.

Ours is run whole, on every core. The plain way would take most of a day, so it is timed on a
sample and extrapolated. It gets its better time of one thread and torch's default, computes a
pair's centralities once for all five measures and a whole cohort, and selects once for all models.
"""

import os
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import torch
from joblib import cpu_count
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

from benchmarks.timing import PeakMemory, timed
from reggnn import SampleSelector, load_cohort
from reggnn.experiments import paper
from reggnn.measures import MEASURES, PairFeatures
from reggnn.study.settings import K_RANGE
from tests import plain

NETWORKS = {"reggnn": 300, "pna-s": 15, "pna-v": 10}  # epochs in a sample of 10 subjects
BASELINE = "plain, extrapolated"


def _row(job, ours, baseline, note):
    return {"job": job, "ours_s": ours, "baseline": BASELINE, "baseline_s": baseline, "note": note}


def _best(function, *args):
    """The better time of one thread and of the default."""
    threads = torch.get_num_threads()
    with threadpool_limits(1):
        torch.set_num_threads(1)
        alone = timed(function, *args)[0]
    torch.set_num_threads(threads)
    return min(alone, timed(function, *args)[0])


def _plain_pair(P, measure):
    pairs = list(combinations(P[::45], 2))
    plain.features(measure, *pairs[0])
    return _best(lambda: [plain.features(measure, *pair) for pair in pairs]) / len(pairs)


def _plain_regression(X, y, measure):
    """One inner fold's least squares. Its features come from the library, untimed."""
    first, second = np.triu_indices(len(y) * 9 // 10, 1)
    pairs = PairFeatures(X, 0, [measure])
    parts = np.array_split(np.arange(len(first)), 20)
    rows = np.vstack([pairs.features(measure, first[i], second[i]) for i in parts]).astype(float)
    return timed(plain.regress, rows, np.abs(y[first] - y[second]))[0]


def plain_step(X, y, name):
    network = plain.Network(name, X[:10]).fit(X[:10], y[:10], 1)
    return _best(network.fit, X[:10], y[:10], NETWORKS[name]) / (10 * NETWORKS[name])


def count_steps(n):
    """Training steps of one architecture on one task."""
    return 100 * (2 * n + 3 * len(MEASURES) * sum(K_RANGE))


def _all_pairs(X, measure):
    with threadpool_limits(1):
        PairFeatures(X, 0, [measure], cpu_count()).tabulate(cpu_count())


def run():
    cohorts = {group: load_cohort(f"paper-{group.lower()}") for group in ("NT", "ASD")}
    X, y = cohorts["NT"].connectomes, cohorts["NT"].published["FIQ"].to_numpy()
    pairs = {group: len(c) * (len(c) - 1) // 2 for group, c in cohorts.items()}

    # Ours first, while this process is still small. REGGNN_RUNS keeps the grid for `make results`.
    with TemporaryDirectory() as scratch, PeakMemory() as memory:
        work = Path(os.environ.get("REGGNN_RUNS", scratch), "paper")
        if work.exists():
            raise SystemExit(f"{work} holds finished work, which would spoil the timing.")
        start = perf_counter()
        results = [paper.grid(work, cohorts[group], target) for group, target in paper.TASKS]
        grid_s = perf_counter() - start
    # Each worker's time in NT FIQ's fits, over the workers.
    ours = results[0].fits.groupby("model")["seconds"].sum() / cpu_count()
    step = {name: plain_step(X, y, name) for name in NETWORKS}

    pair = {measure: _plain_pair(plain.spd(X), measure) for measure in MEASURES[:-1]}
    rows = [
        _row(
            f"`{measure}`, a pair",
            min(timed(_all_pairs, X, measure)[0] for _ in range(2)) / pairs["NT"],
            pair[measure],
            f"all {pairs['NT']:,} NT pairs, logarithms included",
        )
        for measure in ("dc", "ec", "cc")
    ]
    train, _ = next(KFold(3, shuffle=True, random_state=1).split(y))
    regression = {m: _plain_regression(X[train], y[train], m) for m in MEASURES}
    selector = SampleSelector("tm", K_RANGE[-1], shrinkage=0)
    rows.append(
        _row(
            "`tm` selection in one fold",
            min(timed(selector.fit, X[train], y[train])[0] for _ in range(2)),
            10 * regression["tm"] + pair["tm"] * len(train) * (len(train) - 1) / 2,
            f"{len(train)} NT subjects; one of the ten plain regressions timed",
        )
    )
    steps = count_steps(len(X))
    rows += [
        _row(
            f"{name}: training over the NT FIQ grid",
            float(ours[name]),
            step[name] * steps,
            f"{steps:,} steps, {step[name] * 1e3:.2f} ms each the plain way",
        )
        for name in NETWORKS
    ]
    sizes = [len(cohorts[group]) for group, _ in paper.TASKS]
    parts = {
        "training": sum(step.values()) * sum(map(count_steps, sizes)),
        "features": sum(pair[m] for m in ("a", "g", "tm", "cnu")) * sum(pairs.values()),
        "regressions": sum(regression.values()) * 30 * sum((n / len(X)) ** 2 for n in sizes),
    }
    note = ", ".join(f"{name} {seconds / 3600:.1f} h" for name, seconds in parts.items())
    return [*rows, _row("Tables 2 and 3", grid_s, sum(parts.values()), f"plain: {note}; {memory}")]
