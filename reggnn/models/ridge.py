"""Ridge regression on connectomes in tangent space: the default model."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from reggnn.cohort import check_connectomes
from reggnn.errors import InputError
from reggnn.features import Adjustment, LogEuclidean, adjust, fit_adjustment, log_amplitudes
from reggnn.models.blend import apply_link, fit_blend
from reggnn.models.linear import ClosedForm, LinearModel
from reggnn.models.penalised import Decomposition, Spectrum, decompose, decompose_products
from reggnn.models.solver import Embedded, Problem, Solution, Solver, part
from reggnn.threads import map_rows


class Source(NamedTuple):
    """The training features of one set of connectomes or amplitudes."""

    adjustment: Adjustment
    training: Decomposition


def _evened(centred: np.ndarray, adjustment: Adjustment) -> np.ndarray:
    """Amplitudes in units of each region's spread, and of length 1: scanners differ in both."""
    if "spread" not in adjustment:
        return centred
    scaled = centred / adjustment["spread"]
    return scaled / np.linalg.norm(scaled, axis=1, keepdims=True).clip(1e-3)


def _adjusted(F: np.ndarray, confounds: np.ndarray | None, adjustment: Adjustment) -> np.ndarray:
    return _evened(adjust(F, confounds, adjustment), adjustment)


def _learn(
    F: np.ndarray, is_amplitudes: bool, confounds: np.ndarray | None, persons: np.ndarray | None
) -> Source:
    """Do all the work on one source's embeddings that does not depend on the scores."""
    adjustment = fit_adjustment(F, confounds)
    centred = adjust(F, confounds, adjustment)
    if is_amplitudes:
        adjustment["spread"] = centred.std(axis=0).clip(1e-3)
    return Source(adjustment, decompose(_evened(centred, adjustment), persons))


class TangentRidge(LinearModel):
    """Ridge regression on the matrix logarithm of shrunk connectomes, with a learned link.

    The training subjects alone decide the penalty and the link, so there is nothing to tune. Where
    the connectomes say nothing about the score, the predictions fall back to about its mean.
    Given ``persons``, `fit` averages each person's scans and scores, since one scan would otherwise
    predict its twin and noise would pass for signal.

    X may also be a dictionary of sources: connectomes (n, d, d) first, then more of them or
    regional amplitudes (n, d). Each gets a fit of its own, and a weight that is learned.

    Parameters
    ----------
    shrinkage : float
        The s in log((1 - s) C + s I), between 0 and 1 exclusive.
    amplitudes : bool
        Whether a study gives the model the regions' amplitudes, where it has time series.

    Attributes
    ----------
    coef_ : (d (d + 1) / 2,) array
        A weight for each feature of `LogEuclidean`. With ``intercept_`` they give the linear index,
        to which any other sources add.
    weights_ : (sources,) array
        How much each source's fit counts.
    link_ : (3,) array
        The a, b and c that turn an index x into the score a + b x + c sqrt(1/4 + x²).
    freedom_ : float
        Effective degrees of freedom, near 0 where no signal was found.
    n_distinct_ : int
        The number of training scans, once those of one of `fit`'s `persons` count as one.
    """

    pair_bytes = 32  # the Gram matrix, its eigenvectors and LAPACK's workspace

    def __init__(self, shrinkage: float = 0.4, amplitudes: bool = True) -> None:
        self.shrinkage = shrinkage
        self.amplitudes = amplitudes

    def describe(self) -> str:
        """What the model is, as a phrase for a methods paragraph."""
        return (
            "ridge regression on the matrix logarithm of each connectome, shrunk by "
            f"{self.shrinkage:g} towards the identity, with penalties weighted by marginal "
            "likelihood and a monotone link, both learned from the training fold"
        )

    def features(self) -> LogEuclidean:
        """The shrunk connectomes' logarithms."""
        return LogEuclidean(self.shrinkage)

    def make_solver(self) -> Solver:
        """The faster way: see `Blended`."""
        return Blended(self)

    def fit(
        self,
        X: ArrayLike | Mapping[str, ArrayLike],
        y: ArrayLike,
        confounds: np.ndarray | None = None,
        persons: np.ndarray | None = None,
    ) -> Self:
        """Fit on connectomes (n, d, d), or a dictionary of sources, and scores (n,).

        `confounds` (n, q) are removed from the features. `persons` (n,) says who each scan is of.
        """
        first, *others = X.values() if isinstance(X, Mapping) else [X]
        stack, scores = self._check_fit(first, y)
        sources = [
            _learn(self._embed(values), np.ndim(values) == 2, confounds, persons)
            for values in (stack, *others)
        ]
        self._fit_sources(sources, scores)
        return self

    def predict(
        self, X: ArrayLike | Mapping[str, ArrayLike], confounds: np.ndarray | None = None
    ) -> np.ndarray:
        """Predict a score for each subject. Give the sources and `confounds` that `fit` had."""
        first, *others = X.values() if isinstance(X, Mapping) else [X]
        stack = self._check_predict(first)
        if len(others) != len(adjustments := self._other_sources()):
            raise InputError(
                f"The model was fitted on a dictionary of {len(adjustments) + 1} sources; got "
                f"{len(others) + 1}."
            )
        return self._predict_sources([self._embed(each) for each in (stack, *others)], confounds)

    def predict_many(
        self, train: np.ndarray, Y: np.ndarray, test: np.ndarray, persons: np.ndarray | None = None
    ) -> np.ndarray:
        """Fit each column of Y (n, m) on its own, settings included, and predict `test`."""
        return _predict_folds([Fold.of(decompose(train, persons), test)], Y).predicted

    def _embed(self, values: ArrayLike) -> np.ndarray:
        if np.ndim(values) == 2:
            return log_amplitudes(np.asarray(values))
        return map_rows(self.features().embed, check_connectomes(values))

    def _fit_sources(self, sources: Sequence[Source], y: np.ndarray) -> None:
        minor = ["spread" in source.adjustment for source in sources]
        blend = fit_blend([source.training for source in sources], y[:, None], minor)
        self.intercept_, self.others_ = 0.0, dict[str, np.ndarray]()
        for number, (adjustment, training) in enumerate(sources):
            coef = (training.vectors @ blend.duals[number][:, 0] @ training.features).astype(float)
            self.intercept_ -= float(training.centre @ coef)
            if number == 0:
                self.adjustment_, self.coef_ = adjustment, coef
            else:  # flat, as a saved model holds it
                self.others_ |= {
                    f"{number}/{k}": v for k, v in (adjustment | {"coef": coef}).items()
                }
        self.weights_, self.link_ = blend.weights[:, 0], blend.link[:, 0]
        self.freedom_, self.n_distinct_ = float(blend.freedom[0]), len(training.features)

    def _other_sources(self) -> list[Adjustment]:
        """The adjustment of each source after the first, with its ``coef``."""
        found: dict[int, Adjustment] = {}
        for key, value in getattr(self, "others_", {}).items():  # formats 1 and 2 have none
            number, _, name = key.partition("/")
            found.setdefault(int(number), {})[name] = value
        return [found[number] for number in sorted(found)]

    def _predict_sources(
        self, embeddings: Sequence[np.ndarray], confounds: np.ndarray | None
    ) -> np.ndarray:
        fitted = [self.adjustment_ | {"coef": self.coef_}, *self._other_sources()]
        parts = zip(embeddings, fitted, strict=True)
        index = np.sum([_adjusted(F, confounds, own) @ own["coef"] for F, own in parts], axis=0)
        return apply_link(index + self.intercept_, self.link_)


