"""Tables 2 and 3 as the authors' code runs them, several times over to find their rerun noise.

The variant ``released`` is the ``authors`` protocol. The variant ``fitted`` makes three changes to
it, each of which was chosen because it fits the print: see `choice` and `FASTER`.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from pathlib import Path
from time import process_time
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import cpu_count
from scipy.stats import ttest_ind, ttest_rel
from sklearn.linear_model import LinearRegression
from threadpoolctl import threadpool_limits

from reggnn.cohort import Cohort
from reggnn.datasets import load_cohort
from reggnn.errors import InputError
from reggnn.experiments.paper import MODELS, TASKS, average_readouts, best_measure
from reggnn.experiments.printed import TASK, over_k
from reggnn.experiments.reruns import (
    FOLDS,
    Choice,
    Selected,
    Training,
    published_scores,
    select_all,
    train_all,
)
from reggnn.measures import MEASURES, PairFeatures
from reggnn.models.networks.training import find_device
from reggnn.models.registry import make_model
from reggnn.models.solver import Solver, solver_for
from reggnn.selection import INNER_SPLITS
from reggnn.study.evaluate import evaluate
from reggnn.study.fitting.workers import Stage, Workers
from reggnn.study.settings import K_RANGE
from reggnn.study.storage.folder import claim
from reggnn.threads import map_rows

RUNS = 4
QUICK = ("cpm", "reggnn")  # one run of the two PNAs takes about an hour of a core
# The task in which the record reruns PNA with each measure. Here cns is cnu, and is left out.
SAMPLE = {measure: TASKS[i % len(TASKS)] for i, measure in enumerate(MEASURES[:-1], 1)}
VARIANTS = ("released", "fitted")
FASTER = "pna-v at 0.001"  # the text's only learning rate, where the code configures 0.0001


class Line(NamedTuple):
    """A row of the tables, in one run of one variant."""

    variant: str
    run: int
    cohort: str
    target: str
    model: str
    measure: str


Grid = dict[Line, list[list[Training]]]  # by k, and then by fold


def choice(variant: str, cohort: str, target: str, measure: str, run: int) -> Choice:
    """How a row's subjects are selected. `a` is slow and free of rounding, so it has one run."""
    fitted = variant == "fitted"
    return Choice(
        cohort,
        "VIQ" if fitted and cohort == "NT" else target,
        measure,
        clipped=fitted and (measure == "a" or (cohort, measure) == ("NT", "g")),
        run=1 if measure == "a" else run,
    )


def _is_recorded(line: Line) -> bool:
    """The record has every run of the quick models. Of PNA it has one, and a sample of a second."""
    sampled = line.measure == "none" or SAMPLE.get(line.measure) == (line.cohort, line.target)
    return line.model in QUICK or line.run == 1 or (line.run == 2 and sampled)


def list_lines(runs: int, models: Sequence[str] | None) -> list[Line]:
    """All the lines of some models, or else those of the record."""
    every = product(VARIANTS, range(1, runs + 1), TASKS, models or MODELS, ("none", *MEASURES))
    lines = [Line(variant, run, *task, *row) for variant, run, task, *row in every]
    return [line for line in lines if models or _is_recorded(line)]


def plan(cohorts: dict[str, Cohort], lines: list[Line], workers: Workers) -> Grid:
    """Select subjects, and list the trainings behind every line."""
    choices = {
        line: choice(line.variant, line.cohort, line.target, line.measure, line.run)
        for line in lines
        if line.measure != "none"
    }
    selected = select_all(cohorts, choices.values(), workers)
    everyone: Selected = [[[]]] * FOLDS.n_splits
    return {
        line: _trainings(line, selected[choices[line]] if line in choices else everyone)
        for line in lines
    }


def _trainings(line: Line, selected: Selected) -> list[list[Training]]:
    model = FASTER if (line.variant, line.model) == ("fitted", "pna-v") else line.model
    return [
        [
            Training(model, line.cohort, line.target, fold, tuple(subjects), line.run)
            for fold, subjects in enumerate(by_fold)
        ]
        for by_fold in zip(*selected, strict=True)
    ]


def solvers(device: str) -> dict[str, Solver]:
    """The models as released, and PNA-V at the text's learning rate."""
    models = {name: make_model(name, True, True, device=device) for name in MODELS}
    models[FASTER] = make_model("pna-v", True, True, device=device, learning_rate=1e-3)
    return {name: solver_for(model) for name, model in models.items()}


def _misses(cohorts: dict[str, Cohort], grid: Grid, done: dict) -> dict[Line, np.ndarray]:
    """Each line's predicted less observed scores, as (k, n)."""
    tested = {
        name: np.concatenate([test for _, test in FOLDS.split(cohort.table)])
        for name, cohort in cohorts.items()
    }
    misses = {}
    for line, by_k in grid.items():
        predicted = [np.concatenate([done[each]["predicted"] for each in own]) for own in by_k]
        observed = published_scores(cohorts[line.cohort])[line.target].to_numpy()
        misses[line] = predicted - observed[tested[line.cohort]]
    return misses


