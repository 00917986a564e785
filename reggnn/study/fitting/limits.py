"""What a study will need in memory, worked out before it starts."""

from typing import NamedTuple

import numpy as np
from joblib import cpu_count

from reggnn import memory
from reggnn.options import NONE
from reggnn.selection import selection_bytes
from reggnn.study.design.plan import Design

FIT_BYTES = 1e3  # the bookkeeping of one fit


class Need(NamedTuple):
    """The bytes that a stage's workers share, and the bytes of each."""

    stage: str
    shared: float
    each: float


def _stages(design: Design) -> list[Need]:
    X, columns = design.sample.cohort.connectomes, 1 + (design.settings.permutations or 0)
    needs = [
        Need(name, *np.sum([solver.memory(len(X), d, columns) for d in design.regions(name)], 0))
        for name, solver in design.solvers.items()
    ]
    # The embeddings of all closed forms are held at once.
    embedded = sum(need.shared for need in needs if design.solvers[need.stage].closed_form)
    needs = [need._replace(shared=max(need.shared, embedded)) for need in needs]
    if selecting := [measure for measure in design.settings.measures if measure != NONE]:
        needs.insert(0, Need("selection", *selection_bytes(X, selecting, design.protocol.released)))
    # One process alone fits the saved model and finds its patterns: copies of the edges, a table.
    pairs = sum(each.connectomes[0].size for each in design.sample.cohort.sets.values())
    return [*needs, Need("the final fit", embedded + (9 * len(X) + 200) * pairs, 1)]


def _results_bytes(design: Design) -> float:
    """The permuted scores, and every row's predictions of them."""
    n, total = len(design.sample.y), 0.0
    splits = len(design.outer) + len(design.inner) * max(len(design.settings.k), 1)
    for row, permutations in design.rows.items():
        together = design.solvers[row.model].columns if row.measure == NONE else 1
        total += (1 + permutations) * (
            8 * n * design.settings.repeats + FIT_BYTES * splits / together
        )
    columns = 1 + (design.settings.permutations or 0)
    return total + 48 * n * columns * design.settings.repeats  # to permute, and to test one row


def count_workers(design: Design) -> int:
    """The settings' jobs, or as many as cores and memory allow. Refuses what cannot fit."""
    jobs, (n, d, _) = design.settings.jobs, design.sample.cohort.connectomes.shape
    local = 0 if design.settings.scheduler else jobs or 1  # a cluster's memory is not known here
    count, results = jobs or cpu_count(), _results_bytes(design)
    for need in _stages(design):
        one_fits = results + need.shared + need.each <= memory.available()
        fewer_jobs = "fewer jobs, " if local > 1 and one_fits else ""
        memory.require(
            results + need.shared + need.each * local,
            f"Running {need.stage} on {n:,} subjects of {d} regions",
            f"Ask for more memory, or use {fewer_jobs}fewer subjects, a smaller atlas, fewer "
            "permutations or another model.",
        )
        if local and not jobs:
            room = memory.available() - results - need.shared
            count = max(1, min(count, int(room // need.each)))
    return count
