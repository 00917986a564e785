"""Several targets in one study, and adding to a finished folder."""

import json
import shlex

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from reggnn import InputError, evaluate, load_cohort, load_model, load_results
from reggnn.cli import main
from reggnn.models import ridge
from reggnn.report import write_report
from reggnn.study import conduct
from reggnn.study.fitting import jobs
from reggnn.study.inference.across import max_statistic_p
from tests.study.helpers import with_columns

QUICK = {"permutations": 99, "jobs": 1}


@pytest.fixture(scope="module")
def cohort(small):
    rng = np.random.default_rng(0)
    noise = {f"ADOS_{name}": rng.normal(size=60) for name in "AB"}
    noise["ADOS_B"][:9] = np.nan
    return with_columns(small, **noise, **{"one": 1, "a, b/c": rng.normal(size=60)})


@pytest.fixture
def computed(monkeypatch):
    """The model of each job that is really computed, and each final fit."""
    calls, cross_validate, final = [], jobs.cross_validate, conduct.fit_on_everyone

    def counted(work, inputs, batch):
        calls.append(batch.fits[0].model)
        return cross_validate(work, inputs, batch)

    monkeypatch.setattr(jobs, "cross_validate", counted)
    monkeypatch.setattr(conduct, "fit_on_everyone", lambda *a: calls.append("final") or final(*a))
    return calls


def test_each_target_has_its_own_subjects_and_the_results_that_it_has_alone(cohort):
    overview = evaluate(cohort, ["FIQ,ados_*", "group", "a, b/c"], confounds="age", **QUICK)
    assert list(overview.studies) == ["FIQ", "ADOS_A", "ADOS_B", "group", "a, b/c"]
    assert overview.table.groupby("target")["n"].max()[["FIQ", "ADOS_B"]].tolist() == [60, 51]
    for target in ("FIQ", "ADOS_B", "group"):
        alone, among = evaluate(cohort, target, confounds="age", **QUICK), overview[target]
        assert_frame_equal(among.predictions, alone.predictions)
        assert among.best["p_target"] == alone.best["p_adjusted"] <= among.best["p_adjusted"]
        assert_allclose(among.model.predict(cohort), alone.model.predict(cohort))
    assert "FIQ" in overview.run["found"] and "allowing for 5 targets" in overview["FIQ"].verdict


def test_targets_with_the_same_subjects_have_the_patterns_that_they_have_alone(cohort):
    """A study of the site itself does not allow for site, so its edges are not the others'."""
    two_sites = with_columns(cohort, site=np.where(cohort.scores("VIQ") > 100, "A", "B"))
    overview = evaluate(two_sites, "FIQ,site,VIQ", **QUICK)
    assert [own.run["parameters"]["site"] for own in overview.studies.values()].count(None) == 1
    for target, among in overview.studies.items():
        alone = evaluate(two_sites, target, **QUICK)
        for table in ("edges", "regions", "networks"):
            ours, theirs = (getattr(each, table) for each in (among, alone))
            numbers = ["pattern", "stability", "p_adjusted", "dead_in"]
            assert_frame_equal(ours.filter(numbers), theirs.filter(numbers))


def test_a_lucky_target_among_many_is_a_no(small):
    rng = np.random.default_rng(1)
    cohort = with_columns(small, **{f"s{n}": rng.normal(size=60) for n in range(20)})
    overview = evaluate(cohort, "s?,s??", **QUICK)
    lucky = overview.table.query("p_target < 0.05")["target"]
    assert len(lucky) and overview.run["found"] == []
    assert overview[lucky.iloc[0]].edges["verdict"].eq("no").all()


def test_the_correction_counts_copies_once_and_reaches_the_level_with_many_targets():
    null = np.random.default_rng(0).normal(size=(100, 200))
    null[0, 0] = 2.5
    alone = np.mean(null[0] >= 2.5)
    assert_allclose(max_statistic_p(null[[0, 0, 0]] * [[1], [2], [5]]), alone)
    assert max_statistic_p(null)[0] > 0.2
    null[0, 0] = 8
    assert max_statistic_p(null)[0] == 1 / 200


def test_targets_with_the_same_subjects_share_their_decompositions(cohort, monkeypatch):
    calls, real = [], ridge.decompose_products
    monkeypatch.setattr(ridge, "decompose_products", lambda *a: calls.append(1) or real(*a))
    evaluate(cohort, "FIQ,ADOS_B,VIQ,age", **QUICK)
    assert len(calls) == 2 * 5


