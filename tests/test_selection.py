import tracemalloc

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from reggnn import InputError, SampleSelector, SelectedRegressor, gaps, measures
from reggnn.datasets import simulate
from reggnn.measures import MEASURES, PairFeatures
from reggnn.selection import elect, select, selection_bytes, vote
from tests import plain


class Recorder(BaseEstimator):
    def fit(self, X, y):
        self.scores_ = y
        return self


def check(X, y, measure, shrinkage):
    ks = range(2, 9)
    expected = plain.select(plain.spd(X, shrinkage), y, measure, ks, seed=3)
    votes = vote(PairFeatures(X, shrinkage), np.arange(len(y)), y, [measure], 8, random_state=3)
    assert {k: elect(votes[measure], k).tolist() for k in ks} == expected
    found = select(PairFeatures(X, shrinkage), np.arange(len(y)), y, [measure], ks, 3)[measure]
    assert [each.tolist() for each in found] == list(expected.values())


def check_released(X, y, measure):
    """On a training fold, so that positions within it differ from the cohort's indices."""
    ks, train = range(2, 9), np.delete(np.arange(len(y)), [1, 6])
    expected = plain.released_select(X[train], y[train], measure, ks, seed=1)
    pairs = PairFeatures(X, 0, [measure], released=True)
    found = select(pairs, train, y[train], [measure], ks, 1)[measure]
    assert [each.tolist() for each in found] == list(expected.values())


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize(
    ("n", "regions"),
    [(23, 9), (30, 5), (11, 18)],
    ids=["usual", "more subjects than edges", "more features than pairs"],
)
def test_the_same_subjects_as_the_plain_way(measure, n, regions):
    cohort = simulate(n, regions, seed=n)
    check(cohort.connectomes, cohort.scores("age") + cohort.scores("motion"), measure, 0.3)


@pytest.mark.parametrize("measure", ["a", "g", "tm", "dc", "ec"])
def test_the_same_real_subjects_as_the_plain_way(real, measure):
    cohort = real("paper-nt").subset(np.arange(20) * 11)
    check(cohort.connectomes, cohort.published["FIQ"].to_numpy(), measure, 0)


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize(("n", "regions"), [(25, 9), (32, 5)], ids=["usual", "few edges"])
def test_the_same_subjects_as_the_released_way(measure, n, regions):
    cohort = simulate(n, regions, seed=n)
    check_released(cohort.connectomes, cohort.scores("age") + cohort.scores("motion"), measure)


@pytest.mark.parametrize("measure", ["a", "g", "tm", "dc", "ec"])
def test_the_same_real_subjects_as_the_released_way(real, measure):
    cohort = real("paper-nt").subset(np.arange(18) * 11)
    check_released(cohort.connectomes, cohort.published["FIQ"].to_numpy(), measure)


def released_tm_gaps(pairs, y, inside, subject):
    """A holdout subject's gaps, by least squares as scikit-learn 0.24 does it."""
    i, j = (inside[end] for end in np.triu_indices(len(inside), 1))
    F, true = pairs.features("tm", i, j), np.abs(y[i] - y[j])
    slopes = scipy.linalg.lstsq(F - F.mean(axis=0), true - true.mean())[0]
    return pairs.features("tm", np.minimum(inside, subject), np.maximum(inside, subject)) @ slopes


def test_rounding_swamps_tm_in_the_released_solver_as_a_coin_does(real):
    cohort = real("paper-nt").subset(np.arange(32))
    y = cohort.published["VIQ"].to_numpy()
    pairs = PairFeatures(cohort.connectomes, 0, ["tm"], released=True)
    agreements = []
    for subject in (8, 12, 15, 18, 22):
        inside = np.delete(np.arange(32), subject)
        theirs = released_tm_gaps(pairs, y, inside, subject)
        assert np.abs(theirs).min() > 1e9
        coins = np.full(32, np.sign(theirs[0]))
        predicted = gaps.predict_tm_gaps(pairs.gram["tm"], y, [np.array([subject])], coins)
        ours = predicted[subject, inside]
        assert np.sign(ours).tolist() == np.sign(theirs).tolist()
        for side in (inside < subject, inside > subject):
            agreements.append(np.corrcoef(ours[side], theirs[side])[0, 1])
    # Rounding also blurs their gaps within a side, by more for some subjects and BLAS kernels.
    assert np.median(agreements) > 0.8


