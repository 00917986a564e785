"""A row's model, fitted on everyone in the way that a fold's was."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from reggnn.features import Edges, fit_adjustment
from reggnn.models.solver import Solution
from reggnn.options import NONE
from reggnn.study.calibration import fit_calibration
from reggnn.study.design.confounds import confound_effect
from reggnn.study.design.plan import Design
from reggnn.study.design.sample import Sample
from reggnn.study.fitting.grid import Outcome, make_work, on_selection, whole_split
from reggnn.study.fitting.jobs import Fit, Selection, Work, fit_models, removes_confounds
from reggnn.study.fitting.stages import select_all
from reggnn.study.fitting.workers import Workers
from reggnn.study.rows import Row
from reggnn.study.saved import familiar
from reggnn.study.saved.about import About, AboutClasses, AboutSet, Range
from reggnn.study.saved.inputs import describe_needs, region_names
from reggnn.study.saved.intervals import fit_interval
from reggnn.study.saved.predictor import HASHES, Predictor
from reggnn.study.saved.resemblance import fit_ranges


class Final(NamedTuple):
    """The model, and what it makes of its own subjects' connectomes."""

    predictor: Predictor
    predicted: np.ndarray


class Scans(NamedTuple):
    """What a model keeps of one set's training scans, by which it judges new ones."""

    typical: np.ndarray
    ranges: dict[str, Range]
    fingerprints: np.ndarray


def _scans(sample: Sample, name: str) -> Scans:
    def make() -> Scans:
        edges = sample.embeddings.of(Edges(), name)
        typical = np.nan_to_num(fit_adjustment(edges, None)["centre"])
        return Scans(typical, fit_ranges(edges, typical), familiar.fingerprints(edges, typical))

    return sample.embeddings.once(("scans", name), make)


def _about_sets(design: Design, row: Row) -> list[AboutSet]:
    sample, inputs = design.sample, design.solvers[row.model].inputs
    return [
        AboutSet(
            name=each.name,
            n_regions=each.connectomes.shape[1],
            regions=region_names(each),
            files=each.files,
            amplitudes=(each.name, True) in inputs,
            summaries=_scans(sample, each.name).ranges,
        )
        for each in design.sets(row.model)
    ]


def _about_classes(sample: Sample, work: Work, added: np.ndarray) -> AboutClasses | None:
    """The calibration comes from what the model `added` (repeats, n) out of fold."""
    if not sample.classes:
        return None
    effect = confound_effect(work.Y, work.confounds[0], work.splits[0].train)
    calibration = np.mean([fit_calibration(np.c_[effect, own], sample.y) for own in added], axis=0)
    return AboutClasses(
        cases=list(sample.classes.cases),
        controls=list(sample.classes.controls),
        calibration=calibration.tolist(),
    )


def _about(
    design: Design, row: Row, classes: AboutClasses | None, predictions: pd.DataFrame
) -> About:
    sample, cohort, sets = design.sample, design.sample.cohort, _about_sets(design, row)
    adjusts = removes_confounds(design.solvers[row.model], row.measure != NONE)
    predicted = row.within(predictions)["predicted"].to_numpy().reshape(design.folds.shape)
    return About(
        model=row.name,
        target=str(design.settings.target),
        cohort=cohort.title,
        simulated=cohort.simulated,
        n=len(cohort),
        n_regions=sets[0]["n_regions"],
        regions=sets[0]["regions"],
        confounds=sample.confounds.fit_coding(slice(None)),
        site=design.settings.site,
        adjusts_features=bool(sample.confounds) and adjusts,
        missing=[code for code in design.settings.missing if code.lower() != NONE],
        files=sets[0]["files"],
        sets=sets,
        needs=describe_needs(sets),
        mean=float(sample.y.mean()),
        classes=classes,
        interval=None if classes else fit_interval(sample.y, predicted),
    )


def _solve(design: Design, row: Row, work: Work, outcome: Outcome, jobs: int) -> Solution:
    """With selection, the model trains on as many subjects as its folds usually did."""
    sample, fit = design.sample, Fit(row.model, 0, range(1), None)
    if row.measure != NONE:
        k = int(np.median([each.n_train for each in outcome.fits]))
        todo, here = [Selection(0, 0, (row.measure,), (k,))], Workers(jobs, None, None)
        X = sample.cohort.connectomes
        fit = on_selection(design, row, k, 0, 0, select_all(work, X, todo, design.protocol, here))
    inputs = sample.embeddings.for_solver(design.solvers[row.model])
    return fit_models(work, inputs, [fit], keep_model=True)[0]


def fit_on_everyone(
    design: Design, row: Row, outcome: Outcome, predictions: pd.DataFrame, jobs: int
) -> Final:
    """Fit a row's model to the whole sample. Its intervals come from the study's `predictions`."""
    sample = design.sample
    work = make_work(design, [whole_split(design)], sample.y[:, None])
    solution = outcome.final or _solve(design, row, work, outcome, jobs)
    about = _about(design, row, _about_classes(sample, work, outcome.added[..., 0]), predictions)
    effects = {} if work.confounds[0] is None else fit_adjustment(work.Y, work.confounds[0])

    scans = [_scans(sample, each["name"]) for each in about["sets"]]
    training, known = {str(number): each.typical for number, each in enumerate(scans)}, None
    if len(scans[0].typical) >= familiar.FEWEST_EDGES:
        training[HASHES] = np.unique(familiar.hashes(scans[0].fingerprints))
        keys = familiar.person_keys(sample.cohort, sample.roles.person)
        known = familiar.as_table(keys, scans[0].fingerprints)
    predictor = Predictor(solution.model, about, effects, training, known)
    return Final(predictor, solution.predicted[:, 0])
