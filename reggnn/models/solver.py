"""How a study fits a model: one fit at a time, unless the model declares a faster way.

A model declares one with a method ``make_solver()``, which returns a subclass of `Solver`.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.utils.metadata_routing import get_routing_for_object

from reggnn.errors import InputError
from reggnn.features import Features
from reggnn.models.products import Products
from reggnn.models.registry import configure

PROCESS_BYTES = 5e8  # a worker that has imported torch
GENERATORS = Lock()  # torch and NumPy have one generator a process, and a Dask worker many threads


class Input(NamedTuple):
    """What a model is given: the connectomes of one of a cohort's sets, or its amplitudes."""

    set: str
    amplitudes: bool = False

    @property
    def name(self) -> str:
        """As prose calls it."""
        return f"the amplitudes of {self.set}" if self.amplitudes else self.set


@dataclass(frozen=True)
class Problem:
    """Train on some subjects and predict others. Both are positions in the cohort."""

    train: np.ndarray
    test: np.ndarray
    scores: np.ndarray  # (len(train), m): each column is a fit of its own
    confounds: np.ndarray | None  # everyone's, (n, q), to remove from the features
    persons: np.ndarray | None  # everyone's; scans with one label are repeats with one score
    regions: int
    seed: int
    keep_model: bool = False


@dataclass(frozen=True)
class Embedded:
    """Everyone's features of one input, with room to keep some work on them that may recur."""

    values: np.ndarray
    is_amplitudes: bool = False
    room: int = 0  # for how many results
    _kept: dict[bytes, Any] = field(default_factory=dict)

    @cached_property
    def products(self) -> Products:
        """Of everyone's features."""
        return Products(self.values)

    def shared[Kept](self, make: Callable[[Embedded, Problem], Kept], problem: Problem) -> Kept:
        """`make(self, problem)`, once for all problems that differ in their scores alone."""
        digest = hashlib.sha256(make.__name__.encode())
        for array in (problem.train, problem.test, problem.confounds, problem.persons):
            digest.update(b"|" if array is None else b"|" + array.tobytes())
        if (key := digest.digest()) in self._kept:
            return self._kept[key]
        made = make(self, problem)
        if len(self._kept) < self.room:
            self._kept[key] = made
        return made


class Solution(NamedTuple):
    """Predictions (len(test), m), what ``fits.csv`` keeps of the fit, and the fitted model."""

    predicted: np.ndarray
    details: dict[str, Any]
    model: Any = None


def part(values: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    """Some rows of an array that may be absent."""
    return None if values is None else values[rows]


def call(method: Any, *arrays: np.ndarray, **metadata: np.ndarray | None) -> Any:
    """Call `fit` or `predict`. Metadata reach the steps of a pipeline that ask for them."""
    given = {name: value for name, value in metadata.items() if value is not None}
    with config_context(enable_metadata_routing=True if given else None):
        return method(*arrays, **given)


def respond(model: Any, X: Any, confounds: np.ndarray | None) -> np.ndarray:
    """A fitted model's number for each subject. A classifier's is higher for a case."""
    if not is_classifier(model):
        return np.ravel(call(model.predict, X, confounds=confounds))
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)[:, -1]
    return model.decision_function(X)


@contextmanager
def _global_seed(seed: int) -> Iterator[None]:
    """Seed what has no ``random_state`` to set, such as a shuffling splitter in a search."""
    with GENERATORS:
        state = np.random.get_state()  # noqa: NPY002
        np.random.seed(seed)  # noqa: NPY002
        try:
            yield
        finally:
            np.random.set_state(state)  # noqa: NPY002


class Solver:
    """Fits any regressor on connectomes, by its own `fit` and `predict`."""

    closed_form = False  # if so, it runs on threads and is permuted by default
    columns = 1  # score columns in one problem
    cost = 1  # of a training subject, in RegGNN steps, so that long jobs start first
    features: Features | None = None  # if set, `solve` gets these embeddings, not the connectomes
    joins_sources = False  # if so, it gets a list with an `Embedded` for each of its inputs
    when_flat = "it predicts the same score for everyone"
    inputs: tuple[Input, ...] = ()  # which the study sets; without any, the first connectomes

    def __init__(self, model: Any) -> None:
        self.model = model
        # A search passes metadata to fit but not to predict, and so can take no confounds.
        self.takes_confounds = self._takes("confounds", "fit", "predict")
        self.takes_persons = self._takes("persons", "fit")

    def _takes(self, name: str, *methods: str) -> bool:
        routing = get_routing_for_object(self.model)
        return all(routing.consumes(method, [name]) for method in methods)

    def describe(self) -> str:
        """The model as a phrase for a methods paragraph."""
        if hasattr(self.model, "describe"):
            return self.model.describe()
        steps = [step for _, step in getattr(self.model, "steps", [("", self.model)])]
        return "the estimator " + " then ".join(type(step).__name__ for step in steps)

    def batch_size(self, subjects: int, regions: int, selected: bool) -> int:
        """How many problems of this size make one job."""
        return 1

    def memory(self, subjects: int, regions: int, columns: int) -> tuple[float, float]:
        """The bytes that all workers share, and the bytes of each."""
        cohort = 8.0 * subjects * regions**2
        return cohort, PROCESS_BYTES + 5 * cohort

    def solve(self, inputs: Any, problems: Sequence[Problem]) -> list[Solution]:
        """A solution for each problem."""
        solutions = []
        for problem in problems:
            with _global_seed(problem.seed):
                model = self._fit(inputs, problem)
                solutions.append(self._solution(model, inputs, problem))
        return solutions

    def _fresh(self, problem: Problem) -> Any:
        return configure(clone(self.model), random_state=problem.seed)

    def _fit(self, X: np.ndarray, problem: Problem) -> Any:
        model, rows = self._fresh(problem), problem.train
        known = {"confounds": part(problem.confounds, rows), "persons": part(problem.persons, rows)}
        y = problem.scores[:, 0]
        try:
            call(model.fit, X[rows], y.round().astype(int) if is_classifier(model) else y, **known)
        except ValueError as error:
            if "dim 3" not in str(error):
                raise
            raise InputError(
                f"{type(model).__name__} wants a vector for each subject, and a study gives it "
                "connectomes. Put a transformer first, as in "
                "make_pipeline(reggnn.LogEuclidean(), SVR())."
            ) from error
        return model

    def _solution(self, model: Any, X: np.ndarray, problem: Problem) -> Solution:
        rows = problem.test
        predicted = respond(model, X[rows], part(problem.confounds, rows))
        details = model.details() if hasattr(model, "details") else {}
        return Solution(np.reshape(predicted, (len(rows), 1)), details, model)


def solver_for(model: Any) -> Solver:
    """The model's own faster solver, or the plain one."""
    return model.make_solver() if hasattr(model, "make_solver") else Solver(model)
