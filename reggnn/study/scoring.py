"""What "error" means for a quantity and for two classes, and its 95% intervals."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import stdtrit

from reggnn.study.design.ties import Ties, numbered
from reggnn.study.statistics import wilson


class Sampling(NamedTuple):
    """How the tested subjects came about, which is what an interval allows for."""

    units: np.ndarray  # labels of the independent families, or of the held-out sites
    new_site: bool  # whether the question is how one new site will do
    overlap: float  # the luck of the training sets (Nadeau and Bengio 2003); 0 for a fixed model

    @classmethod
    def of(cls, ties: Ties, folds: int) -> Sampling:
        """In cross-validation."""
        units = ties.groups if ties.sites_held_out else ties.families
        return cls(units, ties.sites_held_out, folds / (folds - 1))

    def among(self, rows: np.ndarray) -> Sampling:
        """For some of the subjects."""
        return self._replace(units=numbered(self.units[rows]))

    @property
    def size(self) -> int:
        """The number of units."""
        return int(self.units.max()) + 1

    @property
    def t(self) -> float:
        """The standard errors in half an interval."""
        return stdtrit(max(self.size - 1, 1), 0.975)

    @property
    def widening(self) -> float:
        """What multiplies a variance. One new site varies more than the sites' average."""
        return self.size + 1 if self.new_site else 1 + self.overlap


def error_measure(table: pd.DataFrame) -> str:
    """The column of the results by which errors are compared: ``mae``, or for classes ``brier``."""
    return "brier" if "brier" in table and table["brier"].notna().any() else "mae"


