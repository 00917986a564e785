import subprocess
import sys

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.base import clone
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from reggnn import InputError, LogEuclidean, TangentRidge
from reggnn.cohort import correlate
from reggnn.datasets import reference, simulate
from reggnn.features import adjust, fit_adjustment
from reggnn.models import penalised
from reggnn.models.penalised import decompose, solve

SHAPES = [(30, 200), (60, 8)]


@pytest.fixture(scope="module")
def cohort():
    return simulate(300, regions=20, seed=3)


def problem(n, p):
    rng = np.random.default_rng(n)
    F = rng.normal(size=(n, p)) * np.linspace(0.5, 2, p)
    y = F @ rng.normal(size=p) / np.sqrt(p) + rng.normal(size=n)
    return F - F.mean(axis=0), y - y.mean()


def solved(F, y):
    design = decompose(F)
    assert len(design.features) == len(F)
    dual, left_out, _ = solve(design, y[:, None].astype(np.float32))
    return design.features.T @ design.vectors @ dual[:, 0], left_out[:, 0]


@pytest.mark.parametrize("shape", [(150, 600), (400, 120)])
def test_a_large_fit_in_single_precision_is_the_same_fit(shape, monkeypatch):
    F, y = problem(*shape)
    F += 5 * np.outer(F[:, 0], np.ones(shape[1]))  # one direction dwarfs the rest, as a site does
    F[:, 1], F[:, 2] = 0, F[:, 3]
    rank, double = len(decompose(F).values), solved(F, y)
    monkeypatch.setattr(penalised, "LARGE", 100)
    assert len(decompose(F).values) == rank == min(shape[0] - 1, shape[1] - 2)
    for ours, expected in zip(solved(F, y), double, strict=True):
        assert np.abs(ours - expected).max() < 2e-3 * np.abs(expected).max()


def skill(predicted, observed, train):
    return 1 - np.mean((predicted - observed) ** 2) / np.mean((train.mean(axis=0) - observed) ** 2)


def adjusted(X, n, confounds=None):
    F = LogEuclidean().embed(X)
    first, second = (None, None) if confounds is None else (confounds[:n], confounds[n:])
    adjustment = fit_adjustment(F[:n], first)
    return adjust(F[:n], first, adjustment), adjust(F[n:], second, adjustment)


@pytest.mark.parametrize("shape", SHAPES)
def test_one_penalty_is_scikit_learns_ridge_and_its_leave_one_out(shape, monkeypatch):
    F, y = problem(*shape)
    monkeypatch.setattr(penalised, "PENALTIES", np.array([0.7]))
    weights, left_out = solved(F, y)
    ridge = Ridge(alpha=0.7 * (F**2).sum() / len(F))
    np.testing.assert_allclose(weights, ridge.fit(F, y).coef_, atol=1e-5)
    slow = [F[b[0]] @ ridge.fit(F[a], y[a]).coef_ for a, b in LeaveOneOut().split(F)]
    np.testing.assert_allclose(left_out, slow, atol=1e-4)


@pytest.mark.parametrize("shape", SHAPES)
def test_penalties_are_averaged_by_a_gaussian_process_likelihood(shape):
    F, y = problem(*shape)
    n = len(F)
    contrasts = np.linalg.svd(np.ones((1, n)))[2][1:]
    G, z = contrasts @ F, contrasts @ y
    evidence, fits = [], []
    for alpha in penalised.PENALTIES * (F**2).sum() / n:
        scale = z @ np.linalg.solve(G @ G.T + alpha * np.eye(n - 1), z) / (n - 1)
        process = GaussianProcessRegressor(scale * DotProduct(0, "fixed"), alpha=scale * alpha)
        process.set_params(optimizer=None).fit(G, z)
        evidence.append(process.log_marginal_likelihood_value_)
        fits.append(Ridge(alpha).fit(F, y).coef_)
    np.testing.assert_allclose(solved(F, y)[0], softmax(evidence) @ fits, atol=1e-4)


@pytest.mark.parametrize("regions", [4, 20])
@pytest.mark.parametrize("confounded", [False, True])
def test_many_columns_agree_with_one_fit_each(cohort, regions, confounded):
    X, rng = cohort.connectomes[:100, :regions, :regions], np.random.default_rng(0)
    y = cohort.scores("FIQ")[:100]
    Y = np.column_stack([y, rng.permutation(y), y > 115, -np.exp(y / 10), np.full(100, 0.1)])
    confounds = rng.normal(size=(100, 3)) if confounded else None
    train, test = adjusted(X, 70, confounds)
    many = TangentRidge().predict_many(train, Y[:70], test)
    first, second = (confounds[:70], confounds[70:]) if confounded else (None, None)
    for column, scores in zip(many.T, Y.T, strict=True):
        one = TangentRidge().fit(X[:70], scores[:70], first).predict(X[70:], second)
        np.testing.assert_allclose(column, one, atol=1e-4 * scores.std() + 1e-12, rtol=0)
    assert (many[:, -1] == 0.1).all()


def test_units_and_sign_of_the_score_do_not_matter(cohort):
    X, y = cohort.connectomes, np.exp(cohort.scores("age") / 5)
    plain = TangentRidge().fit(X[:100], y[:100]).predict(X[100:])
    other = TangentRidge().fit(X[:100], 5 - 1e-6 * y[:100]).predict(X[100:])
    np.testing.assert_allclose((5 - other) * 1e6, plain, atol=1e-3 * y.std())


