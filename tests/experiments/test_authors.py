"""The authors' reruns are the ``authors`` protocol, and their record is whole and current."""

import re
from dataclasses import replace

import numpy as np
import pytest

from reggnn import evaluate, experiments
from reggnn.datasets import simulate
from reggnn.experiments import authors
from reggnn.experiments.printed import ROW, agreement, over_k, printed_table
from reggnn.experiments.reruns import Choice, select_all
from reggnn.home import SOURCES
from reggnn.study.fitting.workers import Workers

ALONE = Workers(1, None, None)


@pytest.fixture(scope="module")
def record():
    return experiments.load("authors")


def variant(record, name):
    return record["runs"].query("variant == @name")


def stand_in(name):
    """A small cohort in place of one of the paper's."""
    cohort = simulate(30 + len(name), regions=8, seed=len(name))
    published = cohort.table[["FIQ", "VIQ"]].copy()
    published.attrs["bytes"] = ["VIQ"] if name == "paper-asd" else []
    return replace(cohort, published=published)


def test_the_first_run_is_the_protocol_and_the_second_is_another(tmp_path, monkeypatch):
    make_model = authors.make_model
    monkeypatch.setattr(authors, "make_model", lambda *a, **k: make_model(*a, epochs=1, **k))
    monkeypatch.setattr(authors, "load_cohort", stand_in)
    monkeypatch.setattr(authors, "cpu_count", lambda: 1)
    monkeypatch.setattr(authors, "TASKS", [("NT", "FIQ"), ("ASD", "VIQ")])
    monkeypatch.setattr(authors, "MEASURES", ("a", "tm"))
    tables, _ = authors.compute(tmp_path, runs=2, models=authors.MODELS)
    runs = variant(tables, "released").set_index(["run", *ROW]).sort_index()

    options = {"protocol": "authors", "measures": "none,a,tm", "epochs": 1, "jobs": 1}
    study = evaluate(stand_in("paper-asd"), "VIQ", **options)
    expected = over_k(study.table.dropna(subset="p"), ROW[2:])
    first, second = (runs.loc[run, "ASD", "VIQ"].reindex_like(expected) for run in (1, 2))
    assert len(expected) == 12 and np.allclose(first, expected, 1e-4, equal_nan=True)
    unmoved = first.index[first["mae"] == second["mae"]]
    assert set(unmoved) == {("cpm", "none"), ("cpm", "a")}

    monkeypatch.setattr("reggnn.experiments.reruns.select", None)  # resuming computes nothing
    monkeypatch.setattr("reggnn.experiments.reruns._train", None)
    assert authors.compute(tmp_path, 2, authors.MODELS)[0]["runs"].equals(tables["runs"])


def test_the_record_has_every_row_and_is_what_its_command_makes(record):
    lines = record["runs"].dropna(subset=["mae", "rmse"])[list(authors.Line._fields)]
    assert list(lines.itertuples(index=False, name=None)) == authors.list_lines(authors.RUNS, None)
    for name in authors.VARIANTS:
        judged = agreement(variant(record, name))
        assert len(judged) == 144 and judged[["mean", "sd"]].notna().all(axis=None)


def test_the_fitted_variant_has_cpms_eight_fingerprints(record):
    rows = variant(record, "fitted").query("run == 1 and model == 'cpm' and measure in ('a', 'g')")
    gaps = (rows.set_index(ROW)[printed_table().columns] - printed_table()).dropna()
    assert len(gaps) == 8 and gaps.abs().max(axis=None) < 6e-4  # CPM has single precision


def test_some_rows_are_current(real, record):
    options = {"protocol": "authors", "models": "cpm,reggnn", "measures": "g", "jobs": 1}
    fresh = over_k(evaluate(real("paper-asd"), "FIQ", **options).table.dropna(subset="p"), ROW[2:])
    recorded = (
        variant(record, "released").set_index(["run", *ROW]).sort_index().loc[1, "ASD", "FIQ"]
    )
    stale = "the record is stale: run `python -m reggnn.experiments authors`"
    assert np.allclose(fresh, recorded.loc[fresh.index, fresh.columns], 0, 0.05), stale


def test_clipping_and_the_run_each_change_a_selection():
    choices = [Choice("NT", "FIQ", "g", *how) for how in ((False, 1), (True, 1), (False, 2))]
    found = select_all({"NT": stand_in("paper-nt")}, choices, ALONE)
    assert len({repr(each) for each in found.values()}) == 3


@pytest.mark.parametrize("page", ["README.md", "book/index.md"])
def test_the_headline_counts_are_the_records(record, page):
    text = " ".join((SOURCES / page).read_text(encoding="utf-8").split())
    rule = r"(\d+) match exactly, (\d+) lie within rerun noise and (\d+) do not"
    stated = [list(map(int, counts)) for counts in re.findall(rule, text)]
    judged = [agreement(variant(record, name))["agreement"] for name in authors.VARIANTS]
    counts = [each.value_counts(sort=False).tolist() for each in judged]
    assert stated == [each[:3] for each in counts]
    strict = [agreement(variant(record, name), True)["agreement"] for name in authors.VARIANTS]
    assert "to {} and {}".format(*((each == "beyond noise").sum() for each in strict)) in text