def _totals(values: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Each unit's part of each row: (rows, n) to (rows, units)."""
    return values @ sparse.csr_array((np.ones(len(units)), (np.arange(len(units)), units)))


def _shares(values: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Each unit's share of each row's total: (rows, n) to (rows, units)."""
    totals = _totals(values, units)
    return totals / totals.sum(axis=1, keepdims=True).clip(1e-300)


def _ratio_variance(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """The variance of log(total / total) when units are resampled, from their shares."""
    count = top.shape[1]
    return ((top - bottom) ** 2).sum(axis=1) * count / max(count - 1, 1)


class Margins(NamedTuple):
    """For each row, how far a logarithm may be off: of the MAE, and of 1 - R², up and down."""

    mae: np.ndarray
    worse: np.ndarray
    better: np.ndarray


def _margins(absolute: np.ndarray, squared: np.ndarray, sampling: Sampling) -> Margins:
    units, t, widening = sampling.units, sampling.t, sampling.widening
    absolute, squared = _shares(absolute, units), _shares(squared, units)
    of_mae = _ratio_variance(absolute, _shares(np.ones((1, len(units))), units))
    of_ratio = _ratio_variance(squared, squared[:1])
    worse = t * np.sqrt(of_ratio * widening)
    if sampling.new_site:
        return Margins(t * np.sqrt(of_mae * widening), worse, worse)
    # The luck of the training sets touches only what was learned.
    learned = np.minimum(of_mae, _ratio_variance(absolute, absolute[:1]))
    # R² is the square of a correlation, so near 0 its slope understates how much it may be.
    square = t**2 * widening / sampling.size * (of_ratio > 0) * (sampling.overlap > 0)
    return Margins(t * np.sqrt(of_mae + sampling.overlap * learned), worse, worse + square)


def _score_quantity(y: np.ndarray, predicted: np.ndarray, sampling: Sampling) -> pd.DataFrame:
    errors = predicted - y
    absolute, squared = np.abs(errors).mean(axis=1), (errors**2).mean(axis=1)
    mae, ratio = absolute.mean(axis=1), squared.sum(axis=1) / max(squared[0].sum(), 1e-300)
    centred = predicted - predicted.mean(axis=(1, 2), keepdims=True)
    with np.errstate(invalid="ignore", divide="ignore"):
        r = (centred * (y - y.mean())).mean(axis=(1, 2)) / (centred.std(axis=(1, 2)) * y.std())
    r[np.ptp(predicted, axis=(1, 2)) == 0] = np.nan  # a constant's spread is rounding alone
    margins = _margins(absolute, squared, sampling)
    return pd.DataFrame(
        {
            "n": len(y),
            "mae": mae,
            "rmse": np.sqrt(squared.mean(axis=1)),
            "r": r,
            "r2": 1 - ratio,
            "mae_low": mae * np.exp(-margins.mae),
            "mae_high": mae * np.exp(margins.mae),
            "r2_low": 1 - ratio * np.exp(margins.worse),
            "r2_high": 1 - ratio * np.exp(-margins.better),
        }
    )


def _placements(is_case: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """For each of (..., n) subjects, the share of the other class ranked rightly against it.

    Its mean over either class is the AUC (DeLong et al. 1988).
    """

    def ranks(values: np.ndarray) -> np.ndarray:
        flat = pd.DataFrame(values.reshape(-1, values.shape[-1]))
        return flat.rank(axis=1).to_numpy().reshape(values.shape)

    below = ranks(
        predicted
    ).copy()  # how many of the other class lie below, once these are taken off
    for own in (is_case, ~is_case):
        below[..., own] -= ranks(predicted[..., own])
    return np.where(is_case, below / (~is_case).sum(), 1 - below / is_case.sum())


def _departures(values: np.ndarray, groups: list[np.ndarray]) -> np.ndarray:
    """What each subject adds to the sum of the `groups`' means of (rows, n) values."""
    added = np.empty_like(values)
    for own in groups:
        added[:, own] = (values[:, own] - values[:, own].mean(axis=1, keepdims=True)) / own.sum()
    return added


def _share(name: str, value: np.ndarray, added: np.ndarray, sampling: Sampling) -> dict:
    """A share and its Wilson interval, from what each subject adds to it."""
    count, t = sampling.size, sampling.t
    variance = (_totals(added, sampling.units) ** 2).sum(axis=1) * count / max(count - 1, 1)
    spread = value * (1 - value)
    # Per effective subject. A perfect result has no variance to go by, but is not certain.
    weight = np.where(spread > 0, variance / spread.clip(1e-300), 1 / count)
    low, high = wilson(value, t**2 * weight * sampling.widening)
    return {name: value, f"{name}_low": low, f"{name}_high": high}


def _score_classes(y: np.ndarray, predicted: np.ndarray, sampling: Sampling) -> pd.DataFrame:
    is_case, everyone = y == 1, [np.ones(len(y), dtype=bool)]
    columns, both = dict[str, np.ndarray](), [is_case, ~is_case]
    if is_case.any() and not is_case.all():
        # The training share of cases differs between folds, but ranks nobody.
        is_share = np.isclose(predicted, predicted[0]).all(axis=(1, 2))[:, None]
        placed = np.where(is_share, 0.5, _placements(is_case, predicted).mean(axis=1))
        columns |= _share(
            "auc", placed[:, is_case].mean(axis=1), _departures(placed, both), sampling
        )
        right = ((predicted > predicted[0]) == is_case).mean(axis=1)
        right = np.where(is_share, 0.5, right)
        balanced = np.mean([right[:, own].mean(axis=1) for own in both], axis=0)
        columns |= _share("balanced_accuracy", balanced, _departures(right, both) / 2, sampling)
    for name, each in (("accuracy", (predicted > 0.5) == is_case), ("brier", (predicted - y) ** 2)):
        values = each.mean(axis=1)
        columns |= _share(name, values.mean(axis=1), _departures(values, everyone), sampling)
    return pd.DataFrame(columns)


def score(y: np.ndarray, predicted: np.ndarray, sampling: Sampling, classes: bool) -> pd.DataFrame:
    """Pooled errors of predictions (rows, repeats, n), the first row being the training mean's.

    With `classes`, y is 0 or 1 and the predictions are probabilities.
    """
    table = _score_quantity(y, predicted, sampling)
    return table.join(_score_classes(y, predicted, sampling)) if classes else table
