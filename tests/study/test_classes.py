"""A diagnosis as the target."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from reggnn import InputError, LogEuclidean, evaluate, load_model
from reggnn.study.calibration import fit_calibration, probabilities
from reggnn.study.scoring import Sampling, score
from tests import scenarios
from tests.study.helpers import by_model, predicted, sample_of, with_columns

SICK = np.arange(60) % 3 == 0


@pytest.mark.parametrize(
    ("case", "control"),
    [
        ("ASD", "NT"),
        ("autism", "Control"),
        ("Yes", "no"),
        ("TRUE", "FALSE"),
        (True, False),
        (1, 0),
        (2.0, 1.0),
        (10, 9),
        (1, -1),
        ("smoker", "non-smoker"),
    ],
)
def test_two_values_are_classes_and_the_case_is_found(small, case, control):
    sample = sample_of(with_columns(small, outcome=np.where(SICK, case, control)), "outcome")
    assert np.array_equal(sample.y, SICK) and sum(sample.classes.cases.values()) == 20


def test_spelling_codes_and_undiagnosed_subjects_make_no_third_class(small):
    written = pd.Series(np.where(SICK, "ASD", "TD"), small.table.index)
    written.iloc[[0, 1, 2, 4]] = ["asd ", "td", "pending", None]
    sample = sample_of(with_columns(small, dx=written), "dx")
    assert (sample.classes.cases, len(sample.y)) == ({"asd": 20}, 58)
    coded = sample_of(with_columns(small, dx=np.r_[999, SICK[1:] + 1]), "dx")
    assert coded.classes.cases == {"2": 19} and coded.codes == {"dx": {"999": 1}}


@pytest.mark.parametrize("name", ["DX", "dx_group", "Diagnosis", "DSM_IV_TR", "ADHD subtype"])
def test_codes_of_a_diagnosis_are_never_a_quantity(small, name):
    cohort = with_columns(small, **{name: np.arange(60) % 4})
    with pytest.raises(InputError, match=r"4 categories, not a quantity: 0 \(15\).*--positive"):
        sample_of(cohort, name)
    assert np.array_equal(sample_of(cohort, name, positive="1,2,3").y, np.arange(60) % 4 > 0)
    assert sample_of(cohort, name, positive="none").classes is None


@pytest.mark.parametrize("name", ["ADOS", "dx_count", "diagnosis severity", "children"])
def test_other_small_whole_numbers_are_a_quantity(small, name):
    assert sample_of(with_columns(small, **{name: np.arange(60) % 4}), name).classes is None


@pytest.mark.parametrize(
    ("values", "positive", "message"),
    [
        (np.where(SICK, "ASD", "NT"), "ADS", "Did you mean 'ASD'"),
        (np.where(SICK, "ASD", "NT"), "ASD,NT", r"the controls \(none\)"),
        (np.arange(60) < 2, None, "at least 3 subjects each"),
        (["0", "1", "2", "see notes"] * 15, "1,2", "--missing=see notes"),
        (["ASD"] * 60, None, "nothing to predict"),
    ],
)
def test_unclear_classes_are_refused(small, values, positive, message):
    with pytest.raises(InputError, match=message):
        sample_of(with_columns(small, dx=values), "dx", positive=positive)


@pytest.fixture(scope="module")
def cohort():
    return scenarios.diagnosed(0, share=0.25, size=0.05)


def test_folds_are_stratified_and_the_measures_are_scikit_learns(cohort):
    results = evaluate(cohort, "score", models="ridge,cpm,reggnn", epochs=2, repeats=2, jobs=1)
    for name in ("ridge", "cpm", "reggnn"):
        lines = results.predictions.query("model == @name")
        share = results.predictions.query("model == 'mean'")["predicted"].to_numpy()
        y, p, row = lines["observed"], lines["predicted"], by_model(results).loc[name]
        aucs = [
            metrics.roc_auc_score(own.observed, own.predicted) for _, own in lines.groupby("repeat")
        ]
        assert row["auc"] == pytest.approx(np.mean(aucs)) and p.between(0, 1, "neither").all()
        assert row["brier"] == pytest.approx(metrics.brier_score_loss(y, p))
        assert row["accuracy"] == pytest.approx(metrics.accuracy_score(y, p > 0.5))
        assert row["balanced_accuracy"] == pytest.approx(
            metrics.balanced_accuracy_score(y, p > share)
        )
        assert row["auc_low"] < row["auc"] < row["auc_high"]
    assert np.ptp(lines.groupby(["repeat", "fold"])["observed"].sum()) <= 1
    assert results.run["found"] and "The AUC of" in results.verdict
    assert by_model(results).loc["mean", ["auc", "balanced_accuracy"]].tolist() == [0.5, 0.5]


def test_the_aucs_interval_is_as_wide_as_a_bootstraps():
    rng = np.random.default_rng(0)
    y = (rng.random(400) < 0.3) * 1.0
    p = 1 / (1 + np.exp(-y - rng.normal(size=400)))
    rows = np.array([np.full(400, 0.3), p])[:, None]
    line = score(y, rows, Sampling(np.arange(400), False, 0), classes=True).iloc[1]
    draws = [metrics.roc_auc_score(y[at], p[at]) for at in rng.integers(400, size=(400, 400))]
    assert_allclose(line[["auc_low", "auc_high"]], np.quantile(draws, [0.025, 0.975]), atol=0.01)


def test_calibration_is_logistic_regression_but_never_reverses_a_model():
    rng = np.random.default_rng(0)
    parts = rng.normal(0, 0.2, (5000, 2))
    y = (rng.random(5000) < probabilities(parts, np.array([-1, 2, 7]))) * 1.0
    plain = LogisticRegression(alpha=0).fit(parts, y).predict_proba(parts)[:, 1]
    assert_allclose(probabilities(parts, fit_calibration(parts, y)), plain, atol=0.005)
    assert (fit_calibration(-parts, y)[1:] > 0).all()


def test_an_overfitting_model_is_calibrated_back_to_the_share_of_cases():
    table = by_model(
        evaluate(scenarios.diagnosed(1, 0.3, 0), "score", models="cpm:p=0.2", permutations=0)
    )
    assert table["brier"].iloc[-1] < 1.03 * table["brier"]["mean"]


@pytest.mark.parametrize("options", [{}, {"models": "cpm:p=0.3", "measures": "g", "k": "30,40"}])
def test_a_folds_probabilities_owe_nothing_to_its_own_labels(cohort, options):
    cohort = with_columns(cohort, part=np.arange(len(cohort)) % 3)
    options = {"groups": "part", "permutations": 0, "jobs": 1} | options
    flipped = np.where(
        cohort.table["part"] == 0, cohort.table["score"][::-1], cohort.table["score"]
    )
    held_out = "model not in ['mean', 'site'] and subject.astype('int') % 3 == 0"
    first, second = (
        predicted(evaluate(each, "score", **options), held_out)
        for each in (cohort, with_columns(cohort, score=flipped))
    )
    assert np.ptp(first) > 0 and np.array_equal(first, second)


def test_the_saved_model_gives_calibrated_probabilities(tmp_path):
    everyone = scenarios.diagnosed(2, 0.3, 0.04, n=1300)
    everyone = with_columns(everyone, age=np.random.default_rng(0).normal(size=1300))
    evaluate(everyone.subset(range(300)), "score", confounds="age", permutations=0, out=tmp_path)
    new = everyone.subset(range(300, 1300))
    p, y = load_model(tmp_path).predict(new), new.table["score"] == "case"
    refit = LogisticRegression().fit(np.log(p / (1 - p)).to_frame(), y)
    assert 0.7 < refit.coef_.item() < 1.5 and abs(p.mean() - y.mean()) < 0.05


@pytest.mark.parametrize("classifier", [LogisticRegression(), SVC()])
def test_a_classifier_is_ranked_by_its_confidence(cohort, classifier):
    mine = {"mine": make_pipeline(LogEuclidean(), classifier)}
    results = evaluate(cohort, "score", models=mine, jobs=1)
    assert results.best["auc"] > 0.7 and len(set(predicted(results, "model == 'mine'"))) > 100
    assert results.model.predict(cohort).between(0, 1).all()
    with pytest.raises(InputError, match="SVR for SVC"):
        evaluate(with_columns(cohort, age=np.arange(len(cohort))), "age", models=mine)


def test_each_gives_every_site_a_fold_of_its_own(small):
    cohort = with_columns(small, site=np.arange(60) % 6)
    for target in ("group", "FIQ"):
        lines = evaluate(cohort, target, groups="site", folds="each", permutations=0).predictions
        sites = cohort.table["site"][lines["subject"]].to_numpy()
        assert lines["fold"].nunique() == 6 and (lines.groupby(sites)["fold"].nunique() == 1).all()


def test_a_diagnosis_is_explained_by_a_ward_but_not_by_its_own_subtypes(cohort):
    finer = (cohort.table["score"] == "case") * (1 + np.arange(len(cohort)) % 2)
    table = with_columns(cohort, dx=cohort.table.score, subtype=finer, ward=finer)
    assert evaluate(table, "dx", permutations=0).run["explained_by"] == ["ward"]
