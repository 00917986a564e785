"""How sure it is that an edge, or a pair of networks, goes with the score.

A model's pattern cannot be tested against itself: the prediction is made of the edges, so it goes
with them even where it is noise. So both measures here are of the correlation with the score.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from reggnn.study.design.nuisance import ROUNDING, Nuisance
from reggnn.study.inference.association import TIE

CHUNK = 1024  # edges at a time
SPLITS = 100  # of the subjects into halves
HALVES_SIZE = 2**21  # correlations in the halves that are taken at once
MOST_PASSES = 10  # over the edges, however many they are
STRONGEST = 50  # edges in a half's list, or a tenth of a small atlas's


class Family(NamedTuple):
    """Correlations with the real scores, and each score column's largest in magnitude."""

    real: np.ndarray
    largest: np.ndarray


def standardised(values: np.ndarray, nuisance: Nuisance) -> np.ndarray:
    """What the nuisance leaves of each column, with a norm of 1, or 0 where it leaves nothing."""
    result = np.empty(values.shape, dtype=np.float32)
    for start in range(0, values.shape[1], CHUNK):
        part = values[:, start : start + CHUNK].astype(float)
        left = nuisance.remove(part)
        size, whole = (np.einsum("nm,nm->m", x, x) for x in (left, part))
        result[:, start : start + CHUNK] = left / np.sqrt(
            np.where(size > ROUNDING * whole, size, np.inf)
        )
    return result


def correlate(scores: np.ndarray, values: np.ndarray, jobs: int = 1) -> Family:
    """From standardised scores (n, 1 + permutations) and values (n, p)."""

    def largest(start: int) -> np.ndarray:
        return np.abs(scores.T @ values[:, start : start + CHUNK]).max(axis=1)

    with ThreadPoolExecutor(jobs) as pool:
        chunks = [np.zeros(scores.shape[1]), *pool.map(largest, range(0, values.shape[1], CHUNK))]
    return Family(scores[:, 0] @ values, np.max(chunks, axis=0))


def adjusted_p(families: list[Family]) -> list[np.ndarray]:
    """Each correlation's p, allowing for all in all the families (Westfall and Young 1993).

    Each is first compared with its own family's largest, so that a few networks are not drowned
    by thousands of edges.
    """

    def p_within(family: Family, values: np.ndarray) -> np.ndarray:
        return 1 - np.searchsorted(np.sort(family.largest), values - TIE) / len(family.largest)

    least = np.sort(np.min([p_within(each, each.largest) for each in families], axis=0))
    own = (p_within(each, np.abs(each.real)) for each in families)
    return [np.searchsorted(least, p, side="right") / len(least) for p in own]


def stability(
    y: np.ndarray, edges: np.ndarray, signs: np.ndarray, families: np.ndarray, seed: int
) -> np.ndarray:
    """The share of splits into halves in which an edge is among the strongest in both, as signed.

    Asking for both halves matters (Shah and Samworth 2013): the whole sample's strongest edges are
    strong in one half or the other, even where they are noise.
    """
    rng, count = np.random.default_rng(seed), families.max() + 1
    keep = max(1, min(STRONGEST, edges.shape[1] // 10))
    first = rng.permuted(np.tile(np.arange(count) % 2 == 0, (SPLITS, 1)), axis=1)[:, families]
    whole, recurred = y @ edges, np.zeros(edges.shape[1])
    passes = min(MOST_PASSES, 1 + SPLITS * len(whole) // HALVES_SIZE)
    for some in np.array_split(first, passes):
        one = (some * y).astype(np.float32) @ edges
        both = np.ones(one.shape, dtype=bool)
        for half in (one, whole - one):
            weakest = np.partition(np.abs(half), -keep, axis=1)[:, -keep, None]
            both &= (half * signs >= weakest) & (weakest > 0)
        recurred += both.sum(axis=0)
    return recurred / SPLITS
