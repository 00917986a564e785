"""A design's rows as fits, and the fits' results as each row's predictions."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from reggnn.models.registry import is_ours
from reggnn.models.solver import Solution
from reggnn.options import NONE
from reggnn.study.design.folds import Split
from reggnn.study.design.plan import Design
from reggnn.study.fitting.jobs import Fit, Fitted, Selection, Work
from reggnn.study.fitting.stages import Selected, fit_all, select_all
from reggnn.study.fitting.workers import Workers
from reggnn.study.rows import Row


@dataclass(frozen=True)
class FoldFit:
    """A row's fit to the real scores of one outer fold: a line of ``fits.csv``."""

    split: Split
    n_train: int
    seconds: float
    selected: list[int] | None  # best first
    details: dict[str, Any]


@dataclass(frozen=True)
class Outcome:
    """What a row's model adds to the baseline, out of fold, as (repeats, n, score columns).

    For classes, `inside` has the same for each outer split's training subjects, from its inner
    splits, as (outer splits, n). `final` is the row's fit to everyone, if that is made already.
    """

    added: np.ndarray
    fits: list[FoldFit]
    inside: np.ndarray | None
    final: Solution | None = None


def make_work(design: Design, splits: list[Split], Y: np.ndarray) -> Work:
    """The shared part of the jobs on these splits and score columns."""
    sample, published = design.sample, design.sample.cohort.published
    in_bytes = published is not None and sample.roles.target in published.attrs.get("bytes", ())
    return Work(
        Y=Y,
        splits=splits,
        confounds=[sample.confounds.encode(sample.confounds.fit_coding(s.train)) for s in splits],
        persons=sample.repeats,
        solvers=design.solvers,
        regions={name: design.regions(name)[0] for name in design.solvers},
        seed=design.settings.seed,
        in_bytes=design.protocol.released and in_bytes,
    )


def whole_split(design: Design) -> Split:
    """The split of the saved model, which trains on everyone and predicts them."""
    everyone = np.arange(len(design.sample.y))
    return Split(0, 0, everyone, everyone)


def cross_validation(design: Design, saves: bool) -> Work:
    """The work of a design's folds.

    A lone row is bound to be the verdict's. If the study `saves` its model, that is fitted beside
    the folds, where it would otherwise leave all workers but one idle.
    """
    splits, rows = design.outer + design.inner, list(design.rows)
    lone = len(rows) == 1 and rows[0].measure == NONE
    # A user's estimator might not pickle once it is fitted, and so could not leave a worker.
    if not (saves and lone and is_ours(design.solvers[rows[0].model].model)):
        return make_work(design, splits, design.scores)
    work = make_work(design, [*splits, whole_split(design)], design.scores)
    return replace(work, final=Fit(rows[0].model, len(splits), range(1), None))


def on_selection(
    design: Design, row: Row, k: int, split: int, column: int, selected: Selected
) -> Fit:
    """A row's fit to the k subjects selected for one split and score column."""
    best_first = selected[split, column, row.measure, k]
    subjects = best_first if design.protocol.released else sorted(best_first)
    return Fit(row.model, split, range(column, column + 1), tuple(subjects))


def inner_numbers(design: Design) -> list[list[int]]:
    """For each outer split, the positions of its inner splits among the work's."""
    numbers: dict[tuple[int, int], list[int]] = {(o.repeat, o.fold): [] for o in design.outer}
    for number, split in enumerate(design.inner, len(design.outer)):
        numbers[split.repeat, split.fold].append(number)
    return list(numbers.values())


def _choose_sizes(
    design: Design, work: Work, selected: Selected, workers: Workers
) -> dict[tuple[Row, int, int], int]:
    """By row, outer split and score column, the k that errs least on the inner splits."""
    ks, inner = design.settings.k, inner_numbers(design)
    trials = {
        (row, split, column): {
            k: [on_selection(design, row, k, i, column, selected) for i in inner[split]] for k in ks
        }
        for row, permutations in design.rows.items()
        if row.measure != NONE and row.k is None
        for split, column in product(range(len(design.outer)), range(1 + permutations))
    }
    every = (fit for by_k in trials.values() for fits in by_k.values() for fit in fits)
    tried = fit_all(work, design.sample.embeddings, every, workers)

    def error(fit: Fit) -> float:
        observed = work.Y[work.splits[fit.split].test, fit.columns.start]
        predicted = work.baseline(fit.split, fit.columns) + tried[fit]["added"]
        return float(((predicted[:, 0] - observed) ** 2).sum())

    return {cell: min(ks, key=lambda k: sum(map(error, by_k[k]))) for cell, by_k in trials.items()}