def test_a_bad_column_does_not_sink_the_rest(cohort, tmp_path):
    overview = evaluate(cohort, "one,FIQ,site,a*c", out=tmp_path, **QUICK)
    assert list(overview.studies) == ["FIQ", "a, b/c"]
    assert "nothing to predict" in overview.problems["one"] and "one, site" in overview.verdict
    opened = load_results(tmp_path)
    assert opened.run == overview.run and len(list((tmp_path / "targets").iterdir())) == 2
    assert_frame_equal(opened.table, overview.table, check_dtype=False)
    with pytest.raises(InputError, match="a model for each target"):
        load_model(tmp_path)


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("FIQ,VIQQ", {}, "Did you mean 'VIQ'"),
        ("SRS_*", {}, "No column fits"),
        ("one,site", {}, "No target can be studied"),
        ("FIQ,VIQ", {"models": "rigde"}, "Did you mean 'ridge'"),
        ("FIQ,group", {"positive": "ADHD"}, "has the value ADHD"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(
    cohort, tmp_path, target, options, message
):
    with pytest.raises(InputError, match=message):
        evaluate(cohort, target, out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_positive_names_the_cases_of_the_diagnoses_that_have_the_value(cohort):
    overview = evaluate(cohort, "FIQ,group,sex", positive="NT", models="mean")
    cases = {target: list(own.record.cohort.cases) for target, own in overview.studies.items()}
    assert cases == {"FIQ": [], "group": ["NT"], "sex": ["M"]}


def test_adding_a_model_computes_only_that(cohort, tmp_path, computed):
    evaluate(cohort, "FIQ", models="reggnn", epochs=1, jobs=1, out=tmp_path)
    write_report(tmp_path)
    computed.clear()
    added = evaluate(cohort, "FIQ", models="cpm,reggnn", epochs=1, jobs=1, out=tmp_path)
    assert set(computed) == {"cpm", "final"} and not (tmp_path / "report.html").exists()
    at_once = evaluate(cohort, "FIQ", models="cpm,reggnn", epochs=1, jobs=1)
    assert_frame_equal(added.table, at_once.table)
    with pytest.raises(InputError, match="To add to it, name cpm, reggnn as well"):
        evaluate(cohort, "FIQ", models="ridge", epochs=1, out=tmp_path)


def test_adding_targets_computes_only_those(cohort, tmp_path, computed):
    evaluate(cohort, "FIQ", out=tmp_path, **QUICK)
    for targets in ("VIQ,FIQ", "VIQ,age,FIQ"):
        computed.clear()
        evaluate(cohort, targets, out=tmp_path, **QUICK)
        assert computed == ["ridge"] * 5 + ["final"]
    at_once = evaluate(cohort, targets, **QUICK)
    assert_frame_equal(load_results(tmp_path).table, at_once.table, check_dtype=False)
    assert load_model(tmp_path / "targets" / "FIQ").about["target"] == "FIQ"
    assert not (tmp_path / "model.npz").exists()


@pytest.mark.parametrize("first", ["FIQ", "FIQ,VIQ"])
@pytest.mark.parametrize("change", [{"target": "age,VIQ"}, {"target": "age"}, {"seed": 2}])
def test_a_folder_never_loses_or_mixes_targets(cohort, tmp_path, first, change):
    options = {"models": "mean", "out": tmp_path}
    evaluate(cohort, first, **options)
    before = {file: file.read_bytes() for file in tmp_path.rglob("*.*")}
    with pytest.raises(InputError, match="holds a"):
        evaluate(cohort, **{"target": "age,FIQ,VIQ"} | change, **options)
    assert {file: file.read_bytes() for file in tmp_path.rglob("*.*")} == before


def test_finished_results_outlive_an_addition_that_is_interrupted(cohort, tmp_path, monkeypatch):
    first = evaluate(cohort, "FIQ", out=tmp_path, **QUICK)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(jobs, "cross_validate", interrupt)
    with pytest.raises(KeyboardInterrupt):
        evaluate(cohort, "FIQ", models="ridge,cpm", out=tmp_path, **QUICK)
    assert load_results(tmp_path).verdict == first.verdict


def test_an_abandoned_addition_lends_no_permutation_to_the_next(cohort, tmp_path, monkeypatch):
    options = {"measures": "g", "k": 9, "jobs": 1}
    evaluate(cohort, "FIQ", models="cpm", out=tmp_path, **options)
    options["models"] = "cpm,ridge"
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(conduct, "store", lambda *_: 1 / 0)
        evaluate(cohort, "FIQ", permutations=3, out=tmp_path, **options)
    added = evaluate(cohort, "FIQ", permutations=4, out=tmp_path, **options)
    assert_frame_equal(added.null, evaluate(cohort, "FIQ", permutations=4, **options).null)


def test_a_report_stays_until_its_results_change(cohort, tmp_path):
    for options, stays in (({}, True), ({"by": "sex"}, False)):
        evaluate(cohort, "FIQ,VIQ", models="mean", out=tmp_path)
        (tmp_path / "report.html").touch()
        evaluate(cohort, "FIQ,VIQ", models="mean", out=tmp_path, **options)
        assert (tmp_path / "report.html").exists() == stays


@pytest.mark.parametrize("target", ["group", "FIQ,ADOS_*"])
def test_the_recorded_command_repeats_the_study_from_anywhere(
    cohort, tmp_path, monkeypatch, target
):
    monkeypatch.chdir(tmp_path)
    np.save("my scans.npy", cohort.connectomes)
    cohort.table.to_csv("table.csv")
    options = {"where": "site != 'A'", "missing": "-7", "models": "cpm:p=0.1", "by": "sex"}
    files = load_cohort(connectomes="my scans.npy", table="table.csv")
    first = evaluate(files, target, learning_curve=True, out="first", **options, **QUICK)
    monkeypatch.chdir("first")
    _, *words = shlex.split(json.loads((tmp_path / "first/run.json").read_text())["command"])
    assert main([*words, "--no-report", "--out", "again"]) == 0
    assert_frame_equal(load_results("again").table, first.table, check_dtype=False)
    for file in (tmp_path / "first").rglob("model.npz"):
        assert str(tmp_path) not in str(np.load(file)["header"])
    assert evaluate(files.subset(range(50)), "FIQ", models="mean").run["command"] is None
