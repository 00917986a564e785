"""The D-CoRP experiment, and whether its record still describes the code."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from reggnn import InputError, evaluate, experiments
from reggnn.experiments import dcorp
from reggnn.experiments.comparisons import compare_correlations
from reggnn.experiments.dcorp_gin import growth, wild_predictions
from reggnn.experiments.dcorp_tables import tabulate
from reggnn.models.registry import BACKBONES, make_model

STALE = "the record is stale: run `python -m reggnn.experiments dcorp`"


@pytest.fixture(scope="module")
def record():
    return experiments.load("dcorp")


def test_a_random_control_takes_its_own_folds_density(small):
    models = {"learned": "gcn+dcorp", "random": dcorp.RandomControl("gcn")}
    fits = evaluate(small.subset(range(24)), "age", models=models, folds=3, epochs=3, jobs=1).fits
    learned, random = (fits[fits["model"] == name]["density"] for name in models)
    assert learned.std() > 2e-4
    assert_allclose(random, learned, atol=6e-5)


def test_the_paired_correlations_differ_by_the_difference_of_the_rows(small):
    results = evaluate(small, "FIQ", models="ridge,cpm", permutations=0, repeats=2)
    r = results.table.set_index("model")["r_within"]
    test = compare_correlations(results, "ridge", "cpm")
    assert test["difference"] == pytest.approx(r["ridge"] - r["cpm"], abs=1e-5)
    assert test["low"] < test["difference"] < test["high"]


def test_the_tables_of_several_studies_agree_and_have_each_baseline_once(small, tmp_path):
    options = {"backbones": "TopK,gcn", "epochs": 12, "folds": 5, "jobs": 1}
    tables = tabulate(dcorp.run_table(tmp_path, small, "age", "authors", **options))
    mae = tables["rows"].set_index(["backbone", "plugin"])["mae"]
    assert mae.index.is_unique and {"mean", "site", "ridge"} < set(mae.index.unique("backbone"))
    by_fold = tables["folds"].groupby(["backbone", "plugin"])["mae"].mean()
    assert_allclose(by_fold[mae.index], mae, 1e-5)
    tests = tables["tests"].set_index(["backbone", "plugin", "against", "of"])["difference"]
    gap = mae["topk", "single"] - mae["topk", "none"]
    assert tests["topk", "single", "none", "mae"] == pytest.approx(gap, abs=1e-5)
    assert tables["curves"]["epoch"].tolist() == [10, 20] * 6


@pytest.mark.parametrize(
    ("part", "said"),
    [
        ({"backbones": "gcnn"}, "Did you mean 'gcn'"),
        ({"trainings": "author"}, "Did you mean 'authors'"),
        ({"trainings": "authors", "backbones": "reggnn"}, "Name one of those"),
    ],
)
def test_a_part_that_the_table_lacks_is_refused(part, said, small, tmp_path):
    with pytest.raises(InputError, match=said):
        dcorp.run_table(tmp_path, small, "age", **part)


def test_growth_is_what_four_sums_do_to_a_regular_graph():
    assert_allclose(growth(np.full((1, 5, 5), 0.5)), (1 + 4 * 0.5) ** 4)


def test_a_mask_that_thins_everyone_alike_narrows_the_spread_of_growth(small):
    table = wild_predictions(small.connectomes, small.scores("age"), folds=2, epochs=1)
    spread = table.groupby("plugin")["growth"].max()
    assert 1 < spread["random"] < spread["none"]


def test_the_record_has_every_row_at_todays_settings(record):
    runs = json.loads((experiments.RECORD / "dcorp" / "run.json").read_text(encoding="utf-8"))
    either_way = {"class": None, "random_state": None, "device": None}
    models = (model for run in runs.values() for model in run["parameters"]["models"].values())
    recorded = [{"released": False} | model | either_way for model in models]
    plugins = record["rows"].groupby(["training", "backbone"])["plugin"].agg(set)
    for training, backbone, _ in record["studies"].itertuples(index=False):
        networks = dcorp.networks(training, backbone)
        assert plugins[training, backbone] == networks.keys()
        epochs = dcorp.TRAININGS[training].options.get("epochs")
        for name in (name for plugin, name in networks.items() if plugin != "random"):
            today = make_model(name, released=training == "authors", epochs=epochs)
            assert today.get_params() | either_way in recorded, STALE


def test_the_record_is_what_its_command_makes(record, monkeypatch):
    asked = []
    monkeypatch.setattr(dcorp, "run_study", lambda *given, **options: asked.append(given[3:]))
    dcorp.recorded_studies(None, None)
    assert asked == list(record["studies"][["training", "backbone"]].itertuples(False, None))
    assert record["folds"].query("training == 'authors'")["fold"].nunique() == 10
    assert len(dcorp.recorded_studies(None, None, backbones="all")) == 6 + 7 + 7


def test_each_recorded_backbone_of_ours_beats_the_mean_by_15_percent(record):
    bare = record["rows"].query("training == 'ours' and plugin == 'none'")
    mae = bare.set_index("backbone")["mae"]
    assert (mae[list(BACKBONES)] <= 0.85 * mae["mean"]).all()


def test_the_code_still_gives_the_recorded_fingerprint(record, real):
    cohort = dcorp.controls(real("abide"))
    means = record["folds"].query("backbone == 'mean'")
    assert set(means.groupby("training")["n"].sum()) == {len(cohort)}
    today, recorded = (
        t.set_index("model") for t in (dcorp.fingerprint(cohort), record["fingerprint"])
    )
    assert (recorded["spread"] > 0).all()
    # Behind a mask, TopK's scores nearly tie, so the processor's rounding picks some of its nodes.
    for name in today.index:
        slack = 0.05 if name.startswith("topk+") else 0
        assert_allclose(today.loc[name], recorded.loc[name], 0.01, slack, err_msg=STALE)
