"""Subgroups, learning curves, paired comparisons, and what a no could have shown."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from reggnn import InputError, evaluate, load_results
from reggnn.study.curve import smaller_designs
from reggnn.study.design.plan import plan
from reggnn.study.rows import Row
from reggnn.study.settings import Settings
from reggnn.study.statistics import holm, paired_test
from tests import scenarios
from tests.study.helpers import with_columns

QUICK = {"permutations": 0, "jobs": 1}


def test_each_subgroups_errors_are_those_of_its_predictions(small):
    sex = small.table["sex"].mask(np.arange(60) < 3)
    results = evaluate(with_columns(small, sex=sex), "FIQ", by="sex,age,site", repeats=2, **QUICK)
    lines = results.predictions.query("model == 'ridge'").set_index("subject")
    expected = (lines["predicted"] - lines["observed"]).abs().groupby(sex).mean()
    found = results.subgroups.set_index(["column", "group"])
    assert_allclose(found.loc["sex", "mae"][expected.index], expected)
    assert found["n"].groupby("column").agg(["sum", "size"]).to_numpy().tolist() == [
        [60, 4],
        [57, 2],
        [60, 4],
    ]
    assert found["p"].count() == 3 + 1 + 3


def test_a_subgroup_keeps_its_first_spelling_whole(small):
    software = np.resize(["v2.0", "V2.0 ", "v3.1", None], 60)
    results = evaluate(with_columns(small, software=software), "FIQ", by="software", **QUICK)
    assert results.subgroups.set_index("group")["n"].to_dict() == {"v2.0": 30, "v3.1": 15}


def test_an_older_group_has_a_raw_gap_but_no_corrected_one():
    results = evaluate(scenarios.older_patients(0, gap=0), "score", by="dx", **QUICK)
    control, patient = (line for _, line in results.subgroups.iterrows())
    assert (control["group"], patient["reference"]) == ("control", "control")
    assert patient["bias"] - control["bias"] < -0.5
    assert patient["difference_low"] < 0 < patient["difference_high"]
    assert abs(results.gaps["gap"].corr(results.gaps["observed"])) < 0.15


def test_a_real_gap_is_found_and_is_that_of_least_squares():
    cohort = scenarios.older_patients(0, gap=8)
    results = evaluate(cohort, "score", by="dx", **QUICK)
    patient, gaps = results.subgroups.iloc[1], results.gaps
    X = np.c_[cohort.table["dx"] == "patient", np.vander(gaps["observed"], 4)]
    plain = np.linalg.lstsq(X, gaps["predicted"] - gaps["observed"])[0][0]
    assert patient["p_adjusted"] < 0.001 and patient["difference"] == pytest.approx(plain, rel=0.05)
    assert np.diff(results.subgroups["gap"]).item() == pytest.approx(patient["difference"])


def test_a_diagnosis_has_errors_by_subgroup_even_where_one_has_no_case(small):
    cohort = with_columns(small, ward=np.where(np.arange(60) < 20, small.table["group"], "mixed"))
    results = evaluate(cohort, "group", by="ward", **QUICK)
    assert results.subgroups.set_index("group")["auc"].notna().to_dict() == {
        "NT": False,
        "mixed": True,
        "ASD": False,
    }
    assert results.gaps.empty


@pytest.mark.parametrize(("by", "message"), [("FIQ", "cannot also be"), ("name", "2 to 50 values")])
def test_a_column_without_subgroups_is_refused(small, by, message):
    with pytest.raises(InputError, match=message):
        evaluate(with_columns(small, name=small.table.index), "FIQ", by=by)


def test_the_learning_curve_falls_to_the_studys_own_error_and_can_be_added_later(tmp_path):
    cohort = scenarios.plain_effect(0, 0.04, 300)
    first = evaluate(cohort, "score", out=tmp_path, **QUICK)
    results = evaluate(cohort, "score", learning_curve=True, out=tmp_path, **QUICK)
    curve = results.learning_curve.query("model == 'ridge'")
    assert curve["n_train"].tolist() == [30, 60, 120, 180, 240]
    assert curve["mae"].iloc[0] > curve["mae"].iloc[2] > curve["mae"].iloc[-1] == first.best["mae"]
    assert_frame_equal(
        load_results(tmp_path).learning_curve, results.learning_curve, check_dtype=False
    )


def test_the_curves_training_sets_are_nested_whole_families_of_the_training_fold():
    design = plan(scenarios.relatives(0, 0.5), Settings(target="score", **QUICK))
    larger = design.outer
    for smaller in reversed(smaller_designs(design, Row("ridge")).values()):
        for part, whole in zip(smaller.outer, larger, strict=True):
            assert set(part.train) < set(whole.train) and np.array_equal(part.test, whole.test)
            assert set(part.train ^ 1) == set(part.train)
        larger = smaller.outer


def test_models_are_compared_in_pairs(small):
    results = evaluate(small, "FIQ", models="ridge,cpm,cpm:p=0.5", **QUICK)
    assert len(results.comparisons) == 3 and (results.comparisons["difference"] <= 0).all()
    for line in results.comparisons.itertuples():
        assert line.p == pytest.approx(
            paired_test(results.predictions, line.first, line.second)["p"]
        )
    assert_allclose(holm(np.array([0.04, np.nan, 0.01, 0.03])), [0.06, np.nan, 0.03, 0.06])


def test_a_no_says_what_it_could_have_found_and_more_subjects_find_less():
    verdicts = [
        evaluate(scenarios.plain_effect(3, 0, n), "score", permutations=199).verdict
        for n in (60, 400)
    ]
    few, many = (float(text.split("truly correlate at r = ")[1][:4]) for text in verdicts)
    assert 0.3 < few < 0.55 and 0.12 < many < 0.22
