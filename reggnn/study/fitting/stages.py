"""Many selections or fits, cut into jobs for the workers."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from reggnn.measures import PairFeatures
from reggnn.study.design.embeddings import Embeddings
from reggnn.study.fitting import jobs
from reggnn.study.fitting.jobs import Batch, Fit, Fitted, Selection, Work
from reggnn.study.fitting.workers import Stage, Workers
from reggnn.study.protocols import Protocol

LIKE_SIZE = 0.95  # fits made together step until the longest is done, so their sizes must be close
Selected = dict[tuple[int, int, str, int], list[int]]  # by split, column, measure and k


def select_all(
    work: Work, X: np.ndarray, todo: list[Selection], protocol: Protocol, workers: Workers
) -> Selected:
    """The subjects of every selection, best first."""

    def pair_features() -> PairFeatures:
        pairs = PairFeatures(
            X, protocol.shrinkage, todo[0].measures, workers.count, released=protocol.released
        )
        pairs.tabulate(workers.count)
        return pairs

    done = workers.run(Stage("Selecting", jobs.select, work, pair_features, threads=True), todo)
    return {
        (job.split, job.column, measure, k): selected
        for job, result in zip(todo, done, strict=True)
        for measure in job.measures
        for k, selected in zip(job.ks, result[measure], strict=True)
    }


def _batches(work: Work, fits: list[Fit]) -> Iterator[list[Fit]]:
    """One model's fits as jobs. The cut does not depend on the workers, so any number resume it."""
    batch: list[Fit] = []
    for fit in sorted(fits, key=lambda fit: -len(work.rows(fit))):
        if batch:
            solver, longest = work.solvers[fit.model], len(work.rows(batch[0]))
            room = solver.batch_size(longest, work.regions[fit.model], fit.selected is not None)
            unlike = not solver.closed_form and len(work.rows(fit)) < LIKE_SIZE * longest
            if len(batch) >= room or unlike:
                yield batch
                batch = []
        batch.append(fit)
    if batch:
        yield batch


def _as_job(work: Work, fits: list[Fit]) -> Batch:
    last_column = max(fit.columns[-1] for fit in fits)
    return Batch(fits, work.marks.get(fits[0].model, ""), work.permutations_behind(last_column))


def _fit_stage(
    work: Work, embeddings: Embeddings, fits: list[Fit], closed_form: bool, workers: Workers
) -> dict[Fit, Fitted]:
    solvers = {name: s for name, s in work.solvers.items() if s.closed_form == closed_form}
    batches = [
        batch
        for name in solvers
        for batch in _batches(work, [fit for fit in fits if fit.model == name])
    ]
    with_final = work.final is not None and work.final.model in solvers
    if work.final and with_final:
        batches.append([work.final])
    costs = [len(b) * len(work.rows(b[0])) * solvers[b[0].model].cost for b in batches]

    def inputs() -> dict[str, Any]:
        return {name: embeddings.for_solver(solver) for name, solver in solvers.items()}

    label = "Fitting" if closed_form else "Training"
    stage = Stage(label, jobs.cross_validate, work, inputs, threads=closed_form)
    done = workers.run(stage, [_as_job(work, batch) for batch in batches], costs, with_final)
    return {
        fit: fitted
        for batch, results in zip(batches, done, strict=True)
        if results
        for fit, fitted in zip(batch, results, strict=True)
    }


def fit_all(
    work: Work, embeddings: Embeddings, fits: Iterable[Fit], workers: Workers
) -> dict[Fit, Fitted]:
    """What each distinct fit gives. Closed forms run on threads, and the rest in processes."""
    distinct = list(dict.fromkeys(fits))
    closed = _fit_stage(work, embeddings, distinct, True, workers)
    return closed | _fit_stage(work, embeddings, distinct, False, workers)
