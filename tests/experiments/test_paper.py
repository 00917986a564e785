"""The record of Tables 2 and 3 is whole, and is what today's code computes."""

import numpy as np
import pytest

from reggnn import evaluate, experiments
from reggnn.experiments.printed import ROW, over_k, printed_table
from reggnn.experiments.subsets import Task
from reggnn.study.fitting.workers import Workers
from reggnn.study.rows import BASELINES

STALE = "the record is stale: run `make results`"


@pytest.fixture(scope="module")
def record():
    return experiments.load("paper")


def recorded(table, cohort="NT", target="FIQ"):
    return table.query("cohort == @cohort and target == @target").set_index(
        ["model", "measure", "k"]
    )


def check(results, table, tolerance):
    fresh = results.table.set_index(["model", "measure", "k"])[["mae", "rmse"]].reset_index()
    both = fresh.astype({"k": float}).merge(table.reset_index(), on=["model", "measure", "k"])
    assert len(both) == len(fresh)
    same = np.isclose(both[["mae_x", "rmse_x"]], both[["mae_y", "rmse_y"]], 0, tolerance).all(1)
    # With closeness, another processor's rounding moves a vote, and so a few of the selections.
    closeness = both["measure"].isin(["cc", "cnu", "cns"])
    assert same[~closeness].all() and (~same).sum() <= closeness.sum() / 5, STALE


def test_every_printed_row_has_a_partner(record):
    table = over_k(record["rows"]).drop(list(BASELINES), level="model", errors="ignore")
    assert len(table) == 144 and table[["mae", "rmse"]].notna().all(axis=None)
    assert set(table.index) == set(printed_table().index)
    assert set(record["rows"].query("measure != 'none'").groupby(ROW).size()) == {14}


def test_all_cpm_rows_of_a_task_are_current(real, record):
    results = evaluate(real("paper-nt"), "FIQ", protocol="paper", models="cpm")
    check(results, recorded(record["rows"]), 1e-3)
    task = Task(real("paper-nt"), results, Workers(1, None, None))
    (fresh,) = task.mae(task.model("cpm"), [task.learned("dc")])
    assert np.allclose(fresh, recorded(record["rows"])["mae"].sort_index()["cpm", "dc"], 0, 1e-3)


def test_some_network_rows_are_current(real, record):
    options = {"models": "reggnn,pna-s,pna-v", "measures": "dc,g", "k": "2,3", "jobs": 1}
    results = evaluate(real("paper-asd"), "VIQ", protocol="paper", **options)
    check(results, recorded(record["rows"], "ASD", "VIQ"), 0.05)  # processors round differently