class Fold(NamedTuple):
    """One source in one fold. The product of `reach` with dual weights is the test indices."""

    training: Spectrum
    reach: list[np.ndarray]

    @classmethod
    def of(cls, training: Decomposition, test: np.ndarray) -> Fold:
        """From the features themselves."""
        return cls(training, [test - training.centre, training.features.T, training.vectors])


def _predict_folds(
    folds: Sequence[Fold], Y: np.ndarray, minor: Sequence[bool] = (False,)
) -> Solution:
    blend = fit_blend([fold.training for fold in folds], np.asarray(Y, dtype=float), minor)
    pairs = zip(folds, blend.duals, strict=True)
    index = np.sum([np.linalg.multi_dot([*fold.reach, dual]) for fold, dual in pairs], axis=0)
    details = {"weights": blend.weights[:, 0]} if folds[1:] else {}
    return Solution(apply_link(index, blend.link), details)


def _source(embedded: Embedded, problem: Problem) -> Source:
    known = part(problem.confounds, problem.train), part(problem.persons, problem.train)
    return _learn(embedded.values[problem.train], embedded.is_amplitudes, *known)


def _fold(embedded: Embedded, problem: Problem) -> Fold:
    (n, p), train, test = embedded.values.shape, problem.train, problem.test
    # Everyone's products pay where features outnumber subjects, and the fold is no small selection.
    if n <= p and 3 * len(train) > n and not embedded.is_amplitudes:
        K = embedded.products.adjusted(train, problem.confounds)
        spectrum, reach = decompose_products(K[train], K[test], p, part(problem.persons, train))
        return Fold(spectrum, [reach])
    adjustment, training = _source(embedded, problem)
    return Fold.of(
        training, _adjusted(embedded.values[test], part(problem.confounds, test), adjustment)
    )


class Blended(ClosedForm):
    """Takes every source at once. Targets and rows with the same folds share their algebra."""

    joins_sources = True

    def memory(self, subjects: int, regions: int, columns: int) -> tuple[float, float]:
        shared, each = super().memory(subjects, regions, columns)
        if subjects > regions * (regions + 1) / 2:
            return shared, each
        return 2 * shared + 4 * subjects**2, each - 3 * shared + 16 * subjects**2  # see `Products`

    def _solve(self, inputs: Any, problem: Problem) -> Solution:
        if not problem.keep_model:
            folds = [each.shared(_fold, problem) for each in inputs]
            return _predict_folds(folds, problem.scores, [each.is_amplitudes for each in inputs])
        model = self._fresh(problem)
        model.n_regions_ = problem.regions
        model._fit_sources([each.shared(_source, problem) for each in inputs], problem.scores[:, 0])
        test = [each.values[problem.test] for each in inputs]
        predicted = model._predict_sources(test, part(problem.confounds, problem.test))
        return Solution(predicted[:, None], {}, model)
