"""The transcription of Tables 2 and 3 agrees with itself, and with the paper's text."""

import numpy as np
import pandas as pd
import pytest

from reggnn.datasets import reference
from reggnn.experiments.printed import REGIONS, agreement, over_k, printed_table, region_claims

TABLE = printed_table()
SELECTED = TABLE.drop("none", level="measure")
ROUNDING = 0.005


def test_only_two_cells_are_illegible():
    assert len(TABLE) == 144 and TABLE[["mae", "rmse"]].notna().all(axis=None)
    empty = SELECTED.isna().stack()
    row = ("NT", "VIQ", "reggnn", "cns")
    assert list(empty.index[empty]) == [(*row, "rmse_min"), (*row, "rmse_max")]


@pytest.mark.parametrize("error", ["mae", "rmse"])
def test_fourteen_values_can_have_each_printed_summary(error):
    mean, sd, low, high = SELECTED.filter(regex=f"^{error}").dropna().to_numpy().T
    assert (low <= mean).all() and (mean <= high).all()
    assert (sd <= ((high - mean) * (mean - low)) ** 0.5 + ROUNDING).all()  # Bhatia and Davis
    assert (high - mean <= sd * 13**0.5 + ROUNDING).all()  # Samuelson


@pytest.mark.parametrize("summary", ["", "_min", "_max"])
def test_rmse_is_at_least_mae(summary):
    assert (TABLE[f"rmse{summary}"] - TABLE[f"mae{summary}"]).min() > 0


def test_the_standard_deviations_have_the_averages_that_the_text_gives():
    average = SELECTED["mae_std"].groupby(["model", "cohort", "target"], sort=False).mean()
    assert average["cpm"].tolist() == pytest.approx([2.901, 2.613, 1.803, 2.754], abs=ROUNDING)
    # The text lists the two ASD tasks in the other order.
    assert average["reggnn"].tolist() == pytest.approx([0.455, 0.145, 0.369, 0.877], abs=0.0005)


def test_our_rows_take_the_printed_form():
    errors = {"measure": ["g", "g", "none"], "mae": [1.0, 3.0, 5.0], "rmse": [2.0, 6.0, 7.0]}
    table = over_k(pd.DataFrame(errors).assign(cohort="NT", target="FIQ", model="cpm"))
    assert table.iloc[0][TABLE.columns].tolist() == [2, 1, 1, 3, 4, 2, 2, 6]
    assert table.iloc[1][["mae_std", "rmse_std"]].isna().all()


@pytest.mark.parametrize(
    ("offsets", "expected"),
    [
        ([0.0004, 5, 5], "exact"),
        ([0.0006, 0, 0.1], "within noise"),
        ([1.9, 2.9, 3.9], "within noise"),
        ([2.1, 3.1, 4.1], "beyond noise"),
        ([-2.1, -3.1, -4.1], "beyond noise"),
        ([0.01, 0.01, 0.01], "beyond noise"),
    ],
)
def test_a_row_is_judged_by_its_own_runs(offsets, expected):
    runs = pd.concat({run: TABLE + each for run, each in enumerate(offsets, 1)}, names=["run"])
    assert set(agreement(runs.reset_index())["agreement"]) == {expected}


def test_rows_with_few_runs_are_judged_by_their_own_familys_noise():
    first = TABLE + 1
    steps = {("pna-s", "g"): 0.4, ("pna-v", "g"): 0.6, ("pna-s", "none"): 9}
    second = pd.concat(first.loc[[("NT", "FIQ", *row)]] + step for row, step in steps.items())
    runs = pd.concat([first.assign(run=1), second.assign(run=2)]).reset_index()
    judged = agreement(runs).sort_index().loc["ASD", "VIQ"]
    rows = [("pna-s", "dc"), ("pna-v", "dc"), ("pna-s", "none")]
    assert list(judged["sd"][rows]) == pytest.approx([step / 2**0.5 for step in steps.values()])
    assert list(judged["agreement"][rows]) == ["beyond noise", "within noise", "within noise"]


def test_the_strict_noise_is_right_for_normal_moves_and_ignores_a_wild_row():
    rng, found = np.random.default_rng(0), []
    for _ in range(10):
        two = {run: TABLE.add(rng.normal(0, 0.5, 144), axis=0) for run in (1, 2)}
        two[2].loc["ASD", "VIQ", "pna-s", "tm"] += 100
        runs, row = pd.concat(two, names=["run"]).reset_index(), ("NT", "FIQ", "pna-s", "dc")
        found.append([agreement(runs, strict)["sd"][row] for strict in (False, True)])
    pooled, strict = np.mean(found, axis=0)
    assert pooled > 10 and strict == pytest.approx(0.5, rel=0.15)


def test_a_model_without_runs_is_neither_matched_nor_missed():
    found = agreement(TABLE.drop("pna-v", level="model").assign(run=1).reset_index())
    assert found["agreement"].value_counts(sort=False).tolist() == [108, 0, 0, 36]


def test_an_exact_row_matches_more_than_its_mean():
    runs = TABLE.assign(run=1, rmse_max=TABLE["rmse_max"] + 0.001).reset_index()
    assert list(agreement(runs)["agreement"] == "exact") == list(TABLE["rmse_max"].isna())


def test_the_printed_regions_bear_out_two_of_the_claims_about_them():
    names = reference.aal()["name"]
    weights = pd.DataFrame({task: names.isin(top) * 1.0 for task, top in REGIONS.items()}).T
    found = region_claims(weights)
    assert found["hits"].tolist() == [12, 9, 0] and set(found["of"]) == {12}
    assert found["by chance"].tolist() == pytest.approx([12 * n / 116 for n in (3, 54, 2)])
    assert (found["p"] < 0.05).tolist() == [True, True, False]
