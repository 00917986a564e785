"""Ridge regression of many columns at once, each with the penalty that its own data support."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

PENALTIES = np.logspace(-2, 4, 25)  # in units of a subject's mean squared feature norm
LARGE = 2000  # rows of a matrix whose decomposition takes seconds, and half in single precision


@dataclass(frozen=True)
class Spectrum:
    """The Gram matrix of training features, averaged over each person's scans and centred."""

    average: sparse.csr_array  # (persons, n)
    width: int  # the number of features
    values: np.ndarray  # the positive eigenvalues, (rank,)
    vectors: np.ndarray  # (persons, rank)


@dataclass(frozen=True)
class Decomposition(Spectrum):
    """The same, with those features."""

    centre: np.ndarray  # (p,)
    features: np.ndarray  # (persons, p)


def _averaging(n: int, persons: np.ndarray | None) -> sparse.csr_array:
    person = np.arange(n) if persons is None else np.unique(persons, return_inverse=True)[1]
    share = 1 / np.bincount(person)[person]
    return sparse.csr_array((share, (person, np.arange(n))), dtype=np.float32)


def _eigh(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if len(gram) < LARGE:
        values, vectors = np.linalg.eigh(gram)
        error = 0.0
    else:
        from reggnn.models.single import eigh  # numba is slow to import

        values, vectors = eigh(gram.astype(np.float32, copy=False))
        error = 1e-6 * values[-1]
    keep = values > 1e-4 * values.mean() + error + 1e-8  # the rest is float32 rounding
    return values[keep].astype(float), vectors[:, keep].astype(np.float32, copy=False)


def _centred(products: np.ndarray, gram: np.ndarray) -> np.ndarray:
    """Products with the persons of `gram`, once the persons' mean is taken from both sides."""
    products = products - gram.mean(axis=0, dtype=float)
    return products - products.mean(axis=1, keepdims=True)


def decompose(F: np.ndarray, persons: np.ndarray | None = None) -> Decomposition:
    """Do all the work that does not depend on the scores. F is centred, (n, p)."""
    average = _averaging(len(F), persons)
    features = average @ np.asarray(F, dtype=np.float32)
    centre = features.mean(axis=0)
    features -= centre
    n, p = features.shape
    if n <= p:
        gram = features @ features.T
        values, vectors = _eigh(_centred(gram, gram))  # again, in double precision
    else:
        values, vectors = _eigh(features.T @ features)
        vectors = features @ (vectors / np.sqrt(values, dtype=np.float32))
    return Decomposition(average, p, values, vectors, centre, features)


def decompose_products(
    train: np.ndarray, test: np.ndarray, width: int, persons: np.ndarray | None
) -> tuple[Spectrum, np.ndarray]:
    """`decompose` from the products (n, n) of the training subjects' features.

    From the `test` subjects' products (t, n), it also gives what takes `solve`'s dual weights to
    their indices.
    """
    average = _averaging(len(train), persons)
    gram = average @ train @ average.T
    spectrum = Spectrum(average, width, *_eigh(_centred(gram, gram)))
    return spectrum, _centred(test @ average.T, gram).astype(np.float32) @ spectrum.vectors


def solve(training: Spectrum, Z: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Average the ridge fits of each centred column of Z (persons, m) by marginal likelihood.

    Returns
    -------
    dual : (rank, m) array
        The weights are the persons' features, transposed, times ``training.vectors @ dual``.
    left_out : (persons, m) array
        What the features predict for each person, from the others' scores alone.
    freedom : (m,) array
        Effective degrees of freedom: 0 for a fit that is the mean.
    """
    U, values = training.vectors, training.values
    n, p = len(U), training.width
    if not len(values):
        return Z[:0], np.zeros_like(Z), np.zeros(Z.shape[1])
    rotated = U.T @ Z
    spanned = Z if len(values) == n - 1 else U @ rotated
    # With few features, what they cannot span measures the noise. With many, it is what removing
    # confounds emptied, and counting it would make the scores look free of noise.
    tall = p < 0.8 * n
    spare, rest = (n - 1 - len(values), Z - spanned) if tall else (0, np.zeros_like(Z[:1]))

    penalties = PENALTIES[:, None] * values.sum() / n
    noise = penalties / (values + penalties)  # its share of each direction's variance
    misfit = noise @ rotated**2 + (rest**2).sum(axis=0) + 1e-30
    cost = (len(values) + spare) * np.log(misfit) - np.log(noise).sum(axis=1, keepdims=True)
    belief = np.exp((cost.min(axis=0) - cost) / 2)
    belief = (belief / belief.sum(axis=0)).astype(np.float32)
    belief[belief < 1e-12] = 0  # subnormal numbers are slow

    noise, inverse = noise.astype(np.float32), (1 / (values + penalties)).astype(np.float32)
    unfitted = U @ (rotated * (noise.T @ belief))
    squares = U**2
    leverage = squares @ (1 - noise.T) @ belief
    slack = squares @ noise.T @ belief
    if tall:
        slack += (1 - 1 / n - squares.sum(axis=1, keepdims=True)).clip(0)
    left_out = spanned - unfitted - leverage * (unfitted + rest) / np.maximum(slack, 1e-6)
    return rotated * (inverse.T @ belief), left_out, leverage.sum(axis=0)
