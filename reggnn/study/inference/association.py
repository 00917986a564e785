"""The measure that a verdict tests: ``r_within``.

It is the correlation of predictions and scores within site and fold, once the confounds are
removed from both. Whatever needs no brain gets 0, and so does a wrong offset at a new site.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from reggnn.study.design.nuisance import ROUNDING, Nuisance

TIE = 1e-5  # correlations this close are equal: single precision must not decide a p


@dataclass(frozen=True)
class Association:
    """Scores without their nuisance, against which any model's predictions are measured."""

    nuisances: list[Nuisance]  # one for each repeat
    scores: np.ndarray  # residuals, (repeats, n, score columns)
    units: np.ndarray  # labels of the independent families

    @classmethod
    def of(
        cls, Y: np.ndarray, nuisance: Nuisance, folds: np.ndarray, units: np.ndarray
    ) -> Association:
        """For score columns Y (n, m) that were tested in `folds` (repeats, n).

        Folds too small to compare subjects within, as when one is left out at a time, are pooled.
        """
        nuisances = [nuisance.split_by(fold) for fold in folds]
        if 2 * min(each.freedom for each in nuisances) < nuisance.freedom:
            nuisances = [nuisance] * len(folds)
        return cls(nuisances, np.array([each.remove(Y) for each in nuisances]), units)

    def _standardised(self, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Residuals of predictions (repeats, n, m) and of their scores, each with a norm of 1.

        Predictions that vary by rounding alone become 0.
        """
        scores = self.scores[:, :, : predicted.shape[2]]
        finite = np.nan_to_num(predicted, posinf=0, neginf=0).astype(float)
        left = np.array([n.remove(own) for n, own in zip(self.nuisances, finite, strict=True)])
        whole, size, scale = (np.einsum("rnm,rnm->m", x, x) for x in (finite, left, scores))
        varies = (size > ROUNDING * np.maximum(scale, whole)) & (scale > 0)
        left /= np.sqrt(np.where(varies, size, np.inf))
        return left, scores / np.sqrt(np.where(scale > 0, scale, np.inf))

    def correlations(self, predicted: np.ndarray) -> np.ndarray:
        """``r_within`` for each column of predictions (repeats, n, m)."""
        return np.einsum("rnm,rnm->m", *self._standardised(predicted))

    def contributions(self, predicted: np.ndarray) -> np.ndarray:
        """Each of the (repeats, n) predictions' influence on the correlation, their mean."""
        a, y = (x[..., 0] * predicted.size**0.5 for x in self._standardised(predicted[..., None]))
        r = (a * y).mean()
        return a * y + r * (1 - (a**2 + y**2) / 2)

    def t_test(self, predicted: np.ndarray) -> float:
        """The one-sided p of the real scores' correlation, without permutations.

        It tests each family's sum of products. Their variance is doubled, since every subject is
        both tested and trained on, so that each pair of subjects counts twice.
        """
        a, y = self._standardised(predicted[..., :1])
        products = np.bincount(self.units, (a * y).sum(axis=(0, 2)))
        freedom = min(each.freedom for each in self.nuisances)
        if len(products) < 2 or freedom < 2 or not products.std():
            return 1.0
        variance = 2 * len(products) * products.var(ddof=1) * len(self.units) / freedom
        return float(stdtr(min(len(products) - 1, freedom), -products.sum() / variance**0.5))


def permutation_p(correlations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's p from correlations (rows, 1 + permutations), and p allowing for all the rows.

    The second compares a row's p with each permutation's smallest (Westfall and Young 1993).
    """
    total = correlations.shape[1]
    reached = [total - np.searchsorted(np.sort(row), row - TIE) for row in correlations]
    p = np.array(reached) / total
    return p[:, 0], (p.min(axis=0) <= p[:, :1]).mean(axis=1)