def test_the_link_helps_a_skewed_score_and_costs_a_symmetric_one_little(cohort):
    train, test = adjusted(cohort.connectomes, 200)
    age = cohort.scores("age")
    for y, margin in [(age, -0.02), (np.exp(age / 5), 0.05)]:
        ours = TangentRidge().predict_many(train, y[:200, None], test)[:, 0]
        line = RidgeCV(np.logspace(-2, 4)).fit(train, y[:200]).predict(test)
        assert skill(ours, y[200:], y[:200]) > skill(line, y[200:], y[:200]) + margin > 0.4


@pytest.mark.parametrize("n", [5, 30, 200])
@pytest.mark.parametrize("draw", ["normal", "lognormal", "binary"])
def test_without_signal_it_predicts_about_the_mean(cohort, n, draw):
    Y = np.random.default_rng(n).normal(size=(300, 200))
    Y = {"normal": Y, "lognormal": np.exp(Y), "binary": (Y > 1) * 1.0}[draw]
    train, test = adjusted(cohort.connectomes, n)
    predicted = TangentRidge().predict_many(train, Y[:n], test)
    assert skill(predicted, Y[n:], Y[:n]) > -0.03
    assert abs((predicted - Y[:n].mean(axis=0)).mean()) < 0.01


def test_removing_confounds_does_not_pass_for_signal(cohort):
    rng = np.random.default_rng(0)
    confounds, Y = rng.normal(size=(300, 15)), rng.normal(size=(300, 200))
    design = np.column_stack([np.ones(300), confounds])
    Y[:60] -= design[:60] @ np.linalg.lstsq(design[:60], Y[:60])[0]
    train, test = adjusted(cohort.connectomes, 60, confounds)
    assert skill(TangentRidge().predict_many(train, Y[:60], test), Y[60:], Y[:60]) > -0.03


def test_repeated_scans_count_once_and_do_not_pass_for_signal():
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(100), rng.integers(1, 4, size=100))
    mixing = np.eye(30) + rng.normal(0, 0.1, (100, 30, 30))
    X = np.array([correlate(rng.normal(size=(200, 30)) @ mixing[i]) for i in person])
    Y, n = rng.normal(size=(100, 100))[person], (person < 70).sum()
    train, test = adjusted(X, n)
    averaged = TangentRidge().predict_many(train, Y[:n], test, person[:n])
    assert skill(averaged, Y[n:], Y[:n]) > -0.03
    assert TangentRidge().fit(X[:n], Y[:n, 0], persons=person[:n]).n_distinct_ == 70


@pytest.mark.parametrize("n", [1, 2, 3, 40])
@pytest.mark.parametrize("regions", [2, 3, 20])
@pytest.mark.parametrize("kind", ["plain", "identical", "empty"])
@pytest.mark.filterwarnings("error")
def test_tiny_and_degenerate_cohorts_stay_near_their_scores(small, n, regions, kind):
    X, y = small.connectomes[:, :regions, :regions], small.scores("FIQ")[:n]
    train = {"plain": X[:n], "identical": X[[0] * n], "empty": 0 * X[:n]}[kind]
    predicted = TangentRidge().fit(train, y).predict(X)
    assert np.abs(predicted - y.mean()).max() <= (np.ptp(y) if kind == "plain" else 0) + 1e-3


def test_indefinite_connectomes_still_predict(cohort):
    X, y = cohort.connectomes, cohort.scores("FIQ")
    X = X.round(1) * (np.abs(X) > 0.25)
    assert np.linalg.eigvalsh(X).min() < -0.3
    assert TangentRidge().fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.25


def test_a_fitted_model_holds_nothing_per_subject(small):
    def sizes(n):
        state = vars(TangentRidge().fit(small.connectomes[:n], small.scores("FIQ")[:n]))
        return {k: np.size(v) for k, v in (state.pop("adjustment_") | state).items()}

    assert sizes(20) == sizes(60)


def test_it_works_inside_scikit_learn(small):
    X, y = small.connectomes, small.scores("FIQ")
    pipeline = make_pipeline(FunctionTransformer(), clone(TangentRidge()))
    search = GridSearchCV(pipeline, {"tangentridge__shrinkage": [0.1, 0.5]}, cv=3).fit(X, y)
    scores = search.cv_results_["mean_test_score"]
    assert scores.min() > 0.3
    assert scores[0] != scores[1]


@pytest.mark.parametrize("shrinkage", [0, 1, -0.1, np.nan])
def test_bad_shrinkage_is_refused(small, shrinkage):
    with pytest.raises(InputError, match="shrinkage"):
        TangentRidge(shrinkage).fit(small.connectomes, small.scores("FIQ"))


def test_it_imports_neither_torch_nor_numba():
    code = "import sys, reggnn.models.ridge; print({'torch', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_it_finds_age_in_abide(real):
    abide = real("abide")
    y, folds = abide.scores("age"), KFold(2, shuffle=True, random_state=0)
    predicted = cross_val_predict(TangentRidge(), abide.connectomes, y, cv=folds)
    assert np.abs(predicted - y).mean() < 0.62 * np.abs(y - y.mean()).mean()


@pytest.mark.parametrize("group", ["NT", "ASD"])
def test_it_beats_the_best_printed_row_on_the_papers_folds(real, group):
    cohort, folds = real(f"paper-{group.lower()}"), KFold(3, shuffle=True, random_state=1)
    printed = reference.read("paper-tables").groupby(["cohort", "target"])["mae"].min()
    for target, y in cohort.published.items():
        predicted = cross_val_predict(TangentRidge(), cohort.connectomes, y, cv=folds)
        assert np.abs(predicted - y).mean() < printed[group, target]
