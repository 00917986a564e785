"""Models that are solved in closed form on a vector of features for each subject."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from reggnn.features import Features, adjust, fit_adjustment
from reggnn.models.base import ConnectomeRegressor
from reggnn.models.solver import Problem, Solution, Solver, part
from reggnn.threads import map_rows

SELECTIONS_IN_A_JOB = 128


class LinearModel(ConnectomeRegressor, ABC):
    """A transformer and a closed form, so that a study embeds once and permutes cheaply.

    In the methods to write, features have been through `adjustment_`, and `persons` labels repeated
    scans or is None. A model with a `fit`, a `predict` and a solver of its own needs neither
    `_fit_features` nor `_predict_features`.
    """

    # By these scikit-learn routes a study's confounds and persons through a pipeline.
    __metadata_request__fit: ClassVar = {"confounds": True, "persons": True}
    __metadata_request__predict: ClassVar = {"confounds": True}

    pair_bytes = 0  # working memory for each pair of subjects
    when_flat = Solver.when_flat

    @abstractmethod
    def features(self) -> Features:
        """The transformer that the model starts from."""

    @abstractmethod
    def predict_many(
        self, train: np.ndarray, Y: np.ndarray, test: np.ndarray, persons: np.ndarray | None = None
    ) -> np.ndarray:
        """Fit each column of Y (n, m) on its own, and predict `test`."""

    def _fit_features(self, F: np.ndarray, y: np.ndarray, persons: np.ndarray | None) -> None:
        raise NotImplementedError

    def _predict_features(self, F: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        confounds: np.ndarray | None = None,
        persons: np.ndarray | None = None,
    ) -> Self:
        """Fit on connectomes (n, d, d) and scores (n,).

        `confounds` (n, q) are removed from the features. `persons` (n,) says who each scan is of.
        """
        stack, scores = self._check_fit(X, y)
        F = map_rows(self.features().embed, stack)
        self.adjustment_ = fit_adjustment(F, confounds)
        self._fit_features(adjust(F, confounds, self.adjustment_), scores, persons)
        return self

    def predict(self, X: ArrayLike, confounds: np.ndarray | None = None) -> np.ndarray:
        """Predict a score for each connectome. Give `confounds` if `fit` had them."""
        F = map_rows(self.features().embed, self._check_predict(X))
        return self._predict_features(adjust(F, confounds, self.adjustment_))

    def make_solver(self) -> Solver:
        """The faster way: see `ClosedForm`."""
        return ClosedForm(self)


class ClosedForm(Solver):
    """Starts from embeddings that all folds share, and fits many score columns at once."""

    closed_form = True
    columns = 1024
    features: Features

    def __init__(self, model: LinearModel) -> None:
        super().__init__(model)
        self.features, self.when_flat = model.features(), model.when_flat

    def batch_size(self, subjects: int, regions: int, selected: bool) -> int:
        return SELECTIONS_IN_A_JOB if selected else 1

    def memory(self, subjects: int, regions: int, columns: int) -> tuple[float, float]:
        embeddings = 2.0 * subjects * regions * (regions + 1)
        scores = 100 * subjects * min(columns, self.columns)
        return embeddings, 4 * embeddings + self.model.pair_bytes * subjects**2 + scores

    def solve(self, inputs: Any, problems: Sequence[Problem]) -> list[Solution]:
        return [self._solve(inputs, problem) for problem in problems]

    def _solve(self, F: np.ndarray, problem: Problem) -> Solution:
        train, confounds = F[problem.train], part(problem.confounds, problem.train)
        model = self._fresh(problem)
        model.adjustment_, model.n_regions_ = fit_adjustment(train, confounds), problem.regions
        train = adjust(train, confounds, model.adjustment_)
        test = adjust(F[problem.test], part(problem.confounds, problem.test), model.adjustment_)
        persons = part(problem.persons, problem.train)
        if not problem.keep_model:
            return Solution(model.predict_many(train, problem.scores, test, persons), {})
        model._fit_features(train, problem.scores[:, 0], persons)
        return Solution(model._predict_features(test)[:, None], {}, model)