@pytest.mark.parametrize("measure", ["a", "tm", "dc"])
def test_a_released_selector_selects_as_a_study_does(small, measure):
    X, y = small.connectomes, small.scores("FIQ")
    pairs = PairFeatures(X, 0, [measure], released=True)
    (expected,) = select(pairs, np.arange(len(y)), y, [measure], [8], 1)[measure]
    selector = SampleSelector(measure, 8, shrinkage=0, random_state=1, released=True).fit(X, y)
    assert selector.selected_.tolist() == expected.tolist()
    assert selector.votes_[expected].tolist() == sorted(selector.votes_, reverse=True)[:8]


@pytest.mark.parametrize(
    "regions", [9, 12, 19, 30], ids=["few edges", "one fit", "both in turn", "few pairs"]
)
def test_released_a_has_the_least_norm_despite_a_constant_and_a_repeated_edge(regions):
    cohort = simulate(23, regions)
    X = cohort.connectomes.copy()
    X[:, 0, 1] = X[:, 1, 0] = 0
    X[:, 2, 3] = X[:, 3, 2] = X[:, 2, 4]
    X[1:, 5, 6] = X[1:, 6, 5] = 0  # constant in the inner fold that holds out subject 0
    check_released(X, cohort.scores("age") + cohort.scores("motion"), "a")


@pytest.mark.parametrize("measure", ["a", "g", "tm"])
def test_unsigned_scores_wrap_only_as_released(measure):
    X = simulate(25, 9).connectomes
    y = np.random.default_rng(0).permutation(np.arange(70, 145, 3, dtype=np.uint8))
    check_released(X, y, measure)
    pairs, everyone = PairFeatures(X, 0), np.arange(25)
    unsigned, exact = (select(pairs, everyone, s, [measure], [8], 1) for s in (y, 1.0 * y))
    assert unsigned[measure][0].tolist() == exact[measure][0].tolist()


@pytest.mark.parametrize("n", [40, 70], ids=["few pairs", "many pairs"])
def test_the_memory_of_released_a_is_foreseen(n, monkeypatch):
    monkeypatch.setattr(gaps, "CHUNK", 256)
    cohort = simulate(n, 55)
    X, y = cohort.connectomes, cohort.scores("FIQ")
    pairs = PairFeatures(X, 0, ["a"], released=True)
    tracemalloc.start()
    select(pairs, np.arange(n), y, ["a"], [2], 1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    extra = selection_bytes(X, ["a"], released=True)[1] - selection_bytes(X, ["a"])[1]
    assert extra / 4 < peak < extra


def test_tm_with_a_repeated_connectome():
    cohort = simulate(20, 9)
    X = cohort.connectomes.copy()
    X[-1] = X[:3].mean(axis=0)
    X[-2] = X[-1]
    y = cohort.scores("age")
    expected = plain.select(plain.spd(X, 0.3), y, "tm", [3], seed=0)[3]
    assert SampleSelector("tm", 3).fit(X, y).selected_.tolist() == expected


@pytest.mark.parametrize("measure", ["g", "cns"])
def test_streaming_in_small_chunks_selects_the_same(small, measure, monkeypatch):
    X, y = small.connectomes, small.scores("FIQ")
    expected = SampleSelector(measure).fit(X, y).votes_
    monkeypatch.setattr(measures, "TABLE_BYTES", 0)
    monkeypatch.setattr(gaps, "CHUNK", 7)
    assert SampleSelector(measure).fit(X, y).votes_.tolist() == expected.tolist()
    assert expected.sum() == 10 * len(y)


def test_any_regressor_trains_on_the_selection(small):
    X, y = small.connectomes, small.scores("FIQ")
    ridge = make_pipeline(FunctionTransformer(lambda X: X.reshape(len(X), -1)), Ridge())
    model = SelectedRegressor(ridge, SampleSelector("dc", 6)).fit(X, y)
    chosen = model.selector_.selected_
    assert_allclose(model.predict(X), ridge.fit(X[chosen], y[chosen]).predict(X))


@pytest.mark.parametrize("released", [False, True])
def test_a_released_selection_trains_best_first(small, released):
    X, y = small.connectomes, small.scores("FIQ")
    model = SelectedRegressor(Recorder(), SampleSelector("g", released=released)).fit(X, y)
    chosen = model.selector_.selected_.tolist()
    assert chosen != sorted(chosen)
    assert model.estimator_.scores_.tolist() == y[chosen if released else sorted(chosen)].tolist()


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        (SampleSelector(k=55), "k must be from 1 to 54"),
        (SampleSelector(n_splits=61), "at least 61 training subjects"),
        (SampleSelector("dcc"), "Did you mean"),
        (SampleSelector(shrinkage=1), "shrinkage"),
    ],
)
def test_impossible_settings_are_named(small, selector, message):
    with pytest.raises(InputError, match=message):
        selector.fit(small.connectomes, small.scores("FIQ"))
