"""Degree, eigenvector and closeness centrality of many tangent matrices, compiled.

The graph of a tangent matrix has its absolute entries as weights (for closeness, as lengths),
and no edge where an entry is zero. It has no self-loops, except in the authors' released code.
"""

import numpy as np

from reggnn.compiled import LANES, kernel

FAR = np.float32(1e30)  # stands for infinity, which fast arithmetic may not meet
PIVOTS = 8  # in one sweep of Floyd–Warshall, whose speed is that of memory


@kernel
def _multiply(A: np.ndarray, x: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(A)):
        total = np.float32(0)
        for j in range(A.shape[1]):
            total += A[i, j] * x[j]
        out[i] = total


@kernel
def _eigenvector(A: np.ndarray, degree: np.ndarray, out: np.ndarray) -> None:
    """Power iteration from the degrees. Dense graphs need about ten steps; slow ones get LAPACK."""
    d = len(A)
    if not degree.any():
        out[:] = d**-0.5
        return
    x = np.zeros(A.shape[1], dtype=np.float32)
    x[:d] = degree / degree.max()
    for _ in range(60):
        _multiply(A, x, out)
        out *= np.float32(1) / np.sqrt(np.dot(out, out))
        unsettled = 0
        for i in range(d):
            unsettled += abs(out[i] - x[i]) > np.float32(2e-6) * out[i]
            x[i] = out[i]
        if not unsettled:
            return
    out[:] = np.abs(np.linalg.eigh(A[:, :d].astype(np.float64))[1][:, -1]) * (degree > 0)


@kernel
def _next_pivots(A: np.ndarray, first: int, pivots: np.ndarray) -> None:
    """The rows from `first` on, each as Floyd–Warshall would find it on coming to that node."""
    d, width = A.shape
    for p in range(PIVOTS):
        k = min(first + p, d - 1)
        for j in range(d):
            pivots[p, j] = A[max(j, k), min(j, k)]
        for earlier in range(p):
            via = pivots[earlier, k]
            for j in range(width):
                pivots[p, j] = min(pivots[p, j], via + pivots[earlier, j])


@kernel
def _shorten(A: np.ndarray) -> None:
    """Floyd–Warshall in place. A sweep takes several pivots, and only the lower triangle."""
    d, width = A.shape
    pivots = np.full((PIVOTS, width), FAR, dtype=np.float32)
    for first in range(0, d, PIVOTS):
        _next_pivots(A, first, pivots)
        for i in range(d):
            for j in range((i // LANES + 1) * LANES):
                shortest = A[i, j]
                for p in range(PIVOTS):
                    shortest = min(shortest, pivots[p, i] + pivots[p, j])
                A[i, j] = shortest
    for i in range(d):
        for j in range(i):
            A[j, i] = A[i, j]


@kernel
def _closeness(A: np.ndarray, out: np.ndarray) -> None:
    """Shortest paths in place, then NetworkX's scaling by the share of reachable nodes."""
    d, width = A.shape
    for i in range(d):
        for j in range(width):
            A[i, j] = A[i, j] if A[i, j] > 0 else FAR
        A[i, i] = 0
    _shorten(A)
    for i in range(d):
        total, reached = np.float32(0), np.float32(-1)
        for j in range(width):
            total += A[i, j] if A[i, j] < FAR else np.float32(0)
            reached += np.float32(1) if A[i, j] < FAR else np.float32(0)
        out[i] = reached * reached / (total * (d - 1)) if total > 0 else 0


@kernel
def centralities(
    logs: np.ndarray, first: np.ndarray, second: np.ndarray, depth: int, loops: bool = False
) -> np.ndarray:
    """The first `depth` of (degree, eigenvector, closeness) of logs[second] - logs[first].

    Takes (n, d, d) matrices and two (m,) index arrays, and returns (m, depth, d) float32. With
    `loops` the diagonal is kept as self-loops, which lie on no shortest path.
    """
    d = logs.shape[1]
    out = np.empty((len(first), depth, d), dtype=np.float32)
    A = np.zeros((d, -(-d // LANES) * LANES), dtype=np.float32)
    ones = (np.arange(A.shape[1]) < d).astype(np.float32)
    for pair in range(len(first)):
        start, end = logs[first[pair]], logs[second[pair]]
        for i in range(d):
            for j in range(d):
                A[i, j] = abs(end[i, j] - start[i, j])
            if not loops:
                A[i, i] = 0
        _multiply(A, ones, out[pair, 0])
        for i in range(d):
            out[pair, 0, i] += A[i, i]  # a self-loop meets its node twice
        if depth > 1:
            _eigenvector(A, out[pair, 0], out[pair, 1])
        if depth > 2:
            _closeness(A, out[pair, 2])
            A[:, d:] = 0
    return out