def _fits_of(
    design: Design, row: Row, selected: Selected, sizes: dict[tuple[Row, int, int], int]
) -> list[Fit]:
    splits, columns = range(len(design.outer)), range(1 + design.rows[row])
    if row.measure == NONE:
        step = design.solvers[row.model].columns
        return [
            Fit(row.model, split, columns[start : start + step], None)
            for split, start in product(splits, columns[::step])
        ]
    return [
        on_selection(design, row, row.k or sizes[row, split, column], split, column, selected)
        for split, column in product(splits, columns)
    ]


def _calibrating_fits(
    design: Design, row: Row, selected: Selected, sizes: dict[tuple[Row, int, int], int]
) -> dict[Fit, int]:
    """For classes, a row's fits to the real scores of the inner splits, with their outer split."""
    fits = {}
    for split, numbers in enumerate(inner_numbers(design) if design.sample.classes else []):
        for number in numbers:
            fit = Fit(row.model, number, range(1), None)
            if row.measure != NONE:
                fit = on_selection(design, row, row.k or sizes[row, split, 0], number, 0, selected)
            fits[fit] = split
    return fits


def _inside(work: Work, fits: dict[Fit, int], done: dict[Fit, Fitted]) -> np.ndarray | None:
    if not fits:
        return None
    inside = np.full((max(fits.values()) + 1, len(work.Y)), np.nan, dtype=np.float32)
    for fit, split in fits.items():
        inside[split, work.splits[fit.split].test] = done[fit]["added"][:, 0]
    return inside


def _assemble(
    design: Design, row: Row, done: dict[Fit, Fitted], selected: Selected, inside: np.ndarray | None
) -> Outcome:
    added = np.empty((*design.folds.shape, 1 + design.rows[row]), dtype=np.float32)
    real = []
    for fit, fitted in done.items():
        split = design.outer[fit.split]
        added[split.repeat, split.test, fit.columns.start : fit.columns.stop] = fitted["added"]
        if 0 in fit.columns:
            size = len(fit.selected or split.train)
            ranked = selected.get((fit.split, 0, row.measure, size))
            real.append(FoldFit(split, size, fitted["seconds"], ranked, fitted["details"]))
    return Outcome(added, real, inside)


def fit_rows(design: Design, work: Work, workers: Workers) -> dict[Row, Outcome]:
    """Select, choose any k, and fit every row in every outer fold."""
    selecting = {row: count for row, count in design.rows.items() if row.measure != NONE}
    measures = tuple(dict.fromkeys(row.measure for row in selecting))
    columns = range(max(selecting.values(), default=-1) + 1)
    chooses_k = any(row.k is None for row in selecting)
    selections = [
        Selection(split, column, measures, design.settings.k, work.permutations_behind(column))
        for split, column in product(range(len(work.splits)), columns)
        if chooses_k or column == 0 or not work.splits[split].inner
    ]
    X = design.sample.cohort.connectomes
    selected = select_all(work, X, selections, design.protocol, workers)
    sizes = _choose_sizes(design, work, selected, workers)
    fits = {row: _fits_of(design, row, selected, sizes) for row in design.rows}
    inner = {row: _calibrating_fits(design, row, selected, sizes) for row in design.rows}
    every = (fit for row in design.rows for fit in (*fits[row], *inner[row]))
    done = fit_all(work, design.sample.embeddings, every, workers)
    final = done[work.final]["solution"] if work.final in done else None
    outcomes = {}
    for row, own in fits.items():
        outer, inside = {fit: done[fit] for fit in own}, _inside(work, inner[row], done)
        outcomes[row] = replace(_assemble(design, row, outer, selected, inside), final=final)
    return outcomes
