"""One target's study, from its design down: fits, inference, results, storage."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from reggnn.errors import InputError
from reggnn.prose import paragraph
from reggnn.study.curve import curve_point, smaller_designs
from reggnn.study.design.plan import Design
from reggnn.study.fitting.final import fit_on_everyone
from reggnn.study.fitting.grid import Outcome, cross_validation, fit_rows
from reggnn.study.fitting.limits import count_workers
from reggnn.study.fitting.workers import Workers, connect
from reggnn.study.inference.patterns import Patterns, find_patterns
from reggnn.study.inference.subgroups import describe_subgroups
from reggnn.study.inference.tables import Tables, sampling_of, tabulate
from reggnn.study.inference.verdict import LEVEL, Verdict, reach_verdict, strongest_baseline
from reggnn.study.results import Results
from reggnn.study.rows import Row
from reggnn.study.saved.predictor import Predictor
from reggnn.study.storage.describe import describe
from reggnn.study.storage.fingerprints import hash_model
from reggnn.study.storage.folder import Folder, claim
from reggnn.study.storage.record import Run
from reggnn.study.stored import store


class Tested(NamedTuple):
    """A design's rows, fitted out of fold and scored."""

    tables: Tables
    outcomes: dict[Row, Outcome]


class Best(NamedTuple):
    """The verdict's model, fitted on everyone, and its patterns."""

    predictor: Predictor
    patterns: Patterns


@dataclass(frozen=True)
class Study:
    """A design, with its workers and any folder that it has claimed."""

    design: Design
    run: Run
    workers: Workers
    folder: Folder | None

    def cross_validate(self, to_conclude: bool = True) -> Tested:
        """Fit and test every row. Only the real scores' predictions are kept."""
        design = self.design
        marks = {name: hash_model(solver) for name, solver in design.solvers.items()}
        work = replace(
            cross_validation(design, saves=to_conclude and bool(self.folder)), marks=marks
        )
        outcomes = fit_rows(design, work, self.workers)
        real = {row: replace(own, added=own.added[..., :1].copy()) for row, own in outcomes.items()}
        return Tested(tabulate(design, work, outcomes), real)

    def conclude(
        self, tested: Tested, design_again: Callable[[], Design], targets: int = 1
    ) -> Results:
        """The results, stored if there is a folder. They hold no design, which may be large."""
        design, tables = self.design, tested.tables
        verdict = reach_verdict(design, tables, tested.outcomes, targets)
        row = None if verdict.best is None else Row.of(verdict.best)
        best = _best_model(design_again, row, tested, self.workers.count)
        compared = _compared(tables, row).reshape(-1, *design.folds.shape)
        results = Results(
            **vars(tables),
            **describe_subgroups(design.sample, compared, sampling_of(design))._asdict(),
            learning_curve=self._learning_curve(row, tables),
            record=_concluded(replace(self.run, targets=targets), verdict),
            _model=lambda: best().predictor,
            _patterns=lambda: best().patterns,
        )
        if not self.folder:
            return results
        return store(results, self.folder, design.solvers[row.model].when_flat if row else None)

    def _learning_curve(self, row: Row | None, tables: Tables) -> pd.DataFrame:
        if not row or not self.design.settings.learning_curve:
            return pd.DataFrame()
        points = []
        for share, design in smaller_designs(self.design, row).items():
            folder = self.folder and replace(self.folder, study=f"{self.folder.study}{share}")
            smaller = replace(self, design=design, workers=replace(self.workers, store=folder))
            table = smaller.cross_validate(to_conclude=False).tables.table
            points.append(curve_point(design, row, table))
        return pd.concat([*points, curve_point(self.design, row, tables.table)], ignore_index=True)


@contextmanager
def begun(design: Design) -> Iterator[Study]:
    """Refuse a design that cannot fit in memory or in its folder, or else make ready for it."""
    settings, jobs, run = design.settings, count_workers(design), describe(design)
    with (
        connect(settings.scheduler) as client,
        claim(settings.out, run) as folder,
        threadpool_limits(1),
    ):
        yield Study(design, run, Workers(jobs, client, folder), folder)


def _compared(tables: Tables, row: Row | None) -> np.ndarray:
    """The predictions of the training mean, of the strongest baseline and of `row`, if any."""
    baseline = Row.of(strongest_baseline(tables.table))
    rows = Row("mean"), baseline, row or baseline
    return np.array([each.within(tables.predictions)["predicted"] for each in rows])


def _concluded(run: Run, verdict: Verdict) -> Run:
    name = "" if verdict.best is None else Row.of(verdict.best).name
    return replace(
        run,
        verdict=paragraph("study/verdict.txt", run=run, verdict=verdict, name=name, level=LEVEL),
        answer=verdict.answer,
        explained_by=[each.column for each in verdict.explanations],
    )


def _best_model(
    design_again: Callable[[], Design], row: Row | None, tested: Tested, jobs: int
) -> Callable[[], Best]:
    """A function that fits the verdict's model when it is first called."""

    @cache
    def fitted() -> Best:
        if row is None:
            raise InputError("The study ran no model besides the baselines, so it has none to fit.")
        design, outcome, predictions = (
            design_again(),
            tested.outcomes[row],
            tested.tables.predictions,
        )
        with threadpool_limits(1):
            predictor, predicted = fit_on_everyone(design, row, outcome, predictions, jobs)
            return Best(predictor, find_patterns(predicted, design, row))

    return fitted
