"""What "beyond site and the confounds" means: the part of any values that those leave."""

import numpy as np
from scipy import sparse

from reggnn.study.design.ties import numbered

ROUNDING = 1e-10  # a sum of squares this small, relative to what it came from, is nothing


class Nuisance:
    """Least squares on an indicator for each cell, such as a site, and on any (n, q) `terms`."""

    def __init__(self, cells: np.ndarray, terms: np.ndarray | None = None) -> None:
        self.cells, self.terms = numbered(cells), terms
        n, sizes = len(cells), np.bincount(self.cells)
        self._average = sparse.csr_array((1 / sizes[self.cells], (self.cells, np.arange(n))))
        self._basis = np.empty((n, 0))
        if terms is not None:
            scaled = terms / np.linalg.norm(terms - terms.mean(axis=0), axis=0).clip(1e-12)
            vectors, values, _ = np.linalg.svd(self._centred(scaled), full_matrices=False)
            self._basis = vectors[:, values**2 > ROUNDING]
        self.freedom = n - len(sizes) - self._basis.shape[1]

    @property
    def key(self) -> bytes:
        """Equal for nuisances that remove the same."""
        return self.cells.tobytes() + self._basis.tobytes()

    def _centred(self, values: np.ndarray) -> np.ndarray:
        return values - (self._average @ values)[self.cells]

    def remove(self, values: np.ndarray) -> np.ndarray:
        """The residuals of (n,) or (n, m) values."""
        centred = self._centred(values)
        if self._basis.size:
            centred -= self._basis @ (self._basis.T @ centred)
        return centred

    def split_by(self, labels: np.ndarray) -> Nuisance:
        """The same, with each cell cut by further `labels`."""
        return Nuisance(self.cells * (labels.max() + 1) + labels, self.terms)

    def joined_by(self, terms: np.ndarray) -> Nuisance:
        """The same, with further `terms`."""
        joined = terms if self.terms is None else np.hstack([self.terms, terms])
        return Nuisance(self.cells, joined.astype(float))
