"""Paired comparisons of two rows of a study, and other small statistics."""

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from reggnn.errors import InputError


def _errors(predictions: pd.DataFrame, row: str | tuple, squared: bool) -> pd.Series:
    """A row's errors by repeat, fold and subject, averaged over any k."""
    wanted, own = (row, "none") if isinstance(row, str) else row, np.ones(len(predictions), bool)
    for column, value in zip(("model", "measure", "k"), wanted, strict=False):
        if not pd.isna(value):
            own &= predictions[column].isin([value]).to_numpy(bool)
    if not own.any():
        raise InputError(f"The predictions have no row {row!r}.")
    lines = predictions[own]
    errors = (lines["observed"] - lines["predicted"]).abs() ** (2 if squared else 1)
    return errors.groupby([lines[name] for name in ("repeat", "fold", "subject")]).mean()


def wilson(share: np.ndarray, k: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """The ends of Wilson's interval, where k is the squared critical value over the sample size."""
    centre, half = share + k / 2, np.sqrt(k * share * (1 - share) + k**2 / 4)
    return (centre - half) / (1 + k), (centre + half) / (1 + k)


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's (1979) adjustment of several p. A NaN is no test, and stays."""
    order = np.argsort(p)
    factors = np.isfinite(p).sum() - np.arange(len(p))
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * factors).clip(max=1)
    return adjusted


def paired_test(
    predictions: pd.DataFrame,
    first: str | tuple,
    second: str | tuple,
    units: pd.Series | None = None,
    squared: bool = False,
) -> pd.Series:
    """Does `first` err less than `second`? A paired t-test of absolute errors, over subjects.

    A fold's subjects share a fitted model, and folds share training subjects. So the variance of
    a fold's mean difference is that which its subjects imply, plus any excess seen between folds,
    and Nadeau and Bengio's (2003) correction allows for the overlap.

    Parameters
    ----------
    predictions : DataFrame
        As in ``predictions.csv``.
    first, second : str or tuple
        A model trained on everyone, (model, measure, k), or (model, measure) for the mean over k.
    units : Series, optional
        The person or family of each subject ID, where subjects are not independent.
    squared : bool
        Compare squared errors, whose mean for probabilities is the Brier score.

    Returns
    -------
    Series
        ``difference`` in MAE (negative where `first` is better), its 95% interval from ``low``
        to ``high``, and the two-sided ``p``.
    """
    one, other = (_errors(predictions, row, squared) for row in (first, second))
    return compare(one - other, units)


def compare(differences: pd.Series, units: pd.Series | None = None) -> pd.Series:
    """`paired_test` of any differences, indexed by repeat, fold and subject."""
    by_fold = differences.groupby(["repeat", "fold"]).mean()
    by_unit = differences.groupby("subject").mean()
    by_unit = by_unit if units is None else by_unit.groupby(units).mean()
    folds, n = by_fold.index.get_level_values("fold").nunique(), len(by_unit)
    within = by_unit.var() * folds / n
    excess = max(by_fold.var() - within, 0)
    error = np.sqrt((within + excess) * (1 / folds + 1 / (folds - 1)))
    mean = differences.mean()
    if error == 0:
        return pd.Series({"difference": mean, "low": mean, "high": mean, "p": float(mean == 0)})
    freedom = (within + excess) ** 2 / (within**2 / (n - 1) + excess**2 / (folds - 1))
    margin, p = stdtrit(freedom, 0.975) * error, 2 * stdtr(freedom, -abs(mean) / error)
    return pd.Series({"difference": mean, "low": mean - margin, "high": mean + margin, "p": p})
