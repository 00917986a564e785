"""What cannot be done is refused before any fitting, with advice that can be followed."""

import tracemalloc

import pytest
from sklearn.dummy import DummyRegressor

from reggnn import InputError, evaluate, memory
from reggnn.datasets.simulated import simulate
from reggnn.study.design import plan
from reggnn.study.fitting import jobs, limits
from reggnn.study.settings import Settings


@pytest.fixture(scope="module")
def wide():
    """Large enough that copies of the edges outweigh the rest. Its regions have no atlas."""
    return simulate(400, 200)


@pytest.fixture
def room(monkeypatch):
    """Sets the memory that is available. Nothing can be fitted."""
    monkeypatch.delattr(jobs, "cross_validate")
    return lambda size: monkeypatch.setattr(memory, "available", lambda: size)


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"repeats": 10**6, "permutations": 0}, "repeats must be 1,000 or fewer"),
        ({"epochs": 10**8}, "epochs must be 100,000 or fewer"),
        ({"folds": 60, "repeats": 1000}, "fewer folds or fewer repeats"),
        ({"folds": 10**8}, "folds need at least"),
        ({"permutations": 10**8}, "fewer permutations"),
    ],
)
def test_absurd_counts_are_refused(small, room, options, advice):
    room(1e7)
    with pytest.raises(InputError, match=advice):
        evaluate(small, "FIQ", **options)


def test_fewer_jobs_are_advised_only_where_one_would_fit(small, room):
    for size, workers, advised in [(1e9, 8, True), (1e8, 8, False), (1e8, 1, False)]:
        room(size)
        with pytest.raises(InputError, match="needs about") as refusal:
            evaluate(small, "FIQ", models=DummyRegressor(), jobs=workers)
        assert ("fewer jobs" in str(refusal.value)) == advised


def test_the_final_fit_must_fit_too_though_a_cluster_does_the_folds(small, room):
    design = plan.plan(small, Settings(target="FIQ", permutations=0, scheduler="tcp://unused"))
    room(small.connectomes.nbytes)
    with pytest.raises(InputError, match="final fit"):
        limits.count_workers(design)


def test_leaving_subjects_out_needs_room_for_a_copy(small, room):
    room(small.connectomes.nbytes / 2)
    assert len(small.subset(range(29))) == 29
    with pytest.raises(InputError, match="Copying 59 of the 60"):
        small.subset(range(59))


@pytest.mark.parametrize("model", ["ridge", "cpm"])
@pytest.mark.parametrize("workers", [1, 2])
def test_a_study_takes_no_more_memory_than_it_asks_for(wide, tmp_path, monkeypatch, model, workers):
    asked = []
    monkeypatch.setattr(memory, "require", lambda need, job, remedy: asked.append(need))
    options = {"models": model, "confounds": "age", "permutations": 0, "jobs": workers}
    tracemalloc.start()
    try:
        evaluate(wide, "FIQ", **options, out=tmp_path)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak <= max(asked) < 3 * peak