def _errors(misses: dict[Line, np.ndarray]) -> pd.DataFrame:
    lines = [
        (*line, k, np.abs(missed).mean(), np.sqrt(np.square(missed).mean()))
        for line, by_k in misses.items()
        for k, missed in zip(K_RANGE if len(by_k) > 1 else [np.nan], by_k, strict=True)
    ]
    return pd.DataFrame(lines, columns=[*Line._fields, "k", "mae", "rmse"])


def _t_tests(misses: dict[Line, np.ndarray]) -> Iterator[dict[str, Any]]:
    """Each model's best measure against no selection, by t-tests of the subjects' errors."""
    errors = {line: np.abs(missed).mean(axis=0) for line, missed in misses.items()}
    for line in (line for line in errors if line.measure == "none"):
        rivals = [line._replace(measure=measure) for measure in MEASURES]
        if not set(rivals) <= set(errors):  # a run of which there is only a sample
            continue
        best = min(rivals, key=lambda rival: errors[rival].mean())
        yield best._asdict() | {
            "difference": errors[best].mean() - errors[line].mean(),
            "paired": ttest_rel(errors[best], errors[line]).pvalue,
            "unpaired": ttest_ind(errors[best], errors[line]).pvalue,
        }


def _readouts(grid: Grid, done: dict, errors: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Figure 3's weights, under each released run's best measure. The run is called the seed."""
    released = errors.query("variant == 'released'").groupby([*TASK, "run"], sort=False)
    for (cohort, target, run), rows in released:
        line = Line("released", run, cohort, target, "reggnn", best_measure(rows))
        weights = np.array([[done[each]["readout"] for each in own] for own in grid[line]])
        names = {"cohort": cohort, "target": target, "measure": line.measure, "seed": run}
        yield from (names | each for each in average_readouts(weights.swapaxes(0, 1)))


def _time_regression(_: None, cohort: Cohort, measure: str) -> float:
    """CPU seconds of one inner fold's least squares by scikit-learn, as in the released code."""
    y = published_scores(cohort)["FIQ"].to_numpy()
    train, _test = next(FOLDS.split(y))
    inside = train[: len(train) * (INNER_SPLITS - 1) // INNER_SPLITS]
    ends = inside[np.column_stack(np.triu_indices(len(inside), 1))]
    pairs = PairFeatures(cohort.connectomes, 0, [measure], released=True)
    features = map_rows(lambda own: pairs.features(measure, *own.T), ends).astype(float)
    start = process_time()
    LinearRegression().fit(features, np.ptp(y[ends], axis=1))
    return process_time() - start


def _regressions(cohort: Cohort, workers: Workers) -> pd.DataFrame:
    stage = Stage("Timing", _time_regression, None, lambda: cohort, threads=False)
    measures = ["tm", "dc", "cnu"]
    return pd.DataFrame({"measure": measures, "seconds": workers.run(stage, measures)})


@contextmanager
def _workers(work: Path, cohort: Cohort) -> Iterator[Workers]:
    """Workers whose jobs are kept in `work`. A small study's record ties them to today's code."""
    study = evaluate(cohort, "FIQ", protocol="authors", models="cpm", measures="none")
    with claim(work, replace(study.record, verdict=None)) as folder, threadpool_limits(1):
        yield Workers(cpu_count(), None, folder)


def compute(
    work: Path, runs: int = RUNS, models: Sequence[str] | None = None, device: str = "cpu"
) -> tuple[dict[str, pd.DataFrame], dict]:
    """Tables 2 and 3 in all ``runs``, their ``tests`` and ``readouts``, and timed ``regressions``.

    Any `models` that are named get every run. By default the PNAs get one, and part of a second.
    The baselines are those of the ``paper`` experiment, whose folds and scores these runs share.
    """
    if runs < 1 or not {"reggnn"} <= set(models or MODELS) <= set(MODELS):
        raise InputError(
            f"Give at least one run, and reggnn with any others of {', '.join(MODELS)}; got {runs} "
            f"of {', '.join(models or MODELS)}."
        )
    find_device(device)  # before the long selections
    cohorts = {name: load_cohort(f"paper-{name.lower()}") for name in ("NT", "ASD")}
    with _workers(work, cohorts["NT"]) as workers:
        grid = plan(cohorts, list_lines(runs, models), workers)
        trainings = [each for by_k in grid.values() for own in by_k for each in own]
        done = train_all(cohorts, solvers(device), trainings, workers)
        regressions = _regressions(cohorts["NT"], workers)
    misses = _misses(cohorts, grid, done)
    errors = _errors(misses)
    tables = {
        "runs": over_k(errors, list(Line._fields)).reset_index(),
        "tests": pd.DataFrame(_t_tests(misses)),
        "readouts": pd.DataFrame(_readouts(grid, done, errors)),
        "regressions": regressions,
    }
    hardware = {training.model: fitted["hardware"] for training, fitted in done.items()}
    return tables, {"runs": runs, "fits": len(done), "trained on": dict(sorted(hardware.items()))}
