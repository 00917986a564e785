"""What a worker does: select subjects in a fold, or fit a model to some subjects."""

import hashlib
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, NamedTuple, NotRequired, TypedDict

import numpy as np

from reggnn import selection
from reggnn.measures import PairFeatures
from reggnn.models.solver import Problem, Solution, Solver
from reggnn.study.design.confounds import confound_effect
from reggnn.study.design.folds import Split


class Fit(NamedTuple):
    """One model in one split, for some score columns, on everyone or on `selected`."""

    model: str
    split: int
    columns: range
    selected: tuple[int, ...] | None


class Batch(NamedTuple):
    """A job: fits of one model. It is stored under its `repr`, so that holds the model's mark."""

    fits: list[Fit]
    mark: str
    permutations: int  # see `Work.permutations_behind`


class Fitted(TypedDict):
    """What is kept of a fit."""

    added: np.ndarray  # (test, columns): the prediction, less that of `Work.baseline`
    seconds: float
    details: dict[str, Any]
    solution: NotRequired[Solution]  # of `Work.final` alone


@dataclass(frozen=True)
class Work:
    """What all jobs share. It travels to a worker once, with the inputs of one stage."""

    Y: np.ndarray  # the scores, then their permutations
    splits: list[Split]
    confounds: list[np.ndarray | None]  # everyone's, as each split's training subjects code them
    persons: np.ndarray | None  # see `Sample.repeats`
    solvers: dict[str, Solver]
    regions: dict[str, int]  # of each model's first input
    seed: int
    in_bytes: bool = False  # whether selection subtracts scores as unsigned bytes, which wrap
    marks: dict[str, str] = field(default_factory=dict)  # a hash of each model's settings and code
    final: Fit | None = None  # the saved model's fit, where it can be made beside the folds

    def rows(self, fit: Fit) -> np.ndarray:
        """The subjects that a fit trains on."""
        return self.splits[fit.split].train if fit.selected is None else np.array(fit.selected)

    def permutations_behind(self, column: int) -> int:
        """On how many permutations a score column depends: with another number, each is another."""
        return self.Y.shape[1] - 1 if column else 0

    def residuals(self, split: int, columns: range) -> np.ndarray:
        """Everyone's scores, less the confounds' effect as this split learns it."""
        Y = self.Y[:, columns.start : columns.stop]
        return Y - confound_effect(Y, self.confounds[split], self.splits[split].train)

    def baseline(self, split: int, columns: range) -> np.ndarray:
        """What a model adds to, for the test subjects: the mean, with any confounds' effect."""
        Y, (_, _, train, test, _) = self.Y[:, columns.start : columns.stop], self.splits[split]
        return Y[train].mean(axis=0) + confound_effect(Y, self.confounds[split], train)[test]


class Selection(NamedTuple):
    """One split and score column, with all the measures and sizes, which share their passes."""

    split: int
    column: int
    measures: tuple[str, ...]
    ks: tuple[int, ...]
    permutations: int = 0  # see `Work.permutations_behind`


def select(work: Work, pairs: PairFeatures, job: Selection) -> dict[str, list[list[int]]]:
    """For each measure and each k, the subjects selected, best first."""
    train = work.splits[job.split].train
    y = work.residuals(job.split, range(job.column, job.column + 1))[train, 0]
    if work.in_bytes and np.array_equal(y, y.round()):
        y = y.astype(np.uint8)
    best = selection.select(pairs, train, y, job.measures, job.ks, work.seed)
    return {measure: [train[each].tolist() for each in best[measure]] for measure in job.measures}


def seed_for(seed: int, rows: np.ndarray) -> int:
    """A fit's seed follows from the study's, and from who it trains on.

    Equal selections so give equal networks, and different ones independent draws.
    """
    digest = hashlib.sha256(repr((seed, rows.tolist())).encode()).digest()
    return int.from_bytes(digest[:4]) >> 1


def removes_confounds(solver: Solver, selected: bool) -> bool:
    """Whether confounds leave the features too. A selection is too small to learn their effect."""
    return solver.takes_confounds and not selected


def fit_models(
    work: Work, inputs: Any, fits: list[Fit], keep_model: bool = False
) -> list[Solution]:
    """The one way that a model is fitted, in cross-validation and for saving. It learns what the
    confounds leave of its training subjects' scores."""
    solver, problems = work.solvers[fits[0].model], []
    for fit in fits:
        rows = work.rows(fit)
        adjusted = removes_confounds(solver, fit.selected is not None)
        problem = Problem(
            train=rows,
            test=work.splits[fit.split].test,
            scores=work.residuals(fit.split, fit.columns)[rows],
            confounds=work.confounds[fit.split] if adjusted else None,
            persons=work.persons if solver.takes_persons else None,
            regions=work.regions[fit.model],
            seed=seed_for(work.seed, rows),
            keep_model=keep_model,
        )
        problems.append(problem)
    return solver.solve(inputs, problems)


def cross_validate(work: Work, inputs: dict[str, Any], batch: Batch) -> list[Fitted]:
    """Make some fits of one model, and keep their predictions of the test subjects."""
    fits, start = batch.fits, perf_counter()
    solutions = fit_models(work, inputs[fits[0].model], fits, keep_model=fits == [work.final])
    seconds = (perf_counter() - start) / len(fits)
    results = []
    for fit, solution in zip(fits, solutions, strict=True):
        mean = work.Y[work.splits[fit.split].train, fit.columns.start : fit.columns.stop].mean(0)
        details = {name: np.asarray(value).tolist() for name, value in solution.details.items()}
        added = (solution.predicted - mean).astype(np.float32)
        results.append(Fitted(added=added, seconds=seconds, details=details))
    if fits == [work.final]:
        results[0]["solution"] = solutions[0]
    return results
